// Sees a launched command to its end.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "tools/common/verb.h"

#define CHILD_STATUS_HELP "exit with COMMAND's status if it fails (default: true)"

// Waits for the command and says how it ended. At the deadline, a clock_now() time, or once dnprof
// is asked to stop, a command that still runs, or its group, gets SIGTERM, and SIGKILL if that is
// not enough. Returns its status as a shell would, or 0 if dnprof ended it.
int child_finish(pid_t child, uint64_t deadline, bool has_own_group);
// dnprof's exit status, given --child-status, the command's status and its own.
int child_choose_status(struct option_switch is_passed_on, int child_status, int own_status);
