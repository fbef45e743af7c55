// Turns the agent's sample events into the recording's: unwinds each, and folds the runtime's
// unnamed frames into [GC], [JIT] or [runtime].
#pragma once

#include "record/event_source.h"
#include "record/sites.h"

// Zeroed at first; then set up `sites.code`.
struct samples {
    struct sites sites;
    struct unwind_frames frames;
    uint64_t addresses[UNWIND_FRAME_LIMIT + 1];
    uint64_t weight; // of all so far
};

// `time_ns` is the event's, from the start of the recording.
void samples_add(struct samples *samples, const struct agent_event *event, uint64_t time_ns);
