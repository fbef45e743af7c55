// Waits for a launched command, or ends it.
#include "tools/common/child.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "process/sdk.h"

#define POLL_TIME (5 * MILLISECOND)
// Time for a command that is ending anyway, as after a Ctrl-C that it too received.
#define OWN_TIME (200 * MILLISECOND)
// What the .NET generic host allows its services by default.
#define SHUTDOWN_TIME (30 * SECOND)

static bool reap_within(pid_t child, uint64_t time, int *status)
{
    uint64_t deadline = clock_now() + time;
    while (waitpid(child, status, WNOHANG) == 0) {
        if (clock_now() >= deadline) {
            return false;
        }
        clock_sleep(POLL_TIME);
    }
    return true;
}

static int report(int status)
{
    if (WIFSIGNALED(status)) {
        console_say("the command was ended by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
        return 128 + WTERMSIG(status);
    }
    console_say("the command exited with status %d", WEXITSTATUS(status));
    return WEXITSTATUS(status);
}

int child_finish(pid_t child, uint64_t deadline, bool has_own_group)
{
    int status = 0;
    bool has_ended;
    bool is_due;
    do {
        has_ended = reap_within(child, OWN_TIME, &status);
        is_due = clock_now() >= deadline || interrupt_requested();
    } while (!has_ended && !is_due);
    if (has_ended) {
        if (is_due && has_own_group) {
            kill(-child, SIGTERM); // what it has left running
        }
        return report(status);
    }
    console_say("the recording is over, so the command (pid %d) gets SIGTERM", child);
    sdk_end_watching(child);
    kill(has_own_group ? -child : child, SIGTERM);
    if (!reap_within(child, SHUTDOWN_TIME, &status)) {
        kill(has_own_group ? -child : child, SIGKILL);
        waitpid(child, &status, 0);
    }
    report(status);
    return 0;
}

// A Ctrl-C that ends the recording reaches the command too, and is no failure of the command's.
int child_choose_status(struct option_switch is_passed_on, int child_status, int own_status)
{
    bool counts = is_passed_on.given ? is_passed_on.on : !interrupt_requested();
    return counts && child_status != 0 ? child_status : own_status;
}
