// Counts the runtime's suspensions and module unloads, so that a client can tell whether anything
// has moved or gone while it was reading.
#pragma once

#include <stdbool.h>

#include "agent/host/reply.h"

bool activity_setup(void);
// Agent thread only.
enum wire_status activity_report(struct reply *reply);
