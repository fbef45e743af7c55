// Decides whether the agent may be unloaded, and asks the runtime to do it. Agent thread only, and
// only while no client is collecting.
#pragma once

#include <stdbool.h>

#include "wire/protocol.h"

// WIRE_OK once the runtime has agreed; WIRE_LATER to be called again; otherwise why the agent
// stays. Only WIRE_LATER costs anything to ask again.
enum wire_status departure_try(void);
// Before the agent thread starts: the agent is always on.
void departure_forbid(void);
bool departure_is_forbidden(void);
// That, or it has plug-ins, the main slot, flags that cannot be taken back, or a loader that
// would keep it mapped.
bool departure_is_ruled_out(void);
// Forgets a reason to stay, which a client may have mended.
void departure_reconsider(void);
// From here on the runtime must not be called.
bool departure_has_begun(void);
