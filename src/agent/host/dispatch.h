// Gives the runtime the union of the collectors' event masks, and each callback to those that
// asked for it. For any thread, but not for signal handlers.
#pragma once

#include <dnprof/plugin.h>

#include "agent/clr/callbacks.h"
#include "agent/clr/com.h"

#define DISPATCH_MEMBER(name, mask, count, ...)                                                    \
    void (*name)(void *context CLR_PARAMETERS_##count(__VA_ARGS__));

// Callbacks come on any of the target's threads. Leave out those that are not wanted. Any veto of
// inlining or of cached code wins. The parameters of a ReJIT go to the method's owner alone, if it
// has one (rejit_owners.h).
struct collector {
    uint64_t mask; // at first
    void *context;
    CLR_CALLBACKS(CLR_SKIP, DISPATCH_MEMBER, DISPATCH_MEMBER, CLR_SKIP)
};

// The methods of the profiler in the notification slot.
extern const com_method dispatch_methods[CLR_CALLBACK_SLOT_COUNT];

// Fails if there is no room or the mask is refused.
bool dispatch_add(const struct collector *collector);
// Adds the collector if it is not there. A failure changes nothing.
enum dnprof_result dispatch_set_mask(const struct collector *collector, uint64_t mask);
// Callbacks that are under way go on: see evacuation_wait().
void dispatch_remove(const struct collector *collector);
// Gives the runtime the mask again.
bool dispatch_apply_mask(void);
// From object_references: this collector wants no more in this GC.
void dispatch_leave_heap_walk(const struct collector *collector);
