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
// For the `clone` that starts a process, and the calls around it. The agent must be loaded. With
// SECCOMP_KILLS it names the call.
enum seccomp_verdict seccomp_trial_of_snapshot(const struct target *target, const char **call);
