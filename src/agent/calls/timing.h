// Counts and times calls in the memory of wire/calls.h. Each function works on the calling thread's
// own figures, and neither blocks nor allocates. Where the memory is full, a call is only counted.
#pragma once

#include "wire/calls.h"

struct timing {
    struct wire_calls_memory *memory; // zeroed at first
    uint32_t capacity;
    bool uses_tsc;
};

// `position` is an address above the function's stack pointer, and at most its caller's. It may be
// lower on leaving than on entering.
void timing_enter(const struct timing *timing, uint32_t word, uintptr_t position);
void timing_leave(const struct timing *timing, uint32_t word, uintptr_t position);
// Whether the call that was just entered may keep its frame over its last call. Not in a deep
// recursion, which may depend on that call's being a jump. So the frames that tracing adds to a
// stack are a few dozen, and one for each traced method.
bool timing_may_keep_frame(const struct timing *timing, uint32_t word);
// An exception ends the innermost call of this word. Its handler runs far down the stack, so it has
// no position to give.
void timing_unwind(const struct timing *timing, uint32_t word);
