// Splits the event mask between the agent's two profiler slots, so that no callback comes twice,
// and knows what the runtime allows when. The dispatcher calls masks_apply() under its lock.
#pragma once

#include <dnprof/plugin.h>

// `info` is that of the slot whose Initialize is holding the runtime's start-up, or NULL.
void masks_note_starting(void *info);
// Whether flags that can be set only at start-up can be set now.
bool masks_is_starting(void);
// Why the mask cannot be had, as far as that is known without asking the runtime.
enum dnprof_result masks_check(uint64_t mask);
// After a failure the runtime has the mask that it had. The first mask with CLR_MASK_ENTER_LEAVE
// calls hooks_install().
enum dnprof_result masks_apply(uint64_t mask);
// Flags have been set that cannot be taken back.
bool masks_forbid_detach(void);
