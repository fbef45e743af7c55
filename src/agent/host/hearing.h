// The guard against the runtime's notification-count fault. When a *main* profiler detaches or
// fails to start, the runtime wrongly lowers its count of notification profilers. At 0 it sends us
// no callbacks, so unloads go unseen, and it crashes if we ask to detach. The client mends this by
// loading placeholders. For the agent's own threads, outside callbacks.
#pragma once

#include <stdbool.h>

#include "base/clock.h"

enum hearing {
    HEARING_GOOD,
    HEARING_DEAF,
    HEARING_UNKNOWN, // the runtime has not started or is ending
};

bool hearing_setup(void);
// For any thread: when the agent's initialisation ends, and when the runtime starts to shut down.
void hearing_start_checking(bool at_start_up);
void hearing_stop_checking(void);
// Until hearing_start_checking() is called again.
void hearing_postpone_checking(void);

// Provokes a callback.
enum hearing hearing_check_now(void);
// The same, unless a callback has come in the last `age_ns`, or the last check found the agent
// deaf.
enum hearing hearing_check(uint64_t age_ns);
// The same with an age of a minute, and more with each provider that checks have left behind, so
// that a quiet process that is watched for weeks does not fill with them.
enum hearing hearing_check_routinely(void);
// Any callback may call this, which can spare a check.
void hearing_note_callback(void);
// Goes up with each check that finds that callbacks may have been missed since the one before.
uint32_t hearing_faults(void);
// Goes up each time that a check finds the agent newly deaf. For any thread.
uint32_t hearing_losses(void);
// Provokes nothing and leaves nothing behind, but holds only while a collector's mask has
// CLR_MASK_STACK_SNAPSHOTS, and is fooled by a main profiler that has it too. For any thread.
enum hearing hearing_glance(void);
