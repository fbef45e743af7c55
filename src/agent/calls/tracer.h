// The agent's side of `dnprof calls`, for one client at a time. Agent thread only, unless stated.
#pragma once

#include "agent/host/reply.h"
#include "wire/message.h"

// Answers the requests of wire/calls.h.
enum wire_status tracer_answer(unsigned client, const struct wire_message *request,
                               struct reply *reply);
// Ends the client's tracing, and reverts what was rewritten. False: call it again later.
bool tracer_release(unsigned client, uint64_t deadline);
// For the thread that shuts the runtime down.
void tracer_announce_exit(void);
