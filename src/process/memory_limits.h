// The limits on a process's memory: its cgroup's, those of the cgroups above it, and the machine.
#pragma once

#include "process/process.h"

// In bytes.
struct memory_figures {
    uint64_t limit; // 0 if there is none
    uint64_t usage;
    uint64_t file_cache; // the part of the usage that can be dropped
};

struct memory_limit {
    const struct memory_files *files; // NULL for the machine
    int usage;                        // the same file for all who are under this limit
    int details;
    int settings[2];
    char *details_path; // as the process sees it; NULL if only dnprof does
};

// A zeroed one has none.
struct memory_limits {
    ARRAY(struct memory_limit) list;
    bool has_cgroup; // with or without a limit
    bool is_hidden;  // it may have limits that are not in the list
};

// `process` is NULL for dnprof itself.
void memory_limits_open(struct memory_limits *limits, struct process *process);
// Fits CLEANUP().
void memory_limits_close(struct memory_limits *limits);
// The bytes that can still be taken, counting what can be dropped. It does not allocate.
uint64_t memory_limit_room(const struct memory_limit *limit);
// Of the cgroup that is nearest to its limit, or else of the process's own. False if no memory
// controller can be seen.
bool memory_limits_read_cgroup(struct process *process, struct memory_figures *figures);
