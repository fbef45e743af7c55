// What each client wants of the runtime's events, and the session and callbacks that this takes.
// Agent thread only.
#pragma once

#include <stdbool.h>

#include "agent/host/reply.h"

bool runtime_events_setup(void);
// `subjects` has a bit for each wire_subject. Ask again after WIRE_LATER.
enum wire_status runtime_events_prepare(unsigned client, uint32_t subjects, struct reply *reply);
// Once for each client.
enum wire_status runtime_events_start(unsigned client, struct reply *reply);
void runtime_events_stop(unsigned client);
void runtime_events_report(unsigned client, struct reply *reply);
// Frees all that the client had. False while that is not yet safe: call it again.
bool runtime_events_release(unsigned client, uint64_t deadline);
