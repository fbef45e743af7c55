// What comes from the runtime's own events: the timeline of every recording, and the kinds `alloc`,
// `live`, `lock` and `exception`.
#include <inttypes.h>

#include "base/clock.h"
#include "runtime/agent_layout.h"
#include "stacks/type_names.h"
#include "tools/record/earlier_waits.h"
#include "tools/record/live.h"
#include "tools/record/throws.h"
#include "tools/record/tick_bias.h"
#include "tools/record/timeline_writer.h"
#include "tools/record/waits.h"

#define SESSION_PATIENCE (5 * SECOND)
#define SWEEP_INTERVAL (500 * MILLISECOND)
// How long an exception has to reach its catch. In an endless recording a trigger waits for that.
#define CATCH_DELAY SECOND
#define ENDLESS_CATCH_DELAY (100 * MILLISECOND)
#define HIDDEN_SITE_NAME "[not sampled: between allocation ticks]"
#define GAP_WARNING                                                                                \
    "another dnprof came or went, so the runtime's events are missing for a time, mostly a few "   \
    "milliseconds, as are the waits that were under way then"
// More than any one sample can weigh, and little enough for sums to fit.
#define WEIGHT_LIMIT (UINT64_C(1) << 48)

static const struct {
    enum profile_kind kind;
    uint32_t subjects;
    enum wire_subject weighed_as;
} rows[] = {
    {PROFILE_KIND_ALLOC, WIRE_SUBJECTS(ALLOCATIONS), WIRE_SUBJECT_ALLOCATIONS},
    {PROFILE_KIND_LIVE, WIRE_SUBJECTS(ALLOCATIONS) | WIRE_SUBJECTS(SURVIVORS),
     WIRE_SUBJECT_ALLOCATIONS},
    {PROFILE_KIND_LOCK, WIRE_SUBJECTS(WAITS), WIRE_SUBJECT_WAITS},
    {PROFILE_KIND_EXCEPTION, WIRE_SUBJECTS(EXCEPTIONS), WIRE_SUBJECT_EXCEPTIONS},
};

struct events {
    struct error refusal; // why there are none, where only the timeline was wanted
    uint32_t provider;
    struct wire_events_started abilities;
    struct timeline_writer timeline;
    struct live live;
    struct waits waits;
    struct earlier_waits earlier_waits;
    struct throws throws;
    struct tick_bias tick_bias;
    struct runtime *runtime; // names what ticks miss, once they do
    bool has_sought_runtime;
    bool has_stopped;
    unsigned reviews_since_stop;
    struct wire_start_events given;
    struct type_names type_names;
    struct wire_event_totals reviewed;
};

static bool is_wanted(const struct collection *collection, enum profile_kind kind)
{
    return collection->options->kinds & 1U << kind;
}

static bool prepare(struct collection *collection, void *state, struct error *error)
{
    struct events *events = state;
    struct wire_subjects wanted = {WIRE_SUBJECTS(TIMELINE), collection->options->extra_thinning};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        wanted.subjects |= is_wanted(collection, rows[i].kind) ? rows[i].subjects : 0;
    }
    if (wanted.subjects & (WIRE_SUBJECTS(ALLOCATIONS) | WIRE_SUBJECTS(EXCEPTIONS))) {
        events->given.layout = runtime_object_layout(&collection->link->process);
        events->given.catch_delay_ms =
            (collection->options->history ? ENDLESS_CATCH_DELAY : CATCH_DELAY) / MILLISECOND;
    }
    if (is_wanted(collection, PROFILE_KIND_LOCK) && collection->options->target) {
        earlier_waits_prepare(&events->earlier_waits, collection->link);
    }
    uint64_t deadline = clock_now() + SESSION_PATIENCE;
    uint32_t status;
    do {
        status = link_request(collection->link, WIRE_PREPARE_EVENTS, &wanted, sizeof wanted, NULL);
    } while (status == WIRE_LATER && clock_now() < deadline);
    if (status == WIRE_OK) {
        return event_source_enable(collection->link, WIRE_RUNTIME_PROVIDER, &events->provider,
                                   error);
    }
    if (status == WIRE_LATER) {
        error_set(error, "the runtime did not turn its events on in time; it may be in a long GC");
    } else {
        link_explain(collection->link, status, error);
        if (error->number == ENOTSUP && wanted.subjects & WIRE_SUBJECTS(SURVIVORS)) {
            error_set(error, "-e live needs .NET 7 or later; leave it out");
        } else if (error->number == EBUSY) {
            error_set(error, "the runtime has no room for another EventPipe session; end another "
                             "tool's");
        }
    }
    events->refusal = *error;
    return wanted.subjects == WIRE_SUBJECTS(TIMELINE) ||
           error_prefix(error, "cannot get the runtime's events");
}

