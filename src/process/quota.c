// Compares what is in use with the process's rlimits and with its cgroups' limits on pids.
#include "process/quota.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "process/cgroup.h"
#include "process/proc.h"

// The agent and a session take up to a third of these, and the assemblies that the runtime loads
// for a session's EventSources another. The rest is the target's.
enum {
    DESCRIPTORS_NEEDED = 32,
    THREADS_NEEDED = 8,
};

struct usage {
    uint64_t used;
    uint64_t limit;
};

static uint64_t spare_of(struct usage usage)
{
    return usage.limit - MINIMUM(usage.used, usage.limit);
}

static uint64_t read_number(pid_t pid, const char *entry, const char *label, uint64_t otherwise)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *line = proc_read(pid, entry, &text) ? strstr(buffer_text(&text), label) : NULL;
    char *end = NULL;
    uint64_t number = line ? strtoull(line + strlen(label), &end, 10) : 0;
    return line && end != line + strlen(label) ? number : otherwise;
}

// The call needs a privilege for another user's process, and gVisor lacks the file.
static uint64_t read_limit(pid_t pid, int resource, const char *label)
{
    struct rlimit limit;
    return prlimit(pid, resource, NULL, &limit) == 0
               ? limit.rlim_cur
               : read_number(pid, "limits", label, UINT64_MAX);
}

// One with a number past the limit, from before that was lowered, takes no place under it.
static bool count_descriptor(pid_t pid UNUSED, const char *entry, const void *context)
{
    struct usage *usage = *(struct usage *const *)context;
    usage->used += strtoull(entry + strlen("fd/"), NULL, 10) < usage->limit;
    return false;
}

static bool check_descriptors(pid_t pid, struct error *error)
{
    struct usage usage = {.limit = read_limit(pid, RLIMIT_NOFILE, "Max open files")};
    struct usage table = {read_number(pid, "status", "\nFDSize:", UINT64_MAX), usage.limit};
    if (spare_of(table) < DESCRIPTORS_NEEDED) {
        proc_any_entry(pid, "fd", count_descriptor, &(struct usage *){&usage});
    }
    return spare_of(usage) >= DESCRIPTORS_NEEDED ||
           error_set(error,
                     "it is using %" PRIu64 " of its %" PRIu64
                     " file descriptors, and dnprof needs "
                     "%d to be free; raise its limit with `prlimit --pid %d --nofile=%" PRIu64 ":`",
                     usage.used, usage.limit, DESCRIPTORS_NEEDED, pid, usage.limit + 1024);
}

static uint64_t read_group_number(const struct cgroup *group, const char *name, uint64_t otherwise)
{
    CLEANUP(cleanup_close) int file = cgroup_open(group, name);
    struct cgroup_text text;
    cgroup_read(file, &text);
    return cgroup_number(&text, "", otherwise);
}

static void keep_tightest(void *context, const struct cgroup *group)
{
    struct usage *tightest = context;
    struct usage usage = {read_group_number(group, "pids.current", 0),
                          read_group_number(group, "pids.max", UINT64_MAX)};
    *tightest = spare_of(usage) < spare_of(*tightest) ? usage : *tightest;
}

static bool check_pids(const struct target *target, struct error *error)
{
    CLEANUP(process_close) struct process process = process_through_proc(target);
    struct usage usage = {0, UINT64_MAX};
    cgroup_visit(&process, "pids", keep_tightest, &usage);
    return spare_of(usage) >= THREADS_NEEDED ||
           error_set(error,
                     "its cgroup is using %" PRIu64 " of its %" PRIu64 " pids, which threads count "
                     "against, and dnprof needs %d to be free; raise pids.max (Docker's "
                     "--pids-limit, systemd's TasksMax)",
                     usage.used, usage.limit, THREADS_NEEDED);
}

static uint64_t count_threads_of(uid_t uid)
{
    uint64_t count = 0;
    CLEANUP(cleanup_close_folder) DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && read_number(pid, "status", "\nUid:", UINT64_MAX) == uid) {
            count += read_number(pid, "status", "\nThreads:", 0);
        }
    }
    return count;
}

// Root is exempt. The machine's total, which a container sees too, mostly spares the count.
static bool check_user_threads(const struct target *target, struct error *error)
{
    struct usage usage = {read_number(getpid(), "../loadavg", "/", UINT64_MAX),
                          read_limit(target->pid, RLIMIT_NPROC, "Max processes")};
    if (target->uid == 0 || spare_of(usage) >= THREADS_NEEDED) {
        return true;
    }
    usage.used = count_threads_of(target->uid);
    return spare_of(usage) >= THREADS_NEEDED ||
           error_set(error,
                     "its user has %" PRIu64 " threads, its limit on them is %" PRIu64
                     ", and dnprof "
                     "needs %d to be free; raise it with `prlimit --pid %d --nproc=%" PRIu64 ":`",
                     usage.used, usage.limit, THREADS_NEEDED, target->pid, usage.used + 1024);
}

bool quota_check(const struct target *target, struct error *error)
{
    return target->is_outside || (check_descriptors(target->pid, error) &&
                                  check_pids(target, error) && check_user_threads(target, error));
}

bool quota_check_mappings(struct process *process, uint64_t taken, struct error *error)
{
    struct usage usage = {process_list_mappings(process)->list.count,
                          read_number(getpid(), "../sys/vm/max_map_count", "", UINT64_MAX)};
    return spare_of(usage) >= 2 * taken ||
           error_set(error,
                     "it is using %" PRIu64 " of its %" PRIu64
                     " mappings, and dnprof needs %" PRIu64
                     " to be free; raise the limit with `sysctl vm.max_map_count=%" PRIu64 "`",
                     usage.used, usage.limit, 2 * taken, 2 * usage.limit);
}
