// Chooses between a fork and a walk in place, by what each may cost the target. Private to this
// folder.
#pragma once

#include "tools/heap/capture.h"
#include "wire/walker.h"

// In bytes.
struct route_facts {
    uint64_t spare;     // of the target's budget
    uint64_t anonymous; // resident or swapped, and so copied when it is written
    uint64_t resident;  // in all
    uint64_t page_tables;
    uint64_t small_objects; // in all generations
    uint64_t heap;          // with large objects
    bool is_shared;         // dnprof is under one of the same limits
    bool is_limit_hidden;   // so `spare` may be too much
    bool cannot_fork;       // it has been tried, or would use up what the kernel lets all commit
};

struct route {
    struct wire_start_walker walker;
    uint64_t claim;     // the most that it adds under the target's limits
    uint64_t own_claim; // the part of that which is for dnprof
    char notice[512];   // for the user, before it starts; or empty
};

// Fails, with the numbers, if neither is within the options' pause and the budget.
bool route_choose(const struct route_facts *facts, const struct capture_options *options,
                  struct route *route, struct error *error);