static bool start(struct collection *collection, void *state, struct error *error)
{
    struct events *events = state;
    if (events->refusal.message[0]) {
        events->provider = UINT32_MAX;
        collection_warn(collection, "there is no timeline of GC and JIT: %s",
                        events->refusal.message);
        return true;
    }
    uint32_t status = link_request(collection->link, WIRE_START_EVENTS, &events->given,
                                   sizeof events->given, NULL);
    if (status != WIRE_OK) {
        return link_explain(collection->link, status, error);
    }
    link_reply(collection->link, &events->abilities);
    const char *allocation_engine = events->abilities.allocations_are_random ? "random" : "tick";
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (is_wanted(collection, rows[i].kind)) {
            recorder_series(collection->recorder, rows[i].kind, 0,
                            rows[i].weighed_as == WIRE_SUBJECT_ALLOCATIONS ? allocation_engine
                                                                           : "agent");
        }
    }
    // A launched runtime has yet to start.
    if (is_wanted(collection, PROFILE_KIND_LOCK) && collection->options->target) {
        earlier_waits_start(&events->earlier_waits, collection, &events->waits,
                            events->abilities.has_wait_handles);
    }
    return true;
}

// Returns whether the tick has been recorded for another object than its own.
static bool move_tick(struct events *events, struct collection *collection,
                      struct recorder_sample sample, const struct wire_runtime_sample *tick)
{
    struct wire_pick hidden = tick_bias_take(
        &events->tick_bias, (struct wire_pick){tick->type.id, tick->size}, tick->pick);
    if (!hidden.size || !is_wanted(collection, PROFILE_KIND_ALLOC)) {
        return false;
    }
    if (!events->has_sought_runtime) {
        events->has_sought_runtime = true;
        events->runtime = runtime_open_with_agent(collection->link, &(struct error){0});
    }
    const char *type = events->runtime ? runtime_type_name_at(events->runtime, hidden.type) : NULL;
    if (events->runtime && !type) {
        return false; // a gap between objects
    }
    sample.attributes = (struct sample_attributes){.type = type ? type : TYPE_NAMES_UNKNOWN};
    sample.count = MAXIMUM(sample.weight / hidden.size, 1);
    struct frame site =
        frame_table_add_name(collection->unwinder.code.frames, HIDDEN_SITE_NAME, CODE_KIND_UNKNOWN);
    collection_record(collection, sample, &(frame_list){.items = &site, .count = 1});
    return true;
}

