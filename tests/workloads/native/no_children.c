// Runs a command under a seccomp filter that kills for a clone of a process. HOW is any of:
//   thread     it kills only the calling thread       trap   it sends SIGSYS instead
//   spare      it allows the call after all           clone3 it allows that call, as systemd's do
//   container  it refuses get_mempolicy, as Docker's does
//   timers     it kills for timer_create and alarm too
//   restarts   it kills for restart_syscall too       locks  it kills for munlock too
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_alarm
#define SYS_alarm SYS_setitimer
#endif

int main(int count, char **arguments)
{
    if (count < 3) {
        fputs("usage: no_children HOW COMMAND [ARGUMENT...]\n", stderr);
        return 2;
    }
    const char *how = arguments[1];
    unsigned action = strstr(how, "thread")  ? SECCOMP_RET_KILL_THREAD
                      : strstr(how, "trap")  ? SECCOMP_RET_TRAP
                      : strstr(how, "spare") ? SECCOMP_RET_ALLOW
                                             : SECCOMP_RET_KILL_PROCESS;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 strstr(how, "clone3") ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_get_mempolicy, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 strstr(how, "container") ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_alarm, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_timer_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 strstr(how, "timers") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_munlock, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 strstr(how, "locks") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 strstr(how, "restarts") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(steps) / sizeof(steps[0]), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
        execvp(arguments[2], arguments + 2);
    }
    perror("no_children");
    return 1;
}
