// The target of a verb that reads EventPipe, named as for dotnet-trace and dotnet-counters: a pid,
// a name, a diagnostic port, or a command to launch.
#pragma once

#include "base/clock.h"
#include "link/eventpipe.h"
#include "tools/common/target_choice.h"

// dotnet/runtime#119014: enabling metrics can deadlock a process that is starting.
#define PORT_CHOICE_AGE_FOR_METRICS (2 * SECOND)

struct port_choice {
    struct target_choice target;
    const char *diagnostic_port;
    struct option_switch resume_runtime;
    bool show_child_io;
    bool stdout_is_taken;  // set by the verb: a command's output must keep off it
    bool has_users_names;  // set by the verb: the providers' case may need correcting
    uint64_t least_age_ns; // set by the verb: a running process that is younger is waited for
    char *const *command;
};

// For a `struct port_choice`. They include -p and -n, so do not add target_choice_rows.
extern const struct option_row port_choice_rows[];
// The same for a verb that takes only a running process.
extern const struct option_row port_choice_running_rows[];

// Takes in the operands. A failure is one of usage.
bool port_choice_settle(struct port_choice *choice, const struct operands *operands,
                        struct error *error);
// For such a verb: the process that is named, or that listens at the port.
bool port_choice_find_pid(const struct port_choice *choice, pid_t *pid, struct error *error);
// Finds, awaits or launches the runtime, starts the session, and lets the runtime start. Call
// interrupt_install first, and port_choice_finish whatever the result. `port` starts as
// PORT_CLOSED, and `session` zeroed.
bool port_choice_start(const struct port_choice *choice, const struct eventpipe_request *request,
                       struct port *port, struct eventpipe *session, struct error *error);
// Closes both. Ends a launched command if the caller stopped the session, and waits for it if the
// runtime ended that. After a fault or a safeguard the command runs on until `planned_end`, which
// is 0 if the start failed. Returns its status as child_finish does, or 0.
int port_choice_finish(struct port *port, struct eventpipe *session, uint64_t planned_end);
