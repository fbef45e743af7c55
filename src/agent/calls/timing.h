// Counts and times calls in the memory of wire/calls.h. Each function works on the calling thread's
// own figures, and neither blocks nor allocates. Where the memory is full, a call is only counted.
#pragma once

#include "wire/calls.h"

#define TIMING_UNTRACED UINT32_MAX // in place of a word

struct timing {
    struct wire_calls_memory *memory; // zeroed at first
    uint32_t capacity;
    bool uses_tsc;
};

// `position` is an address above the function's stack pointer, and at most its caller's. It may be
// lower on leaving than on entering.
void timing_enter(const struct timing *timing, uint32_t word, uintptr_t position);
void timing_leave(const struct timing *timing, uint32_t word, uintptr_t position);

// Whether the thread is inside a traced call.
bool timing_is_inside(const struct timing *timing);
// An exception's second pass has come to a function, and has passed it.
void timing_unwind_enter(const struct timing *timing, uint32_t word);
void timing_unwind_leave(const struct timing *timing);
// A catch or finally block is about to run, in a function with this stack pointer.
void timing_handler_enter(const struct timing *timing, bool is_catch, uintptr_t stack_pointer);
