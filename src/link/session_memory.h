// Fits an EventPipe session into the memory limits: its buffer into the target's, and its relay's
// queue into dnprof's. The rundown's events go into that same buffer.
#pragma once

#include "process/budget.h"

// The first session has the runtime set up its EventSources, and compile their code.
#define SESSION_SETUP_BYTES (4 * MEBIBYTE)

enum {
    SESSION_DEFAULT_MEGABYTES = 256,
    SESSION_BLIND_MEGABYTES = 4, // the default where the target's limits cannot be seen
};

struct session_needs {
    uint32_t chosen_megabytes; // for the buffer, by the user; or 0
    uint32_t usual_megabytes;  // otherwise
    uint64_t extra_bytes;      // beside the buffer
    bool has_rundown;
    bool is_rundown_lean; // see runtime/rundown.h
};

struct session_memory {
    struct budget target;
    struct budget own;
    uint64_t rundown_bytes; // beside its events
    uint32_t buffer_megabytes;
    bool is_reduced; // the buffer, by the limits
    uint64_t queue_bytes;
};

// The buffer is smaller than asked for if that does not fit. Under limits that cannot be seen, a
// rundown is refused unless the user has chosen a size. `through_agent` may be NULL; it shows the
// limits of a target whose /proc is closed to us.
bool session_memory_claim(struct session_memory *memory, const struct target *target,
                          struct process *through_agent, struct session_needs needs,
                          struct error *error);
// False, with the reason, once the session must be stopped so that its rundown still fits.
bool session_memory_check(const struct session_memory *memory, struct error *error);
// Accepts a zeroed one.
void session_memory_release(struct session_memory *memory);

// Opens a budget for a target, with no agent. False if it may have limits that are hidden from us.
bool session_memory_open_budget(struct budget *budget, const struct target *target);