static void take_sample(struct events *events, struct collection *collection,
                        const struct agent_event *event)
{
    const struct wire_event *header = &event->header;
    struct wire_runtime_sample taken;
    wire_read_struct(event->payload, &taken, sizeof taken);
    taken.thread_name[sizeof taken.thread_name - 1] = '\0';
    struct recorder_sample sample = {
        .time_ns = collection_time(collection, header->time_ns),
        .tid = header->tid,
        .weight = MINIMUM(taken.weight, WEIGHT_LIMIT),
    };
    sample.count = taken.size ? MAXIMUM((sample.weight + taken.size / 2) / taken.size, 1) : 0;
    if (header->id == WIRE_EVENT_WAIT) {
        waits_add(&events->waits, collection, event, &taken, sample);
        return;
    }
    struct unwinder *unwinder = &collection->unwinder;
    unwinder_walk(unwinder, event, REWRITE_OF_EVENT);
    collection_name_thread(collection, header->tid, taken.thread_name);
    struct cursor rest = event->payload;
    cursor_seek(&rest, taken.name_offset);
    sample.attributes.type = type_names_get(&events->type_names, &unwinder->code, taken.type,
                                            cursor_slice(&rest, cursor_remaining(&rest)));
    sample.attributes.origin = unwinder->origin;
    sample.kind = header->id == WIRE_EVENT_EXCEPTION ? PROFILE_KIND_EXCEPTION : PROFILE_KIND_ALLOC;
    if (sample.kind == PROFILE_KIND_EXCEPTION) {
        throws_add(&events->throws, collection, sample, &taken);
        return;
    }
    live_add(&events->live, collection, &sample, &taken);
    if (!events->abilities.allocations_are_random && !taken.detail &&
        move_tick(events, collection, sample, &taken)) {
        return;
    }
    if (is_wanted(collection, sample.kind)) {
        collection_record(collection, sample, &unwinder->stack);
    } else {
        collection->withheld_count++;
    }
}

static void take(struct collection *collection, void *state, const struct agent_event *event)
{
    struct events *events = state;
    struct gc_step step;
    if (event->header.provider != events->provider) {
        earlier_waits_take(&events->earlier_waits, event);
        return;
    }
    if (event->header.id >= WIRE_EVENT_ALLOCATION && event->header.id <= WIRE_EVENT_EXCEPTION) {
        take_sample(events, collection, event);
    } else if (event->header.id == WIRE_EVENT_CATCH) {
        throws_take_catch(&events->throws, collection, event);
    } else if (timeline_writer_take(&events->timeline, collection, event, &step)) {
        live_note_step(&events->live, &step);
    }
}

static uint64_t chore(struct collection *collection, void *state, uint64_t now)
{
    struct events *events = state;
    live_sweep(&events->live, collection->link);
    // The word of their catches found no room, or a long suspension holds it up.
    uint64_t overdue_ns = 2 * (uint64_t)events->given.catch_delay_ms * MILLISECOND + SWEEP_INTERVAL;
    throws_record_held(
        &events->throws, collection,
        collection_since(overdue_ns, collection_time(collection, collection->status.time_ns)));
    return now + SWEEP_INTERVAL;
}

static void stop(struct collection *collection, void *state)
{
    struct events *events = state;
    // A quiet process looks like one whose callbacks have stopped.
    link_request(collection->link, WIRE_CHECK_CALLBACKS, NULL, 0, NULL);
    if (is_wanted(collection, PROFILE_KIND_LOCK) && !collection->options->history) {
        waits_copy_unfinished(&events->waits, collection->link);
    }
    link_request(collection->link, WIRE_STOP_EVENTS, NULL, 0, NULL);
    earlier_waits_stop(&events->earlier_waits);
    events->has_stopped = true;
}

// Starts the next part of a note.
static struct buffer *next_part(struct buffer *note)
{
    buffer_append_text(note, note->size ? "; " : "");
    return note;
}

static void note_waits(struct events *events, struct collection *collection,
                       const struct wire_event_totals *totals, struct buffer *note)
{
    size_t unfinished = waits_record_unfinished(&events->waits, collection) +
                        earlier_waits_record(&events->earlier_waits);
    if (totals->thinned[WIRE_SUBJECT_WAITS]) {
        buffer_append_text(note, "short waits were sampled");
    }
    if (unfinished) {
        buffer_append_format(next_part(note), "%zu had not ended with the recording", unfinished);
    }
    if (!events->abilities.has_wait_handles) {
        buffer_append_text(next_part(note), ".NET 8 does not report waits on handles");
    }
    if (events->earlier_waits.failure.message[0]) {
        collection_warn(collection, "waits that began before the recording are missing: %s",
                        events->earlier_waits.failure.message);
    }
}

