// One recording, from attach to unload.
#include "tools/record/record.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "link/agent.h"
#include "link/launch.h"
#include "link/session_memory.h"
#include "process/own_memory.h"
#include "process/thread_ids.h"
#include "process/throttling.h"
#include "tools/common/duration.h"
#include "tools/record/endless.h"

#define STATUS_INTERVAL (250 * MILLISECOND)
#define LAST_DRAIN_TIME (3 * SECOND)
#define CHORE_DRAIN_TIME (10 * MILLISECOND)

// They start, stop and finish in this order.
static const struct record_kind *const kinds[] = {
    &record_kind_plugins, &record_kind_origins, &record_kind_native, &record_kind_cpu,
    &record_kind_wall,    &record_kind_events,  &record_kind_await,  &record_kind_plugin_events,
};

struct running_kind {
    const struct record_kind *kind;
    void *state;
    uint64_t next_chore;
};

struct record {
    struct record_options options;
    const struct target *target;
    struct thread_ids thread_ids;
    const struct record *first; // whose stream it joins, or NULL
    struct collection collection;
    struct frame_table frames; // unless there is a history
    ARRAY(struct running_kind) running;
    struct endless endless;
    struct event_source source;
    uint32_t sampler_provider;
    uint32_t code_provider;
    uint64_t began; // by our own clock
    uint64_t next_status;
    uint64_t drained_ns; // by the recording's clock: the ring has nothing older
    uint64_t whole_ns;   // the same, at the last status
    struct throttling throttling;
    struct error shortage; // why it ended for want of memory; else the message is empty
    bool cannot_restore;   // the runtime's notifications
    bool is_corrupt;
    bool was_cut; // the link broke before the end
    bool lost_a_library;
};

#define warn(record, ...) collection_warn(&(record)->collection, __VA_ARGS__)

// Runs one step of every kind that has it.
#define EACH_KIND(record, step, ...)                                                               \
    array_for_each (running, &(record)->running) {                                                 \
        if (running->kind->step) {                                                                 \
            running->kind->step(&(record)->collection, running->state, ##__VA_ARGS__);             \
        }                                                                                          \
    }

static uint64_t translate_tid(void *ids, uint64_t tid)
{
    return thread_ids_translate(ids, (uint32_t)tid);
}

static bool start_recorder(struct record *record, struct error *error)
{
    struct collection *collection = &record->collection;
    uint32_t status = link_request(collection->link, WIRE_STATUS, NULL, 0, NULL);
    if (status != WIRE_OK) {
        return link_explain(collection->link, status, error);
    }
    link_reply(collection->link, &collection->at_start);
    collection->status = collection->at_start;
    if (record->first) {
        collection->at_start.time_ns = record->first->collection.at_start.time_ns;
    }
    thread_ids_open(&record->thread_ids, record->target);
    collection->recorder = recorder_create(&(struct recorder_setup){
        .process_name = record->target->name,
        .runtime = record->target->runtime,
        .pid = (uint64_t)record->target->pid,
        .start_unix_ns = clock_read(CLOCK_REALTIME),
        .sink = record->options.sink,
        .sink_context = record->options.context,
        .frames = &record->frames,
        .translate_tid = translate_tid,
        .translation_context = &record->thread_ids,
        .history = record->options.history,
        .joins = record->first ? record->first->collection.recorder : NULL,
    });
    code_map_setup(&collection->unwinder.code, collection->link,
                   record->options.history ? history_frames(record->options.history)
                                           : &record->frames);
    return true;
}

static bool prepare_kinds(struct record *record, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i]->always_runs || (kinds[i]->kinds & record->options.kinds)) {
            void *state = memory_allocate(1, kinds[i]->state_size);
            array_push(&record->running, (struct running_kind){kinds[i], state, 0});
            if (kinds[i]->prepare && !kinds[i]->prepare(&record->collection, state, error)) {
                return false;
            }
        }
    }
    return true;
}

static void tell_of_placeholders(struct record *record)
{
    if (record->collection.recorder && agent_owes_placeholder_notice(record->collection.link)) {
        warn(record, AGENT_PLACEHOLDER_NOTICE);
    }
}

