// Tells whether a target's seccomp filter kills for a system call of the agent's, by making that
// call under the same filter in a child of ours.
#pragma once

#include "process/target.h"

enum seccomp_verdict {
    SECCOMP_UNTRIED, // it has no filter, or one that we neither share nor may read
    SECCOMP_SPARES,  // the call may still fail
    SECCOMP_KILLS,
};

// Before the agent is loaded. False only if the filter is known to kill.
bool seccomp_trial_of_agent(const struct target *target, struct error *error);
// For a `clone` that starts a process, on the agent's thread, so the agent must be loaded.
enum seccomp_verdict seccomp_trial_of_clone(const struct target *target);