static void note_throws(const struct collection *collection, const struct wire_event_totals *totals,
                        struct buffer *note)
{
    bool is_endless = collection->options->history;
    if (totals->thinned[WIRE_SUBJECT_EXCEPTIONS] && is_endless) {
        buffer_append_text(note, "an estimate where they came too fast to take every stack");
    } else if (totals->thinned[WIRE_SUBJECT_EXCEPTIONS]) {
        buffer_append_format(
            note, "an estimate: %s %" PRIu64 " were thrown, too fast to take every stack",
            totals->missed_callbacks ? "at least" : "exactly",
            totals->weight[WIRE_SUBJECT_EXCEPTIONS]);
    }
    if (totals->unread_throws) {
        buffer_append_text(next_part(note), "this runtime's exceptions could not be read, so a "
                                            "rethrow, as at an await, counts as a throw");
    } else if (totals->rethrows && !is_endless) {
        buffer_append_format(next_part(note),
                             "each counts once, though they were thrown on %" PRIu64
                             " more time%s, as by awaits",
                             totals->rethrows, totals->rethrows == 1 ? "" : "s");
    }
}

static void append_note(struct events *events, struct collection *collection,
                        enum profile_kind kind, const struct wire_event_totals *totals,
                        struct buffer *note)
{
    if (kind == PROFILE_KIND_LIVE) {
        live_finish(&events->live, collection, note);
        if (events->tick_bias.moved) {
            collection_warn(collection,
                            "the program allocates in step with the runtime's marks, so "
                            "`live` misses some types; `dnprof heap` sees them all");
        }
    } else if (kind == PROFILE_KIND_LOCK) {
        note_waits(events, collection, totals, note);
    } else if (kind == PROFILE_KIND_EXCEPTION) {
        note_throws(collection, totals, note);
    } else if (kind == PROFILE_KIND_ALLOC && events->tick_bias.moved) {
        buffer_append_text(note, "an estimate: the program allocates in step with the runtime's "
                                 "marks, so some objects never crossed one; their types are right, "
                                 "but they have no stacks before .NET 10");
    } else if (kind == PROFILE_KIND_ALLOC && totals->thinned[WIRE_SUBJECT_ALLOCATIONS]) {
        buffer_append_format(note,
                             events->abilities.allocations_are_random
                                 ? "an estimate from random samples, about %u a second"
                                 : "an estimate from about %u samples a second: each is "
                                   "charged to the object that crossed a mark, and marks come "
                                   "every 100 KB, so a regular pattern can skew the types",
                             500 / (1 + collection->options->extra_thinning));
    }
}

// The note of `live` and of `lock` comes with samples.
static struct wire_event_totals write_statuses(struct events *events, struct collection *collection,
                                               uint32_t kinds)
{
    struct wire_event_totals totals = {0};
    if (link_request(collection->link, WIRE_EVENT_TOTALS, NULL, 0, NULL) == WIRE_OK &&
        !events->refusal.message[0]) {
        link_reply(collection->link, &totals);
    }
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (is_wanted(collection, rows[i].kind) && (kinds & 1U << rows[i].kind)) {
            CLEANUP(buffer_free) struct buffer note = {0};
            append_note(events, collection, rows[i].kind, &totals, &note);
            recorder_series_status(collection->recorder, rows[i].kind,
                                   totals.lost[rows[i].weighed_as], note.data);
        }
    }
    return totals;
}

static void finish(struct collection *collection, void *state)
{
    throws_record_held(&((struct events *)state)->throws, collection, UINT64_MAX);
    struct wire_event_totals totals = write_statuses(state, collection, UINT32_MAX);
    if (totals.missed_callbacks) {
        collection_warn(collection,
                        "another profiler's failure or detach stopped the runtime's notifications "
                        "for a time, so the timeline%s incomplete; record again",
                        collection->options->kinds & record_kind_events.kinds
                            ? " and the counts of allocations, waits and exceptions are"
                            : " is");
    }
    if (totals.lost_timeline_events) {
        collection_warn(collection,
                        "the timeline lacks %" PRIu64
                        " events of GC and JIT, as dnprof fell behind",
                        totals.lost_timeline_events);
    }
    if (totals.unfollowed_waits && is_wanted(collection, PROFILE_KIND_LOCK)) {
        collection_warn(collection,
                        "%" PRIu64 " waits are missing, as thousands of threads waited at once",
                        totals.unfollowed_waits);
    }

    if (totals.gaps && (collection->options->kinds & record_kind_events.kinds)) {
        collection_warn(collection, GAP_WARNING);
    }
}

