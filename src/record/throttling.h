// How often the target's cgroup has hit its CPU limit.
#pragma once

#include "record/link.h"

struct throttling {
    uint64_t periods;
    uint64_t throttled;
};

// The descriptor of the cgroup's cpu.stat, or -1.
int throttling_open(struct link *link);
// Totals since the cgroup was made; zeros if they cannot be read.
struct throttling throttling_read(int descriptor);
