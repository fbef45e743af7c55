// Gives the runtime the union of the collectors' event masks, and each callback to those that
// asked for it. Adding and removing are for one thread at a time.
#pragma once

#include "agent/clr/callbacks.h"

#define DISPATCH_MEMBER(name, mask, count, ...)                                                    \
    void (*name)(void *context CLR_PARAMETERS_##count(__VA_ARGS__));

// Callbacks come on any of the target's threads. Leave out those that are not wanted.
struct collector {
    uint64_t mask;
    void *context;
    CLR_CALLBACKS(CLR_SKIP, DISPATCH_MEMBER, CLR_SKIP)
};

// Fails if there is no room or the runtime refuses the mask.
bool dispatch_add(const struct collector *collector);
// Callbacks that are under way go on: see evacuation_wait().
void dispatch_remove(const struct collector *collector);
// Gives the runtime the mask again.
bool dispatch_apply_mask(void);
