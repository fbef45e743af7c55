// Finds the cycles of last calls.
#pragma once

#include "tools/calls/last_calls.h"

enum cycle {
    // Its own call on the cycle is a jump only in optimized code.
    CYCLE_NEEDS_OPTIMIZING = 1,
    // It makes or takes a call that may keep a frame, on a cycle with another method.
    CYCLE_MAY_KEEP_FRAME = 2,
};

// For each node, the kinds of cycle that it is on. Release with free().
uint8_t *call_cycles_find(const struct last_calls *graph);
