// A round picks a few of the requests in flight at random, reads where each is, and keeps that if
// no collection has moved objects meanwhile. Each sample stands for its share of all the time that
// requests have spent in the round's span, so the cost does not grow with their number.
#include "base/file.h"
#include "runtime/objects.h"
#include "runtime/requests.h"
#include "stacks/resumption.h"
#include "tools/record/await_state.h"
#include "wire/requests.h"

#define MEAN_INTERVAL (10 * MILLISECOND)
#define RETRY_INTERVAL (2 * MILLISECOND)
#define LONGEST_INTERVAL (500 * MILLISECOND)
// A request that is not in flight for so long has had no event for its end.
#define END_PATIENCE (250 * MILLISECOND)
#define SEARCHING_TIME (5 * MILLISECOND) // of a round, after which it begins no long search
#define TEARING_DELAY (200 * MICROSECOND)
#define OLD_AGE (2 * SECOND)

enum {
    SAMPLES_IN_ROUND = 8,
    SLOW_IN_ROUND = 4,
    // Rounds take so small a part of our time. Where the agent does the reading, they cost the
    // target more than us.
    TIME_RATIO = 30,
    TIME_RATIO_THROUGH_AGENT = 60,
    DEBT_RATIO = 100, // a costly round is made up for over about so many
    MOST_LISTINGS = 8,
    MOST_ATTEMPTS = 3,
    MOST_TEXTS = 8192,
};

struct sighting {
    struct request_name name;
    uint64_t serial;
    enum kestrel_finding finding;
    double stands_for; // so many requests; 0 if it was looked at for its age, and so is no sample
    const char *route;
    const char *awaits;
    uint64_t handler; // a MethodDesc, the first time that the route is seen
    frame_list stack;
};

struct round {
    struct await_state *state;
    ARRAY(struct sighting) sightings;
    uint64_t cpu_ns;
};

static uint64_t next_random(struct await_state *state)
{
    state->random = state->random * UINT64_C(6364136223846793005) + 1;
    return state->random >> 32;
}

static const char *keep_text(struct await_state *state, const char *text, const char *instead)
{
    return state->texts.entries.count < MOST_TEXTS ? intern_string(&state->texts, text) : instead;
}

static const char *read_route(struct await_state *state, uint64_t protocol)
{
    CLEANUP(buffer_free) struct buffer route = {0};
    return request_append_route(&state->locator.types, &state->collection->link->process, protocol,
                                &route)
               ? keep_text(state, route.data, ORIGIN_OTHER_ROUTES)
               : NULL;
}

// A client's socket, pool or timer is that client's business, unless the application stands
// between.
static void name_chain(struct await_state *state, struct sighting *sighting)
{
    struct code_map *code = &state->collection->unwinder.code;
    const struct awaited *awaited = &state->locator.awaited;
    const char *client = NULL;
    bool has_own_frame = false;
    array_for_each (step, &awaited->chain.steps) {
        struct frame frame = awaiter_frames_get(&state->names, code, state->runtime, step);
        const struct function *function = frame_function(code->frames, frame);
        if (step->state_machine || !async_role_is_plumbing(async_role_of(function->name))) {
            array_push(&sighting->stack, frame);
        }
        has_own_frame |= function->kind == CODE_KIND_USER;
        const char *label = has_own_frame ? NULL : awaited_method_label(function->name);
        client = label ? label : client;
    }
    sighting->awaits =
        awaited->state == AWAITED_RUNNING  ? REQUEST_RUNNING
        : awaited->state == AWAITED_QUEUED ? REQUEST_QUEUED
        : client                           ? client
                 : keep_text(state, awaited_type_label(state->runtime, awaited->type), "Task");
}

static void locate(struct round *round, const struct open_request *open,
                   const struct kestrel_request *request, struct sighting *sighting)
{
    struct await_state *state = round->state;
    bool may_be_in_first_run = map_get(&state->first_runs, open->tid) == open->serial;
    uint64_t age_ns =
        round->cpu_ns < SEARCHING_TIME ? collection_since(open->start_ns, await_now(state)) : 0;
    if (request_locator_find(&state->locator, request,
                             may_be_in_first_run ? open->stack_pointer : 0, age_ns,
                             next_random(state))) {
        name_chain(state, sighting);
    }
}