// Returns whether it is worth asking the agent again.
static bool restore_notifications(struct record *record)
{
    struct error ignored;
    record->cannot_restore =
        record->cannot_restore || !agent_restore_notifications(record->collection.link, &ignored);
    tell_of_placeholders(record);
    return !record->cannot_restore;
}

static bool ask_status(struct record *record)
{
    do {
        if (link_request(record->collection.link, WIRE_STATUS, NULL, 0, NULL) != WIRE_OK) {
            return false;
        }
        link_reply(record->collection.link, &record->collection.status);
    } while (record->collection.status.lacks_callbacks && restore_notifications(record));
    return true;
}

static bool start_kinds(struct record *record, struct error *error)
{
    // Without callbacks the agent would miss the first events.
    ask_status(record);
    array_for_each (running, &record->running) {
        if (!running->kind->start(&record->collection, running->state, error)) {
            return false;
        }
    }
    return true;
}

// These kinds have the agent start an EventPipe session. It has no buffer, only a set-up.
static bool has_room_for_kinds(const struct record *record, struct error *error)
{
    const struct budget *budget = &record->source.budget;
    uint32_t wanted =
        record->options.kinds & (PROFILE_KINDS(ALLOC) | PROFILE_KINDS(LIVE) | PROFILE_KINDS(LOCK) |
                                 PROFILE_KINDS(EXCEPTION) | PROFILE_KINDS(AWAIT));
    return !wanted || budget_spare(budget) >= SESSION_SETUP_BYTES ||
           budget_refuse(budget, "listening to the runtime's events", SESSION_SETUP_BYTES, error);
}

static bool start_collecting(struct record *record, struct error *error)
{
    struct link *link = record->collection.link;
    // The sampler's provider tells of the process's exit, whatever the kinds.
    if (!event_source_open(&record->source, link, error) || !has_room_for_kinds(record, error) ||
        !event_source_enable(link, WIRE_CODE_PROVIDER, &record->code_provider, error) ||
        !event_source_enable(link, WIRE_SAMPLER_PROVIDER, &record->sampler_provider, error) ||
        !prepare_kinds(record, error) || !start_recorder(record, error) ||
        !start_kinds(record, error)) {
        return false;
    }
    record->began = clock_now();
    if (!record->options.target && link_request(link, WIRE_RESUME, NULL, 0, NULL) == WIRE_LATER) {
        warn(record, "dnprof was stopped or too slow as the command started, so its start is "
                     "missing");
    }
    throttling_open(&record->throttling, &link->process);
    return true;
}

struct record *record_start_on(const struct record_options *options, struct link *link,
                               const struct record *first, struct error *error)
{
    struct record *record = memory_allocate(1, sizeof *record);
    record->options = *options;
    record->collection.options = &record->options;
    record->collection.link = link;
    record->target = link->target;
    record->first = first;
    if (start_collecting(record, error)) {
        return record;
    }
    if (options->target) {
        struct error ignored;
        agent_request_detach(link);
        record_await_unload(record, &ignored);
    } else if (!first && !launch_kill_if_held(link)) {
        error->number = EINPROGRESS;
    }
    record_destroy(record);
    return NULL;
}

struct record *record_start(const struct record_options *options, struct error *error)
{
    struct link *link = agent_connect(options->target, error);
    return link ? record_start_on(options, link, NULL, error) : NULL;
}

static void review(struct record *record)
{
    if (record->options.history) {
        EACH_KIND(record, review)
        endless_review(&record->endless, &record->collection, record->lost_a_library);
        record->lost_a_library = false;
        if (endless_renew(&record->endless, &record->collection)) {
            EACH_KIND(record, renew)
        }
    }
}

