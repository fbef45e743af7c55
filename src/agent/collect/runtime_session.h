// The one in-process EventPipe session on the runtime's provider. Starting or stopping it runs
// managed code and can wait for a GC, and the thread that did so is refused most of the profiling
// interface afterwards; so each change is made by a thread of its own. Agent thread only, unless
// said otherwise.
#pragma once

#include "agent/clr/abi.h"
#include "wire/protocol.h"

struct runtime_session_scope {
    uint64_t keywords; // 0: no session
    bool is_verbose;
};

void runtime_session_want(struct runtime_session_scope scope);
// Moves towards what is wanted, and waits for it until the deadline: WIRE_OK, WIRE_LATER, or
// WIRE_SYSTEM_ERROR with errno if no session could be started.
enum wire_status runtime_session_settle(uint64_t deadline);
// How often a session has been started.
uint32_t runtime_session_starts(void);
// Leaves the session to a runtime that is shutting down. For any thread.
void runtime_session_abandon(void);
// Whether an event is the runtime's: a session also gets EventPipe's own. For any thread.
bool runtime_session_is_provider(clr_id provider);