static struct sighting sight(struct round *round, const struct open_request *open)
{
    struct await_state *state = round->state;
    struct process *process = &state->collection->link->process;
    struct sighting sighting = {open->name, open->serial, .awaits = REQUEST_NOT_LOCATED};
    struct kestrel_request request = {.name = open->name};
    if (state->has_unnamed_streams && open->name.stream) {
        request.name.stream = WIRE_UNKNOWN_STREAM;
    }
    process_cache_pages(process, true);
    sighting.finding = kestrel_find_request(&state->locator.kestrel, &request, next_random(state));
    if (sighting.finding == KESTREL_IN_FLIGHT) {
        sighting.route = read_route(state, request.protocol);
        if (state->tally && sighting.route &&
            !map_find(&state->handled_routes, (uintptr_t)sighting.route)) {
            sighting.handler = request_read_handler(
                state->runtime,
                request_read_endpoint(&state->locator.types, process, request.protocol));
        }
        locate(round, open, &request, &sighting);
    }
    process_cache_pages(process, false);
    return sighting;
}

// A request moves on while dnprof waits for a core, and what was read of it no longer fits.
static void look_at(struct round *round, const struct open_request *open, double stands_for)
{
    struct sighting sighting;
    bool is_torn = true;
    for (int attempt = 0; is_torn && attempt < MOST_ATTEMPTS; attempt++) {
        uint64_t began = clock_now();
        uint64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        sighting = sight(round, open);
        cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        round->cpu_ns += cpu_ns;
        is_torn = sighting.finding == KESTREL_IN_FLIGHT &&
                  strcmp(sighting.awaits, REQUEST_NOT_LOCATED) == 0 &&
                  clock_now() - began > cpu_ns + TEARING_DELAY;
    }
    sighting.stands_for = stands_for;
    array_push(&round->sightings, sighting);
}

// The ring is emptied before each draw, or short requests would have ended by the time they are
// read.
static void draw_samples(struct round *round, bool of_old, size_t most)
{
    struct await_state *state = round->state;
    const struct open_requests *open = &state->open;
    size_t draws = MINIMUM(of_old ? open->old_count : open->list.count - open->old_count, most);
    draws = MAXIMUM(draws >> MINIMUM(state->spoilt_rounds / 2, SAMPLES_IN_ROUND), 1);
    for (size_t i = 0; i < draws; i++) {
        collection_drain(state->collection);
        size_t first = of_old ? 0 : open->old_count;
        size_t count = of_old ? open->old_count : open->list.count - first;
        if (count > 0) {
            look_at(round, &open->list.items[first + next_random(state) % count],
                    (double)count / (double)draws);
        }
    }
}

// Old and young requests are drawn apart, or thousands that are stuck would hide the few that move.
static void draw_from_both(struct round *round)
{
    struct open_requests *open = &round->state->open;
    open_requests_age(open, collection_since(OLD_AGE, await_now(round->state)));
    size_t most = open->old_count ? SAMPLES_IN_ROUND / 2 : SAMPLES_IN_ROUND;
    draw_samples(round, false, most);
    if (open->old_count) {
        draw_samples(round, true, most);
    }
}

static void look_at_slow_requests(struct round *round)
{
    struct await_state *state = round->state;
    uint64_t now = await_now(state);
    size_t count = state->collection->options->note_slow_request ? state->open.list.count : 0;
    size_t first = next_random(state);
    for (size_t i = 0, seen = 0; i < count && seen < SLOW_IN_ROUND; i++) {
        const struct open_request *request = &state->open.list.items[(first + i) % count];
        if (collection_since(request->start_ns, now) > request->slow_ns) {
            look_at(round, request, 0);
            seen++;
        }
    }
}

static void tell_if_slow(struct await_state *state, struct open_request *request,
                         const struct sighting *sighting, uint64_t now)
{
    CLEANUP(buffer_free) struct buffer place = {0};
    buffer_append_text(&place, sighting->awaits);
    array_for_each (frame, &sighting->stack) {
        const struct function *function =
            frame_function(state->collection->unwinder.code.frames, *frame);
        if (function->kind == CODE_KIND_USER) {
            buffer_append_format(&place, " in %s", function->name);
            if (frame->line) {
                buffer_append_format(&place, " at %s:%u", file_base_name(function->file),
                                     frame->line);
            }
            break;
        }
    }
    await_events_tell_if_slow(state, request, now, place.data);
}

static void record_sample(struct await_state *state, struct open_request *request,
                          const struct sighting *sighting, uint64_t weight, uint64_t now)
{
    struct collection *collection = state->collection;
    CLEANUP(buffer_free) struct buffer label = {0};
    buffer_append_format(&label, "[%s]", sighting->awaits);
    collection_record(collection,
                      (struct recorder_sample){
                          .kind = PROFILE_KIND_AWAIT,
                          .time_ns = collection_time(collection, now),
                          .weight = weight,
                          .attributes = {.type = label.data, .origin.route = sighting->route},
                      },
                      &sighting->stack);
    state->total_ns += weight;
    state->unlocated_ns += strcmp(sighting->awaits, REQUEST_NOT_LOCATED) == 0 ? weight : 0;
    if (!state->tally) {
        return;
    }
    struct request_stack stack = {collection->unwinder.code.frames, sighting->stack.items,
                                  sighting->stack.count};
    uint32_t site =
        request_tally_find_wait(state->tally, sighting->route, sighting->awaits, stack, weight);
    if (request) {
        open_request_add_wait(request, (struct sampled_wait){site, weight});
    } else {
        request_tally_add_wait(state->tally, site, weight, 0, false);
    }
}

