// Fits an EventPipe session into the memory limits: its buffer into the target's, and its relay's
// queue into dnprof's. The rundown's events go into that same buffer.
#pragma once

#include "process/budget.h"

// The first session has the runtime set up its EventSources, and compile their code.
#define SESSION_SETUP_BYTES (4 * MEBIBYTE)

enum {
    SESSION_DEFAULT_MEGABYTES = 256,
    SESSION_BLIND_MEGABYTES = 32, // the default where the target's limits cannot be seen
};

struct session_memory {
    struct budget target;
    struct budget own;
    uint64_t rundown_bytes; // beside its events
    uint32_t buffer_megabytes;
    bool is_reduced; // the buffer, by the limits
    uint64_t queue_bytes;
};

// Claims a buffer of up to `megabytes`, or the default for 0, and `extra_bytes` beside it.
// `through_agent` may be NULL; it shows the limits of a target whose /proc is closed to us.
bool session_memory_claim(struct session_memory *memory, const struct target *target,
                          struct process *through_agent, uint32_t megabytes, uint64_t extra_bytes,
                          bool has_costly_rundown, struct error *error);
// False, with the reason, once the session must be stopped so that its rundown still fits.
bool session_memory_check(const struct session_memory *memory, struct error *error);
// Accepts a zeroed one.
void session_memory_release(struct session_memory *memory);

// Opens a budget for a target, with no agent. False if it may have limits that are hidden from us.
bool session_memory_open_budget(struct budget *budget, const struct target *target);
