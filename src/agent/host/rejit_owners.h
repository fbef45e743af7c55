// Keeps a method to one collector that rewrites it. Claim it before asking the runtime for a ReJIT.
// For any thread.
#pragma once

#include "agent/host/dispatch.h"

// DNPROF_BUSY if another owns it. A module's claims end when it is unloaded.
enum dnprof_result rejit_claim(const struct collector *owner, clr_id module, uint32_t method);
// After a revert.
void rejit_release(const struct collector *owner, clr_id module, uint32_t method);
void rejit_release_all(const struct collector *owner);
// NULL if it has none.
const struct collector *rejit_owner(clr_id module, uint32_t method);
bool rejit_has_owners(void);
