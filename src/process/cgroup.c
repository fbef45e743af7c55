// Joins /proc/PID/cgroup to the mounts in mountinfo. The kernel gives the paths in both relative to
// the cgroup namespace of their reader, which is always dnprof.
#include "process/cgroup.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum {
    LARGEST_TEXT = 16 << 20,
    FIELDS_BEFORE_ROOT = 3,
};

struct search {
    const char *controller;
    cgroup_visitor *visit;
    void *context;
    char *path; // of the process's group, in its hierarchy
    bool is_unified;
    struct map visited; // a set of devices and inodes
};

static int open_own_file(struct process *process UNUSED, const char *path)
{
    return file_open_regular(path);
}

int cgroup_open(const struct cgroup *group, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", group->path, name);
    return length < PATH_MAX ? process_open_file(group->view, path) : -1;
}

static bool list_has(char *list, const char *wanted)
{
    for (char *item; (item = strsep(&list, ","));) {
        if (strcmp(item, wanted) == 0) {
            return true;
        }
    }
    return false;
}

// Lines read "4:cpu,cpuacct:/path". A controller that no v1 hierarchy has is the unified one's.
static void find_group(struct search *search, char *lines)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        bool is_unified = line && !controllers[0];
        if (line && (is_unified ? !search->path : list_has(controllers, search->controller))) {
            search->path = line;
            search->is_unified = is_unified;
        }
    }
}

// mountinfo writes a space as \040.
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

// The rest of the group's path, below the root of a mount; NULL if the mount does not hold it.
static const char *path_below(const char *path, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0 || (path[length] && path[length] != '/')) {
        return NULL;
    }
    const char *rest = strcmp(path + length, "/") == 0 ? "" : path + length;
    return strncmp(rest, "/..", 3) == 0 && (!rest[3] || rest[3] == '/') ? NULL : rest;
}

// A container can have its own group mounted as the root of a path that names more, so in the
// process's view missing folders are passed over. In ours they show that the mount is not its own.
static void visit_upwards(struct search *search, struct process *view, bool is_ours,
                          const char *mount, const char *rest)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    buffer_append_format(&path, "%s%s", mount, rest);
    for (;;) {
        struct cgroup group = {view, path.data, search->is_unified};
        CLEANUP(cleanup_close) int members = cgroup_open(&group, "cgroup.procs");
        struct stat file;
        if (members < 0 && is_ours) {
            return;
        }
        uint64_t *seen = members >= 0 && fstat(members, &file) == 0
                             ? map_insert(&search->visited, file.st_ino ^ file.st_dev << 40)
                             : NULL;
        if (!seen || (*seen)++ == 0) {
            search->visit(search->context, &group);
        }
        char *last = strrchr(path.data + strlen(mount), '/');
        if (!last) {
            return;
        }
        *last = '\0';
    }
}

// Lines read "ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE OPTIONS".
static void visit_mount(struct search *search, struct process *view, bool is_ours, char *line)
{
    char *tail = strstr(line, " - cgroup");
    if (!tail) {
        return;
    }
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    for (int i = 0; i < FIELDS_BEFORE_ROOT; i++) {
        strsep(&line, " ");
    }
    char *root = strsep(&line, " ");
    char *mount = strsep(&line, " ");
    bool is_wanted = search->is_unified
                         ? strcmp(type, "cgroup2") == 0
                         : strcmp(type, "cgroup") == 0 && list_has(tail, search->controller);
    const char *rest = mount && is_wanted ? path_below(search->path, unescape(root)) : NULL;
    if (rest) {
        visit_upwards(search, view, is_ours, unescape(mount), rest);
    }
}

static void visit_view(struct search *search, struct process *view, bool is_ours)
{
    CLEANUP(buffer_free) struct buffer mounts = {0};
    if (!process_read_file(view, "/proc/self/mountinfo", LARGEST_TEXT, &mounts) && !is_ours) {
        buffer_append_format(&mounts,
                             "- - - / /sys/fs/cgroup rw - cgroup2 - rw\n"
                             "- - - / /sys/fs/cgroup/%s rw - cgroup - %s",
                             search->controller, search->controller);
    }
    for (char *lines = mounts.data, *line; (line = strsep(&lines, "\n"));) {
        visit_mount(search, view, is_ours, line);
    }
}

static void search_free(struct search *search)
{
    map_free(&search->visited);
}

bool cgroup_visit(struct process *process, const char *controller, cgroup_visitor *visit,
                  void *context)
{
    static const struct process_backend own_files = {.open_file = open_own_file};
    CLEANUP(process_close) struct process ourselves = process_make(&own_files, NULL, NULL);
    struct process *view = process ? process : &ourselves;
    CLEANUP(search_free) struct search search = {controller, visit, context, .path = NULL};
    CLEANUP(buffer_free) struct buffer groups = {0};
    process_read_file(view, "/proc/self/cgroup", LARGEST_TEXT, &groups);
    CLEANUP(buffer_free) struct buffer ours = {0};
    process_read_file(&ourselves, "/proc/self/cgroup", LARGEST_TEXT, &ours);
    bool is_ours = strcmp(buffer_text(&groups), buffer_text(&ours)) == 0;
    find_group(&search, groups.data);
    if (search.path) {
        visit_view(&search, view, false);
    }
    if (search.path && process) {
        visit_view(&search, &ourselves, true);
    }
    return is_ours || search.visited.count > 0;
}

void cgroup_read(int descriptor, struct cgroup_text *text)
{
    ssize_t size = descriptor < 0 ? 0 : pread(descriptor, text->bytes, sizeof text->bytes - 1, 0);
    text->bytes[MAXIMUM(size, 0)] = '\0';
}

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end ? end + 1 : NULL;
}

uint64_t cgroup_number(const struct cgroup_text *text, const char *label, uint64_t otherwise)
{
    size_t length = strlen(label);
    for (const char *line = text->bytes; line; line = next_line(line)) {
        if (strncmp(line, label, length) == 0) {
            const char *number = line + length + strspn(line + length, " ");
            return isdigit((unsigned char)*number) ? strtoull(number, NULL, 10) : otherwise;
        }
    }
    return otherwise;
}