static void review(struct collection *collection, void *state)
{
    struct events *events = state;
    struct wire_event_totals *reviewed = &events->reviewed;
    // The first review after the stop comes before the last drain.
    if (events->has_stopped && events->reviews_since_stop++ + collection->link->is_broken > 0) {
        throws_record_held(&events->throws, collection, UINT64_MAX);
    }
    struct wire_event_totals totals =
        write_statuses(events, collection, PROFILE_KINDS(ALLOC) | PROFILE_KINDS(EXCEPTION));
    if (is_wanted(collection, PROFILE_KIND_LOCK)) {
        recorder_series_status(collection->recorder, PROFILE_KIND_LOCK,
                               totals.lost[WIRE_SUBJECT_WAITS], NULL);
    }
    if (collection_has_grown(&reviewed->missed_callbacks, totals.missed_callbacks)) {
        collection_warn(collection, "another profiler's failure or detach stopped the runtime's "
                                    "notifications for a time, so some of its events are missing");
    }
    if (collection_has_grown(&reviewed->lost_timeline_events, totals.lost_timeline_events)) {
        collection_warn(collection,
                        "the timeline lacks events of GC and JIT, as dnprof fell behind");
    }
    if (collection_has_grown(&reviewed->unfollowed_waits, totals.unfollowed_waits) &&
        is_wanted(collection, PROFILE_KIND_LOCK)) {
        collection_warn(collection, "waits are missing, as thousands of threads waited at once");
    }
    if (collection_has_grown(&reviewed->unseen_throws, totals.unseen_throws)) {
        collection_warn(collection, "dnprof fell behind, or hundreds of types were thrown at once, "
                                    "so a condition on exceptions may have missed one");
    }
    if (collection_has_grown(&reviewed->gaps, totals.gaps) &&
        (collection->options->kinds & record_kind_events.kinds)) {
        collection_warn(collection, GAP_WARNING);
    }
}

static void sum_up(struct collection *collection, void *state)
{
    struct events *events = state;
    if (is_wanted(collection, PROFILE_KIND_LOCK)) {
        waits_copy_unfinished(&events->waits, collection->link);
    }
    write_statuses(events, collection, PROFILE_KINDS(LIVE) | PROFILE_KINDS(LOCK));
    waits_free(&events->waits);
}

static void renew(struct collection *collection, void *state)
{
    struct events *events = state;
    type_names_renew(&events->type_names);
    live_renew(&events->live, collection->unwinder.code.frames);
    throws_renew(&events->throws, collection->unwinder.code.frames);
    earlier_waits_renew(&events->earlier_waits, collection->unwinder.code.frames);
    runtime_close(events->runtime);
    events->runtime = NULL;
    events->has_sought_runtime = false;
}

static void free_state(void *state)
{
    struct events *events = state;
    timeline_writer_free(&events->timeline);
    live_free(&events->live);
    waits_free(&events->waits);
    map_free(&events->waits.earlier_monitors);
    earlier_waits_free(&events->earlier_waits);
    throws_free(&events->throws);
    tick_bias_free(&events->tick_bias);
    runtime_close(events->runtime);
    type_names_free(&events->type_names);
}

const struct record_kind record_kind_events = {
    .kinds =
        PROFILE_KINDS(ALLOC) | PROFILE_KINDS(LIVE) | PROFILE_KINDS(LOCK) | PROFILE_KINDS(EXCEPTION),
    .always_runs = true,
    .state_size = sizeof(struct events),
    .prepare = prepare,
    .start = start,
    .take = take,
    .chore = chore,
    .stop = stop,
    .finish = finish,
    .review = review,
    .sum_up = sum_up,
    .renew = renew,
    .free = free_state,
};