static void keep_handler(struct await_state *state, const struct sighting *sighting)
{
    struct code_map *code = &state->collection->unwinder.code;
    bool is_one_route = sighting->route && strcmp(sighting->route, ORIGIN_OTHER_ROUTES) != 0;
    if (state->tally && is_one_route &&
        (*map_insert(&state->handled_routes, (uintptr_t)sighting->route))++ == 0 &&
        sighting->handler) {
        request_tally_set_handler(
            state->tally, sighting->route, code->frames,
            awaiter_frames_name_method(code, state->runtime, sighting->handler));
    }
}

// The endpoint may have moved since, so what is there now must have the route's template.
void await_rounds_note_endpoint(struct await_state *state, const char *route, uint64_t endpoint)
{
    struct sighting sighting = {.route = keep_text(state, route, ORIGIN_OTHER_ROUTES)};
    if (!state->runtime || map_find(&state->handled_routes, (uintptr_t)sighting.route)) {
        return;
    }
    struct process *process = &state->collection->link->process;
    CLEANUP(buffer_free) struct buffer template = {0};
    uint64_t count = runtime_change_count(state->runtime);
    buffer_append_text(&template, " ");
    bool is_there = count &&
                    request_append_template(&state->locator.types, process, endpoint, &template) &&
                    strcmp(strchrnul(route, ' '), template.data) == 0;
    if (is_there) {
        sighting.handler = request_read_handler(state->runtime, endpoint);
        if (runtime_change_count(state->runtime) == count) {
            keep_handler(state, &sighting);
        }
    }
}

// Once a request has been missing for a while, it is forgotten. Until then one that is on no known
// connection is taken to be in flight, as its events say.
static void keep_sighting(struct round *round, const struct sighting *sighting, uint64_t span_ns,
                          uint64_t now)
{
    struct await_state *state = round->state;
    struct open_request *request = open_requests_find(&state->open, sighting->name);
    request = request && request->serial == sighting->serial ? request : NULL;
    bool is_in_flight = sighting->finding == KESTREL_IN_FLIGHT;
    keep_handler(state, sighting);
    state->requests_found += is_in_flight;
    state->requests_missed += sighting->finding == KESTREL_NOT_FOUND;
    if (sighting->stands_for > 0 && sighting->finding != KESTREL_ENDED) {
        record_sample(state, request, sighting, (uint64_t)((double)span_ns * sighting->stands_for),
                      now);
    }
    if (!request) {
        return;
    }
    request->route = sighting->route ? sighting->route : request->route;
    if (is_in_flight) {
        request->missing_since_ns = 0;
        if (sighting->stands_for == 0) {
            tell_if_slow(state, request, sighting, now);
        }
    } else if (!request->missing_since_ns) {
        request->missing_since_ns = now;
    } else if (now - request->missing_since_ns >= END_PATIENCE &&
               (sighting->finding == KESTREL_ENDED || request->lost != state->lost)) {
        await_events_close(state, request, request->start_ns, false);
    }
}

static uint64_t begin_reading(struct await_state *state)
{
    bool has_forgotten;
    uint64_t count = request_locator_refresh(&state->locator, &has_forgotten);
    if (has_forgotten) {
        awaiter_frames_free(&state->names);
    }
    return count;
}

static bool is_sound(struct await_state *state, uint64_t change_count)
{
    bool is_same = change_count && request_locator_is_fresh(&state->locator);
    if (!is_same) {
        kestrel_doubt(&state->locator.kestrel);
    }
    return is_same;
}

// Those that a collection has hidden from one listing are found by the next.
static void list_earlier_requests(struct await_state *state)
{
    const struct record_options *options = state->collection->options;
    struct process *process = &state->collection->link->process;
    CLEANUP(array_free) kestrel_requests requests = {0};
    CLEANUP(array_free) address_list starts = {0};
    uint64_t count = begin_reading(state);
    if (!count) {
        return;
    }
    process_cache_pages(process, true);
    bool is_listed = kestrel_list_requests(&state->locator.kestrel, &requests);
    array_for_each (request, &requests) {
        array_push(&starts, kestrel_start_time(state->runtime, process, request->protocol));
    }
    process_cache_pages(process, false);
    bool is_whole = is_sound(state, count);
    state->has_listed = (is_whole && is_listed) || ++state->listings >= MOST_LISTINGS;
    uint64_t now = await_now(state);
    uint64_t unix_now = clock_read(CLOCK_REALTIME);
    for (size_t i = 0; state->has_listed && i < starts.count; i++) {
        uint64_t age_ns =
            is_whole && starts.items[i] ? collection_since(starts.items[i], unix_now) : 0;
        if (!open_requests_find(&state->open, requests.items[i].name)) {
            open_requests_add(
                &state->open,
                (struct open_request){
                    requests.items[i].name, .start_ns = now - MINIMUM(age_ns, now),
                    .knows_start = age_ns > 0, .lost = state->lost,
                    .slow_ns = options->note_slow_request ? options->slow_ns : UINT64_MAX});
        }
    }
}

