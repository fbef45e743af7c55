// What the files of the kind `await` share.
#pragma once

#include "base/clock.h"
#include "model/requests/tally.h"
#include "runtime/request_locator.h"
#include "stacks/awaiter_frames.h"
#include "tools/record/await_spans.h"
#include "tools/record/kind.h"
#include "tools/record/open_requests.h"

struct await_state {
    struct collection *collection;
    struct request_tally *tally; // or NULL
    uint32_t provider;
    uint64_t clock_offset; // from our clock to the target's
    uint64_t began_ns;     // by the target's, as are the other times
    uint64_t stopped_ns;
    struct open_requests open;
    struct map first_runs; // by thread: the serial of the request that it began, until it ends one
    uint64_t last_end_ns;
    uint32_t lost;
    bool has_unnamed_streams;

    struct runtime *runtime; // NULL until there is a request
    struct error failure;    // its message is empty unless that cannot be read
    struct request_locator locator;
    struct awaiter_frames names;
    struct intern texts;
    struct map handled_routes; // by their texts: those whose handler has been looked for
    bool has_listed;           // the requests that began before the recording
    unsigned listings;
    struct await_spans spans;
    uint64_t pause_ns;      // the mean of that before the next round
    unsigned spoilt_rounds; // in a row, by collections
    uint64_t paid_until;    // by our own clock: when the rounds so far will have had their due
    uint64_t random;
    uint64_t total_ns; // of all samples
    uint64_t unlocated_ns;
    uint64_t unseen_ns; // which no sample stands for; it ages with the two above
    uint64_t all_unseen_ns;
    uint64_t requests_found;
    uint64_t requests_missed;
};

static inline uint64_t await_now(const struct await_state *state)
{
    return clock_now() + state->clock_offset;
}

// await_events.c

void await_events_take(struct await_state *state, const struct agent_event *event);
// Hands its waits to the tally, and removes it.
void await_events_close(struct await_state *state, struct open_request *request, uint64_t time_ns,
                        bool has_ended);
// `place` is as in a slow_request.
void await_events_tell_if_slow(struct await_state *state, struct open_request *request,
                               uint64_t time_ns, const char *place);

// await_rounds.c

// Gets ready to read the process, and finds the requests that are in flight already.
void await_rounds_prepare(struct await_state *state);
// Finds the handler of a route whose requests may be too brief for a round to meet one.
void await_rounds_note_endpoint(struct await_state *state, const char *route, uint64_t endpoint);
// Counts the time for which no round has stood by `stopped_ns`.
void await_rounds_finish(struct await_state *state);
// Samples a few of the requests. Returns the clock_now() at which to do so again.
uint64_t await_rounds_take(struct await_state *state);