static void update_status(struct record *record)
{
    uint64_t library_changes = record->collection.status.library_changes;
    if (!ask_status(record)) {
        return;
    }
    if (record->collection.status.library_changes != library_changes) {
        record->lost_a_library |= code_map_check_libraries(&record->collection.unwinder.code);
    }
    review(record);
    throttling_update(&record->throttling);
    recorder_status(record->collection.recorder,
                    &(struct recorder_status){
                        .time_ns = collection_since(record->collection.at_start.time_ns,
                                                    record->collection.status.time_ns),
                        .kernel_cpu_ns = collection_since(record->collection.at_start.cpu_ns,
                                                          record->collection.status.cpu_ns),
                        .lost_samples = record->collection.status.lost_samples,
                        .cgroup_periods = record->throttling.periods,
                        .cgroup_throttled = record->throttling.throttled,
                    });
    record->whole_ns = record->drained_ns;
}

static void handle_event(struct record *record, const struct agent_event *event)
{
    const struct wire_event *header = &event->header;
    code_map_take_event(&record->collection.unwinder.code, record->code_provider, event);
    if (header->provider == record->sampler_provider && header->id == WIRE_EVENT_EXIT) {
        record->collection.is_exiting = true;
    }
    EACH_KIND(record, take, event)
}

static void note_drained(struct record *record, uint64_t agent_time_ns)
{
    uint64_t time_ns = collection_time(&record->collection, agent_time_ns);
    record->drained_ns = MAXIMUM(record->drained_ns, time_ns);
}

// Returns whether the ring is empty.
static bool drain(struct record *record, uint64_t deadline)
{
    struct agent_event event;
    do {
        enum ring_result result = event_source_next(&record->source, &event);
        if (result != RING_RECORD) {
            record->is_corrupt |= result == RING_CORRUPT;
            note_drained(record, record->collection.status.time_ns);
            return true;
        }
        handle_event(record, &event);
    } while (clock_now() < deadline && (!own_memory_has_grown() || record_has_memory(record)));
    note_drained(record, event.header.time_ns);
    return false;
}

bool collection_drain(struct collection *collection)
{
    struct record *record = (void *)((char *)collection - offsetof(struct record, collection));
    return drain(record, clock_now() + CHORE_DRAIN_TIME);
}

bool record_report_progress(struct record *record)
{
    struct record_progress progress = {record->target->name, clock_now() - record->began,
                                       record->collection.sample_count,
                                       record->collection.status.lost_samples, record->whole_ns};
    return record->options.keep_going(record->options.context, &progress);
}

// Returns when the next one is due.
static uint64_t do_chores(struct record *record)
{
    uint64_t next = UINT64_MAX;
    array_for_each (running, &record->running) {
        if (running->kind->chore) {
            uint64_t now = clock_now();
            if (now >= running->next_chore) {
                running->next_chore =
                    running->kind->chore(&record->collection, running->state, now);
            }
            next = MINIMUM(next, running->next_chore);
        }
    }
    return next;
}

bool record_has_memory(struct record *record)
{
    return budget_check(&record->source.budget, 0, &record->shortage) &&
           own_memory_check(&record->shortage);
}

bool record_is_over(const struct record *record)
{
    return record->collection.link->is_broken || record->collection.is_exiting ||
           record->is_corrupt || record->shortage.message[0];
}

// Returns whether it has written a status.
static bool keep_status(struct record *record, uint64_t now)
{
    bool may_restore = record->collection.unwinder.code.lacks_callbacks && !record->cannot_restore;
    if (now < record->next_status && !may_restore) {
        return false;
    }
    record->collection.unwinder.code.lacks_callbacks = false;
    update_status(record);
    record->next_status = now + STATUS_INTERVAL;
    return true;
}

uint64_t record_take_turn(struct record *record, uint64_t deadline)
{
    link_wait(record->collection.link, 0);
    keep_status(record, clock_now());
    uint64_t next_chore = do_chores(record);
    return drain(record, deadline) ? next_chore : 0;
}

