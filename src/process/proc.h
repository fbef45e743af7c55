// What /proc says about any process.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

struct proc_stat {
    char command[64];
    char state;
    uint64_t threads;
    uint64_t start_time; // clock ticks since boot
};

struct proc_status {
    pid_t thread_group;
    pid_t inner_pid;
    bool is_nested; // in a PID namespace below ours
    pid_t parent;
    uid_t uid; // effective
    gid_t gid;
};

bool proc_parse_stat(const char *text, struct proc_stat *stat);
bool proc_parse_status(const char *text, struct proc_status *status);
// The bytes on a line such as "RssAnon: 12 kB", or `otherwise` if no line has the label.
uint64_t proc_parse_size(const char *text, const char *label, uint64_t otherwise);

// `entry` names a file under /proc/PID. These leave the cause of a failure in errno.
int proc_open(pid_t pid, const char *entry, int flags);
bool proc_read(pid_t pid, const char *entry, struct buffer *out);
bool proc_read_link(pid_t pid, const char *entry, char path[PATH_MAX]);
bool proc_read_stat(pid_t pid, struct proc_stat *stat);
bool proc_read_status(pid_t pid, struct proc_status *status);
// Whether `matches` accepts any entry of a folder such as "task" or "fd"; it gets "task/7".
bool proc_any_entry(pid_t pid, const char *folder,
                    bool (*matches)(pid_t pid, const char *entry, const void *context),
                    const void *context);
// A thread whose name in /proc is that, or 0.
pid_t proc_find_thread(pid_t pid, const char *name);

// Neither ended nor a zombie, and its pid not yet another's.
bool proc_is_running(pid_t pid, uint64_t start_time);
bool proc_is_frozen(pid_t pid);
// Whether a process with this start time began less than `age_ns` ago.
bool proc_is_younger(uint64_t start_time, uint64_t age_ns);

// A variable's value in NUL-separated NAME=VALUE texts, or NULL.
const char *proc_variable(const struct buffer *environment, const char *name);
