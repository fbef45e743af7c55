// Whether a process has descriptors, threads and mappings to spare for us. One that runs out fails
// to load an assembly or to grow its thread pool, and may not recover.
#pragma once

#include "process/process.h"

// False, with the cause and the fix, if it has too few. What cannot be seen counts as enough.
bool quota_check(const struct target *target, struct error *error);
// The same for mappings, of which the process must keep as many as we may take.
bool quota_check_mappings(struct process *process, uint64_t taken, struct error *error);
