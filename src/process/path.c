// Resolves a path inside a target's root. The kernel would follow an absolute link from our own
// root, so the links are followed here, one name at a time. (openat2 can do that, but older kernels
// and container filters lack it.)
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/memory.h"
#include "process/proc.h"
#include "process/target.h"

enum {
    MOST_LINKS = 40
};

struct walk {
    ARRAY(int) folders; // from the root down, so that ".." never asks the file system
    char rest[PATH_MAX];
    unsigned links;
};

static void walk_return_to(struct walk *walk, size_t depth)
{
    while (walk->folders.count > depth) {
        close(walk->folders.items[--walk->folders.count]);
    }
}

static void walk_free(struct walk *walk)
{
    int cause = errno;
    walk_return_to(walk, 0);
    array_free(&walk->folders);
    errno = cause;
}

static bool walk_prepend(struct walk *walk, const char *path)
{
    char joined[PATH_MAX];
    if (snprintf(joined, sizeof joined, "%s/%s", path, walk->rest) >= (int)sizeof joined) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(walk->rest, joined, sizeof joined);
    if (path[0] == '/') {
        walk_return_to(walk, 1);
    }
    return true;
}

// Takes the next name, "." if none is left, and says whether it is the last.
static bool walk_take_name(struct walk *walk, char name[PATH_MAX])
{
    const char *start = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(start, "/");
    snprintf(name, PATH_MAX, "%.*s", length ? (int)length : 1, length ? start : ".");
    const char *rest = start + length + strspn(start + length, "/");
    memmove(walk->rest, rest, strlen(rest) + 1);
    return walk->rest[0] == '\0';
}

static int walk_open(struct walk *walk, int flags)
{
    for (;;) {
        char name[PATH_MAX];
        bool last = walk_take_name(walk, name);
        if (strcmp(name, "..") == 0) {
            walk_return_to(walk, MAXIMUM(walk->folders.count - 1, 1));
            continue;
        }
        int folder = walk->folders.items[walk->folders.count - 1];
        char link[PATH_MAX] = "";
        if (readlinkat(folder, name, link, sizeof link - 1) > 0) {
            errno = ELOOP;
            if (++walk->links > MOST_LINKS || !walk_prepend(walk, link)) {
                return -1;
            }
        } else if (last || strcmp(name, ".") != 0) {
            int how = last ? flags : O_PATH | O_DIRECTORY;
            array_reserve(&walk->folders, walk->folders.count + 1);
            int opened = openat(folder, name, how | O_NOFOLLOW | O_CLOEXEC);
            if (last || opened < 0) {
                return opened;
            }
            array_push(&walk->folders, opened);
        }
    }
}

// Returns the folder from which to follow the path, and cuts off what leads there.
static int open_root(const struct target *target, const char **path)
{
    size_t length = strlen(target->temp_path);
    if (target->proc_hidden && target->temp_folder >= 0 && length > 0 &&
        strncmp(*path, target->temp_path, length) == 0 && strchr("/", (*path)[length])) {
        *path = (*path)[length] ? *path + length : "/";
        return fcntl(target->temp_folder, F_DUPFD_CLOEXEC, 0);
    }
    // A sidecar may have the same files, but its /sys has its own cgroup where the target's would
    // be.
    if (target->is_outside || (target->proc_hidden && strncmp(*path, "/sys/", 5) == 0)) {
        errno = EXDEV;
        return -1;
    }
    return target->proc_hidden ? open("/", O_PATH | O_DIRECTORY | O_CLOEXEC)
                               : proc_open(target->pid, "root", O_PATH | O_DIRECTORY);
}

int target_open_path(const struct target *target, const char *path, int flags)
{
    CLEANUP(walk_free) struct walk walk = {0};
    array_reserve(&walk.folders, 1);
    int root = open_root(target, &path);
    if (root < 0) {
        return -1;
    }
    array_push(&walk.folders, root);
    if (!walk_prepend(&walk, path)) {
        return -1;
    }
    char working_folder[PATH_MAX];
    if (path[0] != '/' && !(proc_read_link(target->pid, "cwd", working_folder) &&
                            walk_prepend(&walk, working_folder))) {
        return -1;
    }
    return walk_open(&walk, flags);
}

int target_open_file(const struct target *target, const char *path)
{
    CLEANUP(cleanup_close) int place = target_open_path(target, path, O_PATH);
    return file_reopen_regular(place);
}