static void collect(struct record *record)
{
    uint64_t duration = record->options.duration_ns;
    uint64_t end = duration_end(record->began, duration);
    uint64_t next_progress = 0;
    bool is_empty = true;
    while (!record_is_over(record)) {
        uint64_t now = clock_now();
        if (now >= end || (now >= next_progress &&
                           !(record_report_progress(record) && record_has_memory(record)))) {
            return;
        }
        next_progress = now >= next_progress ? now + RECORD_PROGRESS_INTERVAL : next_progress;
        if (keep_status(record, now)) {
            recorder_flush(record->collection.recorder);
        }
        uint64_t next_chore = do_chores(record);
        if (is_empty) {
            link_wait(record->collection.link,
                      MINIMUM(MINIMUM(end, next_chore), now + RECORD_DRAIN_INTERVAL));
        }
        is_empty = drain(record, MINIMUM(end, clock_now() + RECORD_PROGRESS_INTERVAL));
    }
}

static void add_warnings(struct record *record, bool is_drained)
{
    const struct wire_agent_status *status = &record->collection.status;
    if (status->lacks_callbacks) {
        warn(record, ENDLESS_CALLBACKS_WARNING);
    }
    uint64_t refusals = record->collection.unwinder.code.refusals;
    if (refusals && !record->options.history) {
        warn(record,
             "%" PRIu64 " frames are [unknown] because code was unloaded before they "
             "could be named",
             refusals);
    }
    if (record->lost_a_library) {
        warn(record, ENDLESS_LIBRARY_WARNING);
    }
    if (!is_drained && !record->shortage.message[0]) {
        warn(record, "dnprof fell behind, and the last samples are missing");
    }
}

struct record_outcome record_outcome(const struct record *record)
{
    const struct collection *collection = &record->collection;
    struct record_outcome outcome = {
        .cpu_ns = collection->status.cpu_ns,
        .has_exited = collection->is_exiting,
    };
    if (record->is_corrupt) {
        outcome.flaw = "the buffer shared with the process was overwritten";
    } else if (record->shortage.message[0]) {
        outcome.flaw = record->shortage.message;
    } else if (record->was_cut && !collection->is_exiting) {
        outcome.flaw = collection->link->failure.message;
        outcome.was_cut = true;
    } else if (collection->flaw.message[0]) {
        outcome.flaw = collection->flaw.message;
    }
    return outcome;
}

struct recorder *record_recorder(const struct record *record)
{
    return record->collection.recorder;
}

void record_sum_up(struct record *record)
{
    history_begin_postscript(record->options.history);
    EACH_KIND(record, sum_up)
    history_end_postscript(record->options.history);
}

struct link *record_link(const struct record *record)
{
    return record->collection.link;
}

void record_stop(struct record *record)
{
    record->was_cut = record->collection.link->is_broken;
    if (record->options.history) {
        record_sum_up(record);
    }
    EACH_KIND(record, stop)
    update_status(record);
    bool is_drained = drain(record, clock_now() + LAST_DRAIN_TIME);
    review(record);
    if (!record->options.history) {
        EACH_KIND(record, finish)
    }
    agent_request_detach(record->collection.link);
    // Under a memory limit, writing the result may need the ring's room.
    event_source_close(&record->source);
    tell_of_placeholders(record);
    add_warnings(record, is_drained);
    recorder_leave(record->collection.recorder);
}

void record_run(struct record *record)
{
    collect(record);
    record_stop(record);
    struct record_outcome outcome = record_outcome(record);
    recorder_extent(record->collection.recorder, false);
    recorder_finish(record->collection.recorder,
                    !outcome.flaw && outcome.has_exited ? "the process ended" : outcome.flaw);
}

bool record_await_unload(struct record *record, struct error *notice)
{
    return record->collection.is_exiting || agent_await_detach(record->collection.link, notice);
}

void record_destroy(struct record *record)
{
    if (!record) {
        return;
    }
    array_for_each (running, &record->running) {
        if (running->kind->free) {
            running->kind->free(running->state);
        }
        free(running->state);
    }
    array_free(&record->running);
    unwinder_free(&record->collection.unwinder);
    thread_names_free(&record->collection.thread_names);
    recorder_destroy(record->collection.recorder);
    frame_table_free(&record->frames);
    thread_ids_free(&record->thread_ids);
    event_source_close(&record->source);
    throttling_close(&record->throttling);
    link_close(record->collection.link);
    free(record);
}
