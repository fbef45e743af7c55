// The guard against the runtime's notification-count fault. When a *main* profiler detaches or
// fails to start, the runtime wrongly lowers its count of notification profilers. At 0 it sends us
// no callbacks, so unloads go unseen, and it crashes if we ask to detach. The client mends this by
// loading placeholders. Agent thread only.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum hearing {
    HEARING_GOOD,
    HEARING_DEAF,
    HEARING_UNKNOWN, // the runtime has not started, or stays suspended
};

bool hearing_setup(void);
// Whether a callback has come in the last `age_ns`. If none has, provokes one by suspending and
// resuming the runtime, so hold no lock that a callback takes.
enum hearing hearing_check(uint64_t age_ns);
// The runtime is shutting down and must not be suspended any more. For any thread.
void hearing_stop_checking(void);
// hearing_check() for the routine question of whether lookups can be trusted.
enum hearing hearing_check_recent(void);
