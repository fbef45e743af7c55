// The kind `await`: where requests spend their time. The agent tells of each one's start and end,
// and dnprof reads the rest from the running process.
#include "tools/record/await_state.h"
#include "wire/requests.h"

#define SESSION_PATIENCE (5 * SECOND)
#define PSEUDO_THREAD "requests"

enum {
    TELLING_MISSES = 20,
    TELLING_PER_CENT = 5,
    TELLING_UNSEEN_PER_CENT = 20,
};

static bool prepare(struct collection *collection, void *state_pointer, struct error *error)
{
    struct await_state *state = state_pointer;
    const struct record_options *options = collection->options;
    state->collection = collection;
    state->tally = options->requests;
    struct wire_watch_requests wanted = {state->tally != NULL,
                                         state->tally && state->tally->keeps_texts};
    if (!event_source_enable(collection->link, WIRE_REQUESTS_PROVIDER, &state->provider, error)) {
        return false;
    }
    uint64_t deadline = clock_now() + SESSION_PATIENCE;
    uint32_t status;
    do {
        status = link_request(collection->link, WIRE_WATCH_REQUESTS, &wanted, sizeof wanted, NULL);
    } while (status == WIRE_LATER && clock_now() < deadline);
    if (status == WIRE_LATER) {
        return error_set(error, "the runtime did not turn Kestrel's events on in time; it may be "
                                "in a long GC");
    }
    if (status != WIRE_OK) {
        link_explain(collection->link, status, error);
        return error_prefix(error, "cannot get Kestrel's events");
    }
    if (link_request(collection->link, WIRE_STATUS, NULL, 0, NULL) == WIRE_OK) {
        struct wire_agent_status agent;
        link_reply(collection->link, &agent);
        state->clock_offset = agent.time_ns - clock_now();
    }
    // A launched runtime has yet to start.
    if (options->target) {
        await_rounds_prepare(state);
    }
    return true;
}

static bool start(struct collection *collection, void *state_pointer, struct error *error UNUSED)
{
    struct await_state *state = state_pointer;
    state->began_ns = state->spans.until_ns = collection->at_start.time_ns;
    recorder_series(collection->recorder, PROFILE_KIND_AWAIT, 0, "agent");
    recorder_thread_name(collection->recorder, 0, PSEUDO_THREAD);
    return true;
}

static void take(struct collection *collection UNUSED, void *state, const struct agent_event *event)
{
    if (event->header.provider == ((struct await_state *)state)->provider) {
        await_events_take(state, event);
    }
}

static uint64_t chore(struct collection *collection UNUSED, void *state, uint64_t now UNUSED)
{
    return await_rounds_take(state);
}

static void stop(struct collection *collection, void *state)
{
    ((struct await_state *)state)->stopped_ns = await_now(state);
    link_request(collection->link, WIRE_STOP_REQUESTS, NULL, 0, NULL);
}

static void review(struct collection *collection, void *state_pointer)
{
    struct await_state *state = state_pointer;
    recorder_series_status(collection->recorder, PROFILE_KIND_AWAIT, state->all_unseen_ns,
                           "the time of requests in flight, which overlap, so it may add up to "
                           "more than the recording took");
    if (state->failure.message[0] && !collection->link->is_broken) {
        collection_warn(collection, "where requests wait is not known: %s", state->failure.message);
    } else if (!state->requests_found && state->requests_missed >= TELLING_MISSES) {
        collection_warn(collection, "where requests wait is not known: this Kestrel's connections "
                                    "are not as dnprof knows them");
    } else if (state->unlocated_ns > state->total_ns / 100 * TELLING_PER_CENT) {
        collection_warn(collection,
                        "over %d%% of the requests' time was not located; it may belong to any of "
                        "their waits, and not evenly",
                        TELLING_PER_CENT);
    }
    if (state->unseen_ns > (state->total_ns + state->unseen_ns) / 100 * TELLING_UNSEEN_PER_CENT) {
        collection_warn(collection,
                        "over %d%% of the requests' time has no samples, so a wait may be missing: "
                        "dnprof fell behind, or collections left it no time to look",
                        TELLING_UNSEEN_PER_CENT);
    }
    if (state->lost) {
        collection_warn(collection, "some requests and calls were not seen, as dnprof fell behind");
    }
    if (state->has_unnamed_streams) {
        collection_warn(collection, "the latency of requests over HTTP/2 is not known where the "
                                    "application replaces their TraceIdentifier");
    }
}

static void finish(struct collection *collection, void *state_pointer)
{
    struct await_state *state = state_pointer;
    await_rounds_finish(state);
    review(collection, state);
    while (state->open.list.count > 0) {
        await_events_close(state, state->open.list.items, state->stopped_ns, false);
    }
    if (state->tally) {
        state->tally->duration_ns = collection_since(state->began_ns, state->stopped_ns);
    }
}

// A warning of an endless recording is about its own time.
static void review_span(struct collection *collection, void *state_pointer)
{
    enum {
        TELLING_TIME_S = 10
    };
    struct await_state *state = state_pointer;
    review(collection, state);
    if (state->total_ns + state->unseen_ns >= TELLING_TIME_S * SECOND) {
        state->unseen_ns /= 2;
        state->total_ns /= 2;
        state->unlocated_ns /= 2;
    }
}

static void renew(struct collection *collection UNUSED, void *state)
{
    awaiter_frames_free(&((struct await_state *)state)->names);
}

static void free_state(void *state_pointer)
{
    struct await_state *state = state_pointer;
    open_requests_free(&state->open);
    map_free(&state->first_runs);
    map_free(&state->handled_routes);
    request_locator_free(&state->locator);
    awaiter_frames_free(&state->names);
    intern_free(&state->texts);
    runtime_close(state->runtime);
}

const struct record_kind record_kind_await = {
    .kinds = PROFILE_KINDS(AWAIT),
    .state_size = sizeof(struct await_state),
    .prepare = prepare,
    .start = start,
    .take = take,
    .chore = chore,
    .stop = stop,
    .finish = finish,
    .review = review_span,
    .renew = renew,
    .free = free_state,
};
