// Reads and parses the files under /proc/PID.
#include "process/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

enum {
    // The maps of a process with a million mappings fit.
    LARGEST_FILE = 256 << 20,
    ENTRY_PATH_SIZE = NAME_MAX + 64,
};

bool proc_parse_stat(const char *text, struct proc_stat *stat)
{
    // The command may itself hold spaces and parentheses.
    const char *opening = strchr(text, '(');
    const char *closing = strrchr(text, ')');
    if (!opening || !closing || closing < opening) {
        return false;
    }
    snprintf(stat->command, sizeof stat->command, "%.*s", (int)(closing - opening - 1),
             opening + 1);
    return sscanf(closing + 1,
                  " %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64
                  " %*s %" SCNu64,
                  &stat->state, &stat->threads, &stat->start_time) == 3;
}

// The number in a column of a line, counted from 0; the last one if the line is shorter.
static long status_number(const char *text, const char *label, unsigned column)
{
    const char *position = strstr(text, label);
    if (!position) {
        return -1;
    }
    position += strlen(label);
    long value = -1;
    for (unsigned index = 0; index <= column && *position == '\t'; index++) {
        char *end;
        value = strtol(position + 1, &end, 10);
        position = end;
    }
    return value;
}

static bool has_second_column(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    const char *end = line ? strpbrk(line + strlen(label), "\t\n") : NULL;
    return end && *end == '\t';
}

bool proc_parse_status(const char *text, struct proc_status *status)
{
    long thread_group = status_number(text, "\nTgid:", 0);
    long inner_pid = status_number(text, "\nNSpid:", UINT_MAX);
    long parent = status_number(text, "\nPPid:", 0);
    long uid = status_number(text, "\nUid:", 1);
    long gid = status_number(text, "\nGid:", 1);
    *status = (struct proc_status){
        .thread_group = (pid_t)thread_group,
        .inner_pid = (pid_t)(inner_pid > 0 ? inner_pid : thread_group),
        .is_nested = has_second_column(text, "\nNSpid:\t"),
        .parent = (pid_t)parent,
        .uid = (uid_t)uid,
        .gid = (gid_t)gid,
    };
    return thread_group > 0 && uid >= 0 && gid >= 0;
}

static const char *entry_path(pid_t pid, const char *entry, char path[ENTRY_PATH_SIZE])
{
    snprintf(path, ENTRY_PATH_SIZE, "/proc/%d/%s", pid, entry);
    return path;
}

int proc_open(pid_t pid, const char *entry, int flags)
{
    char path[ENTRY_PATH_SIZE];
    return open(entry_path(pid, entry, path), flags | O_CLOEXEC);
}

bool proc_read(pid_t pid, const char *entry, struct buffer *out)
{
    char path[ENTRY_PATH_SIZE];
    return file_read_path(entry_path(pid, entry, path), LARGEST_FILE, out);
}

bool proc_read_link(pid_t pid, const char *entry, char path[PATH_MAX])
{
    char link[ENTRY_PATH_SIZE];
    ssize_t length = readlink(entry_path(pid, entry, link), path, PATH_MAX - 1);
    path[MAXIMUM(length, 0)] = '\0';
    return length > 0;
}

bool proc_read_stat(pid_t pid, struct proc_stat *stat)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    return proc_read(pid, "stat", &text) && proc_parse_stat(buffer_text(&text), stat);
}

bool proc_read_status(pid_t pid, struct proc_status *status)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    return proc_read(pid, "status", &text) && proc_parse_status(buffer_text(&text), status);
}

bool proc_any_entry(pid_t pid, const char *folder,
                    bool (*matches)(pid_t pid, const char *entry, const void *context),
                    const void *context)
{
    char path[ENTRY_PATH_SIZE];
    CLEANUP(cleanup_close_folder) DIR *entries = opendir(entry_path(pid, folder, path));
    if (!entries) {
        return false;
    }
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(entries));) {
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        found = entry->d_name[0] != '.' && matches(pid, path, context);
    }
    return found;
}

struct thread_search {
    const char *name;
    pid_t *found;
};

static bool has_name(pid_t pid, const char *entry, const void *context)
{
    const struct thread_search *search = context;
    char path[NAME_MAX];
    CLEANUP(buffer_free) struct buffer name = {0};
    snprintf(path, sizeof path, "%s/comm", entry);
    if (!proc_read(pid, path, &name) || name.size == 0) {
        return false;
    }
    buffer_truncate(&name, name.size - 1); // the line feed
    *search->found = (pid_t)strtol(entry + strlen("task/"), NULL, 10);
    return strcmp(buffer_text(&name), search->name) == 0;
}

pid_t proc_find_thread(pid_t pid, const char *name)
{
    pid_t thread = 0;
    struct thread_search search = {name, &thread};
    return proc_any_entry(pid, "task", has_name, &search) ? thread : 0;
}

bool proc_is_running(pid_t pid, uint64_t start_time)
{
    struct proc_stat stat;
    return proc_read_stat(pid, &stat) && stat.state != 'Z' && stat.state != 'X' &&
           stat.start_time == start_time;
}

// A frozen process looks asleep in its own files; only its cgroup tells.
static const struct freezer {
    const char *line; // what precedes the group in /proc/PID/cgroup
    const char *mount;
    const char *file;
    const char *frozen;
} freezers[] = {
    {"\n0::", "/sys/fs/cgroup", "cgroup.events", "frozen 1"},
    {":freezer:", "/sys/fs/cgroup/freezer", "freezer.state", "FROZEN"},
};

bool proc_is_frozen(pid_t pid)
{
    CLEANUP(buffer_free) struct buffer groups = {0};
    buffer_append_text(&groups, "\n");
    proc_read(pid, "cgroup", &groups);
    for (size_t index = 0; index < COUNT_OF(freezers); index++) {
        const struct freezer *freezer = &freezers[index];
        const char *group = strstr(buffer_text(&groups), freezer->line);
        if (!group) {
            continue;
        }
        group += strlen(freezer->line);
        CLEANUP(buffer_free) struct buffer path = {0};
        CLEANUP(buffer_free) struct buffer state = {0};
        buffer_append_format(&path, "%s%.*s/%s", freezer->mount, (int)strcspn(group, "\n"), group,
                             freezer->file);
        CLEANUP(cleanup_close) int file = file_open_regular(path.data);
        if (file_read_all(file, 4096, &state) && strstr(buffer_text(&state), freezer->frozen)) {
            return true;
        }
    }
    return false;
}

bool proc_is_younger(uint64_t start_time, uint64_t age_ns)
{
    uint64_t started = start_time * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return clock_read(CLOCK_BOOTTIME) - started < age_ns;
}

const char *proc_variable(const struct buffer *environment, const char *name)
{
    size_t length = strlen(name);
    for (size_t offset = 0; offset < environment->size;) {
        const char *entry = environment->data + offset;
        if (strncmp(entry, name, length) == 0 && entry[length] == '=') {
            return entry + length + 1;
        }
        offset += strlen(entry) + 1;
    }
    return NULL;
}

uint64_t proc_parse_size(const char *text, const char *label, uint64_t otherwise)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) * 1024 : otherwise;
}
