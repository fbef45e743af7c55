// The target's cgroup: how often it has hit its CPU limit, and how far it is from its memory limit.
#pragma once

#include "record/link.h"

struct throttling {
    uint64_t periods;
    uint64_t throttled;
};

// The descriptor of its cpu.stat, or -1.
int cgroup_open_throttling(struct link *link);
// Totals since the cgroup was made; zeros if they cannot be read.
struct throttling cgroup_read_throttling(int descriptor);

// Bytes that it can still take, counting file pages that can be dropped. UINT64_MAX with no limit.
uint64_t cgroup_memory_headroom(struct link *link);
