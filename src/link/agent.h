// Gets the agent into a running process, and out again.
#pragma once

#include "link/attach.h"
#include "link/link.h"

#define AGENT_PLACEHOLDER_NOTICE                                                                   \
    "another profiler's failure or detach had stopped the runtime's notifications; a small "       \
    "inert library, which stays loaded, has restored them"

// With which a runtime loads notification profilers as it starts.
#define AGENT_ENABLE_VARIABLE "CORECLR_ENABLE_NOTIFICATION_PROFILERS"
#define AGENT_LIST_VARIABLE "CORECLR_NOTIFICATION_PROFILERS"

// That list in our environment, or NULL if it is turned off.
const char *agent_inherited_list(void);

struct attach_library agent_library(void);
struct attach_library agent_placeholder_library(void);

// Connects to the agent, loading it first if it is not there.
struct link *agent_connect(const struct target *target, struct error *error);

// Loads one placeholder, for an agent that gets no callbacks from the runtime; ask it again then.
// The runtime has 32 slots and each placeholder keeps one for good, so a link loads only a few.
bool agent_restore_notifications(struct link *link, struct error *error);
// True once for a link that has loaded any: the caller then gives AGENT_PLACEHOLDER_NOTICE.
bool agent_owes_placeholder_notice(struct link *link);

// The last request on a link. Returns the agent's status; a second call only repeats that.
uint32_t agent_request_detach(struct link *link);
// After that, waits until the agent is unmapped, or removes the socket that the agent of a process
// that was killed leaves behind. With false, `notice` says why the agent is still there.
bool agent_await_detach(struct link *link, struct error *notice);
