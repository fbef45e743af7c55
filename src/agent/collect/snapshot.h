// Starts, watches and ends the one heap walker that a process may have. Agent thread only.
#pragma once

#include "agent/host/reply.h"
#include "wire/walker.h"

// The reply gets the walker's socket. For a walker in place, the runtime stays suspended until
// snapshot_hold() returns.
enum wire_status snapshot_start(unsigned client, const struct wire_start_walker *request,
                                const char *meter, struct reply *reply);
// Call it after each reply. Waits until a walker in place has ended or run out of time.
void snapshot_hold(void);
// Ends the client's walker, and says how it fared. False if the client has none.
bool snapshot_stop(unsigned client, struct wire_walker_end *end);
// Ends any walker.
void snapshot_halt(void);
