// Keeps dnprof itself within its memory limits, which are often its target's too. What it writes to
// a tmpfs counts, since that stays in memory. Until own_memory_guard, as in libdnprof, nothing is
// guarded.
#pragma once

#include "process/budget.h"

// Makes dnprof the OOM killer's first choice. That is no help where the kernel kills a whole
// cgroup, or the target has the same score. So from now on an allocation that would use up most of
// the reserve calls `end`, which must not return, and such a write fails with ENOMEM.
void own_memory_guard(void (*end)(const char *reason));
// A new process inherits the score. Turn it off for as long as it takes to start a command.
void own_memory_set_first_to_kill(bool is_on);
// For a fork that goes on as a dnprof: it gets an account of its own, and loses every descriptor
// but the standard three.
void own_memory_begin_fork(void);
// For a small fork that must outlive dnprof, and closes its descriptors.
void own_memory_drop_guard(void);

// In bytes: its private memory, and the files that it has written to a tmpfs.
uint64_t own_memory_held(void);
// How many more it may take.
uint64_t own_memory_spare(void);
// Whether it is under any of that budget's cgroups.
bool own_memory_is_under(const struct budget *other);
// For a loop that collects, several times a second. False, with the reason, once it must end so
// that there is still room to write a result.
bool own_memory_check(struct error *error);
// Whether that check is due at once, as much has been allocated since it last passed. This is
// cheap.
bool own_memory_has_grown(void);
