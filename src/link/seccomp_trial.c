// In the target's container we have its filter already. Root on the host copies it with ptrace.
#include "link/seccomp_trial.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/memory.h"
#include "link/attach.h"
#include "process/proc.h"

enum {
    MOST_FILTERS = 64,
    CHILD_SECONDS = 5,
    STACK_SIZE = 16 * 1024,
    GET_FILTER = 0x420c, // PTRACE_SECCOMP_GET_FILTER
};

// The agent's calls that a program may never have made, and so a list of its own calls may lack.
static const struct {
    const char *name;
    long number;
} agent_calls[] = {
    {"timer_create", SYS_timer_create},
    {"timer_settime", SYS_timer_settime},
    {"timer_delete", SYS_timer_delete},
    {"clock_getres", SYS_clock_getres},
    {"get_robust_list", SYS_get_robust_list},
    {"getrusage", SYS_getrusage},
    {"uname", SYS_uname},
    {"eventfd2", SYS_eventfd2},
    {"memfd_create", SYS_memfd_create},
    {"pipe2", SYS_pipe2},
    {"accept4", SYS_accept4},
    {"getsockopt", SYS_getsockopt},
    {"setsockopt", SYS_setsockopt},
    {"sendmsg", SYS_sendmsg},
    {"recvmsg", SYS_recvmsg},
    {"writev", SYS_writev},
    {"pwritev", SYS_pwritev},
    {"fallocate", SYS_fallocate},
    {"ftruncate", SYS_ftruncate},
};

// Shared with the children.
struct trial {
    void (*make_calls)(struct trial *trial);
    pid_t thread;
    size_t count; // 0 unless all have been copied
    unsigned short lengths[MOST_FILTERS];
    struct sock_filter programs[MOST_FILTERS][BPF_MAXINSNS];
    _Alignas(16) char stacks[2][STACK_SIZE];
    size_t tried; // with no copies, the child's own filter is
    volatile enum seccomp_verdict verdict;
    const char *volatile last_call;
};

// 0 for none. Before Linux 5.9, any number of them count as one.
static long count_filters(pid_t pid)
{
    CLEANUP(buffer_free) struct buffer status = {0};
    proc_read(pid, "status", &status);
    const char *line = strstr(buffer_text(&status), "\nSeccomp_filters:");
    return line ? strtol(strchr(line, ':') + 1, NULL, 10)
                : strstr(buffer_text(&status), "\nSeccomp:\t2") != NULL;
}

// Filters are only ever added. So those that have as many as their container's first process have
// just the container's.
static bool has_our_filter(pid_t thread, long filters)
{
    CLEANUP(buffer_free) struct buffer ours = {0};
    CLEANUP(buffer_free) struct buffer theirs = {0};
    return count_filters(getpid()) == filters && count_filters(1) == filters &&
           proc_read(getpid(), "cgroup", &ours) && proc_read(thread, "cgroup", &theirs) &&
           strcmp(buffer_text(&ours), buffer_text(&theirs)) == 0;
}

// The child makes only system calls.
static void run_child(void (*work)(struct trial *), struct trial *trial)
{
    pid_t child = fork();
    if (child == 0) {
        work(trial);
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
}

// On x86-64 a stopped poll() would go on by `restart_syscall`, for which the filter may kill. So
// the thread is told to make its own call again.
static void avoid_restart_call(pid_t thread UNUSED)
{
#ifdef __x86_64__
    const long by_restart_call = -516; // ERESTART_RESTARTBLOCK
    const long by_same_call = -514;    // ERESTARTNOHAND
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) == 0 && (long)registers.orig_rax >= 0 &&
        (long)registers.rax == by_restart_call) {
        registers.rax = (unsigned long)by_same_call;
        ptrace(PTRACE_SETREGS, thread, NULL, &registers);
    }
#endif
}