void await_rounds_prepare(struct await_state *state)
{
    state->random = clock_now();
    state->runtime = runtime_open_with_agent(state->collection->link, &state->failure);
    state->locator.types.runtime = state->runtime;
    if (state->runtime) {
        state->failure = (struct error){0};
        list_earlier_requests(state);
    }
}

// How many requests were in flight is known only for the end of that time.
static void note_unseen(struct await_state *state, uint64_t since_ns, uint64_t span_ns)
{
    size_t least = state->last_end_ns > since_ns;
    uint64_t unseen_ns = span_ns * MAXIMUM(state->open.list.count, least);
    state->unseen_ns += unseen_ns;
    state->all_unseen_ns += unseen_ns;
}

static uint64_t take_span(struct await_state *state, uint64_t now, uint64_t *unseen_ns)
{
    return await_spans_take(&state->spans, now, MAXIMUM(state->pause_ns, MEAN_INTERVAL), unseen_ns);
}

// With no request in flight, a round has no samples. After a long gap, that says too little of it.
static void skip_round(struct await_state *state, uint64_t now)
{
    uint64_t since_ns = state->spans.until_ns;
    uint64_t gap_ns = collection_since(since_ns, now);
    if (gap_ns > 2 * LONGEST_INTERVAL) {
        note_unseen(state, since_ns, gap_ns);
        state->spans.until_ns = now;
    } else {
        take_span(state, now, &(uint64_t){0});
    }
}

void await_rounds_finish(struct await_state *state)
{
    uint64_t since_ns = state->spans.until_ns;
    uint64_t owed_ns = state->spans.owed_ns;
    skip_round(state, state->stopped_ns);
    note_unseen(state, since_ns, owed_ns);
}

// Returns the CPU time that it took.
static uint64_t take_round(struct await_state *state)
{
    struct round round = {.state = state};
    // To ask the agent first would tie the samples to the moments at which the target gets a core.
    uint64_t count = state->spoilt_rounds || request_locator_lacks_types(&state->locator)
                         ? begin_reading(state)
                         : state->locator.change_count;
    if (count) {
        draw_from_both(&round);
        look_at_slow_requests(&round);
    }
    if (is_sound(state, count)) {
        uint64_t now = await_now(state);
        uint64_t since_ns = state->spans.until_ns;
        uint64_t unseen_ns;
        uint64_t span_ns = take_span(state, now, &unseen_ns);
        note_unseen(state, since_ns, unseen_ns);
        array_for_each (sighting, &round.sightings) {
            keep_sighting(&round, sighting, span_ns, now);
        }
        state->spoilt_rounds = 0;
    } else {
        state->spoilt_rounds++;
    }
    array_for_each (sighting, &round.sightings) {
        array_free(&sighting->stack);
    }
    array_free(&round.sightings);
    return round.cpu_ns;
}

uint64_t await_rounds_take(struct await_state *state)
{
    if (!collection_drain(state->collection)) {
        return clock_now();
    }
    if (state->open.list.count > 0 && !state->runtime && !state->failure.message[0]) {
        await_rounds_prepare(state);
    } else if (state->runtime && !state->has_listed) {
        list_earlier_requests(state);
    }
    uint64_t cpu_ns = 0;
    if (state->runtime && state->open.list.count > 0) {
        cpu_ns = take_round(state);
    } else {
        skip_round(state, await_now(state));
        state->spoilt_rounds = 0;
    }
    bool is_direct = state->collection->link->process.memory >= 0;
    uint64_t now = clock_now();
    state->paid_until = MAXIMUM(state->paid_until, now) +
                        cpu_ns * (is_direct ? TIME_RATIO : TIME_RATIO_THROUGH_AGENT);
    state->paid_until = MINIMUM(state->paid_until, now + LONGEST_INTERVAL * DEBT_RATIO);
    uint64_t pause = state->spoilt_rounds == 1
                         ? RETRY_INTERVAL
                         : MAXIMUM((state->paid_until - now) / DEBT_RATIO,
                                   state->spoilt_rounds ? RETRY_INTERVAL : MEAN_INTERVAL);
    state->pause_ns = pause;
    // At random, so as not to keep step with a timer.
    return now + pause / 2 + next_random(state) % pause;
}
