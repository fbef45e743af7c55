// Starts a command with the agent loaded from the start-up of its runtimes.
#pragma once

#include "base/map.h"
#include "link/link.h"

#define LAUNCH_LATE_MESSAGE "it ran and ended while dnprof was stopped or too slow"

// The door by which a command's further .NET processes come. Each waits there before its start for
// as long as dnprof is at work, and runs without the agent once the door is closed.
struct launch_children {
    int listener;             // readable when one waits
    int library_lock;         // on the agent's file, which they all load
    char *library;            // its path
    struct map accepted;      // by pid
    unsigned missed_at_first; // came and went, as LAUNCH_LATE_MESSAGE says, before the first
    bool has_left_out_sdk;    // the processes that prepare for `dotnet run`
};
#define LAUNCH_CHILDREN_CLOSED ((struct launch_children){.listener = -1, .library_lock = -1})

struct launch_options {
    char *const *command; // ends in NULL
    bool output_to_stderr;
    bool (*keep_waiting)(void *context); // for its runtime to start
    void *context;
    struct launch_children *children; // to be opened; NULL if only the first process is wanted
};

// Returns the link to the first .NET process that the command starts, other than those that prepare
// for `dotnet run`. It waits for WIRE_RESUME. Fills `target` for it. After a failure there is no
// child left to wait for.
struct link *launch_command(const struct launch_options *options, struct target *target,
                            pid_t *child, struct error *error);

bool launch_has_waiting_child(const struct launch_children *children);
// The same as launch_command, for the next process that waits. With NULL, the message is empty if
// that process was not wanted.
struct link *launch_accept_child(struct launch_children *children, struct target *target,
                                 struct error *error);
// Leaves it as LAUNCH_CHILDREN_CLOSED. Fits CLEANUP().
void launch_children_close(struct launch_children *children);
// For a start that has failed. It spares a runtime that has gone on without us, and so may be in
// the middle of the program's work.
bool launch_kill_if_held(struct link *link);