// Only that thread stops. The kernel lets it go if this child dies, which is not stopped with us.
static void copy_filters(struct trial *trial)
{
    setsid();
    sigset_t none;
    sigemptyset(&none);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(CHILD_SECONDS);
    pid_t thread = trial->thread;
    int status;
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) != 0 ||
        waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status)) {
        return;
    }
    avoid_restart_call(thread);
    for (size_t i = 0; i < MOST_FILTERS; i++) {
        long length = syscall(SYS_ptrace, GET_FILTER, thread, i, trial->programs[i]);
        if (length <= 0) {
            trial->count = errno == ENOENT ? i : 0;
            break;
        }
        trial->lengths[i] = (unsigned short)length;
    }
    uintptr_t intercepted = status >> 16 ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_DETACH, thread, NULL, (void *)intercepted);
}

static int end_at_once(void *unused UNUSED)
{
    return 0;
}

// The clone has the flags of both routes, since a filter may go by them.
static void make_snapshot_calls(struct trial *trial)
{
    trial->last_call = "socketpair";
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, (int[2]){0});
    trial->last_call = "kill";
    kill(INT_MAX, SIGKILL); // no process has that id
    for (size_t i = 0; i < COUNT_OF(trial->stacks); i++) {
        trial->last_call = "clone";
        int copy = clone(end_at_once, trial->stacks[i] + STACK_SIZE, i ? CLONE_VM : 0, NULL);
        if (copy > 0) {
            trial->last_call = "wait4";
            waitpid(copy, NULL, __WALL);
        }
    }
}

// Their arguments are no descriptor, process, clock or flags.
static void make_agent_calls(struct trial *trial)
{
    const long bad = INT_MAX;
    for (size_t i = 0; i < COUNT_OF(agent_calls); i++) {
        trial->last_call = agent_calls[i].name;
        syscall(agent_calls[i].number, bad, bad, bad, bad, bad, bad);
    }
}

// The child may have the filter from its start, so any death counts. It leaves no core.
static void try_filter(struct trial *trial)
{
    struct sock_fprog program = {trial->lengths[trial->tried], trial->programs[trial->tried]};
    trial->last_call = "prctl";
    trial->verdict = SECCOMP_KILLS;
    prctl(PR_SET_DUMPABLE, 0);
    if (trial->count && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)) {
        trial->verdict = SECCOMP_UNTRIED;
        return;
    }
    trial->make_calls(trial);
    trial->verdict = SECCOMP_SPARES;
}

// One child for each, as a filter may forbid adding the next.
static enum seccomp_verdict try_each(struct trial *trial)
{
    do {
        trial->verdict = SECCOMP_UNTRIED;
        run_child(try_filter, trial);
    } while (trial->verdict == SECCOMP_SPARES && ++trial->tried < trial->count);
    return trial->verdict;
}

static enum seccomp_verdict try_thread(const struct target *target, const char *name,
                                       void (*make_calls)(struct trial *), const char **last_call)
{
    pid_t thread = proc_find_thread(target_visible_pid(target), name);
    long filters = thread ? count_filters(thread) : 0;
    struct trial *trial = filters ? mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS, -1, 0)
                                  : MAP_FAILED;
    if (trial == MAP_FAILED) {
        return SECCOMP_UNTRIED;
    }
    trial->make_calls = make_calls;
    trial->thread = thread;
    if (geteuid() == 0 && count_filters(getpid()) == 0) {
        run_child(copy_filters, trial);
    }
    enum seccomp_verdict verdict =
        trial->count || has_our_filter(thread, filters) ? try_each(trial) : SECCOMP_UNTRIED;
    *last_call = trial->last_call;
    munmap(trial, sizeof *trial);
    return verdict;
}

enum seccomp_verdict seccomp_trial_of_snapshot(const struct target *target, const char **call)
{
    return try_thread(target, "dnprof-agent", make_snapshot_calls, call);
}

// The runtime's diagnostics thread loads the agent, whose threads inherit its filter.
bool seccomp_trial_of_agent(const struct target *target, struct error *error)
{
    const char *call = NULL;
    if (try_thread(target, ".NET EventPipe", make_agent_calls, &call) != SECCOMP_KILLS) {
        return true;
    }
    error_set(error,
              "the process's seccomp filter kills for `%s`, which the agent needs; allow that "
              "call, as systemd's SystemCallFilter=@system-service does",
              call);
    error->number = ATTACH_IMPOSSIBLE;
    return false;
}
