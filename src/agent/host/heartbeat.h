// The guard against the runtime's notification-count fault. When a *main* profiler detaches or
// fails to start, the runtime wrongly lowers its count of notification profilers. At 0 it sends us
// no callbacks, so unloads go unseen, and it crashes if we ask to detach. The client mends this by
// loading placeholders. For the agent's own threads, outside callbacks.
//
// A check gives WIRE_OK, WIRE_NO_CALLBACKS, or WIRE_LATER if the runtime has not started or is
// ending.
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "wire/protocol.h"

bool heartbeat_setup(void);
// For any thread: when the agent's initialisation ends, and when the runtime starts to shut down.
void heartbeat_start_checking(bool at_start_up);
void heartbeat_stop_checking(void);
// Until heartbeat_start_checking() is called again.
void heartbeat_postpone_checking(void);

// Provokes a callback.
enum wire_status heartbeat_check_now(void);
// The same, unless the last check got none, or a callback has come in the last `age_ns` and the
// quick check agrees.
enum wire_status heartbeat_check(uint64_t age_ns);
// The same with an age of a minute, and more with each provider that checks have left behind, so
// that a quiet process that is watched for weeks does not fill with them.
enum wire_status heartbeat_check_routinely(void);
// Whether a callback has come in the last `age_ns`. It provokes none.
bool heartbeat_is_recent(uint64_t age_ns);
// Any callback may call this, which can spare a check.
void heartbeat_note_callback(void *unused);
// Goes up with each check that finds that callbacks may have been missed since the one before.
uint32_t heartbeat_faults(void);
// Goes up each time that a check finds that callbacks have newly stopped. For any thread.
uint32_t heartbeat_losses(void);
// Provokes nothing and leaves nothing behind, but is fooled by a main profiler whose mask has
// CLR_MASK_STACK_SNAPSHOTS. For any thread.
enum wire_status heartbeat_check_quickly(void);
