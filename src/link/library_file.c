// Puts a library file where a target can load it, and takes it away again.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/memory.h"
#include "base/unicode.h"
#include "link/attach.h"
#include "process/proc.h"

enum {
    LEFTOVER_AGE_SECONDS = 60
};

// The library that was written last, until it is removed.
static int locked_file = -1;
// Root's supplementary groups, while it acts as another user.
static gid_t own_groups[1024];
static int own_group_count;
// Root's group, while it has changed its effective ids; otherwise -1.
static gid_t own_gid = (gid_t)-1;

// Root works on files as the target's user. The target chooses its TMPDIR, so it must gain no file
// in a folder that it could not write itself; and the file is its own from the first moment.
// The raw calls change the calling thread alone.
static bool act_as(uid_t uid, gid_t gid)
{
    if (geteuid() != 0) {
        return true;
    }
    own_group_count = uid == 0 ? 0 : getgroups(COUNT_OF(own_groups), own_groups);
    if (own_group_count > 0) {
        syscall(SYS_setgroups, 0, NULL);
    }
    if (setfsuid((uid_t)-1) == -1 && errno == ENOSYS) { // as in gVisor
        own_gid = getegid();
        return syscall(SYS_setresgid, -1, gid, -1) == 0 && syscall(SYS_setresuid, -1, uid, -1) == 0;
    }
    setfsgid(gid);
    setfsuid(uid);
    errno = EPERM;
    return (uid_t)setfsuid((uid_t)-1) == uid; // the call reports no failure, only the old value
}

static void act_as_ourselves(void)
{
    int cause = errno;
    if (own_gid != (gid_t)-1) {
        syscall(SYS_setresuid, -1, 0, -1);
        syscall(SYS_setresgid, -1, own_gid, -1);
        own_gid = (gid_t)-1;
    } else if (geteuid() == 0) {
        setfsuid(0);
        setfsgid(getegid());
    }
    if (geteuid() == 0 && own_group_count > 0) {
        syscall(SYS_setgroups, own_group_count, own_groups);
    }
    errno = cause;
}

static void remove_as_target(const struct target *target, int folder, const char *name)
{
    if (act_as(target->uid, target->gid)) {
        unlinkat(folder, name, 0);
    }
    act_as_ourselves();
}

void attach_remove_socket(const struct target *target, const char *name)
{
    remove_as_target(target, target->temp_folder, name);
}

static bool is_library_name(const char *name, const char *stem)
{
    static const char digits[] = "0123456789abcdef";
    if (strncmp(name, stem, strlen(stem)) != 0) {
        return false;
    }
    const char *hash = name + strlen(stem);
    return hash[0] == '-' && strspn(hash + 1, digits) == 16 && hash[17] == '-' &&
           strspn(hash + 18, digits) == 8 && strcmp(hash + 26, ".so") == 0;
}

// Its writer holds a lock on it from before the first byte.
static bool is_abandoned(int folder, const char *name, const struct stat *status)
{
    CLEANUP(cleanup_close)
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return (status->st_size > 0 || status->st_mtime + LEFTOVER_AGE_SECONDS < time(NULL)) &&
           flock(file, LOCK_SH | LOCK_NB) == 0;
}

// A dnprof that was killed between writing and removing leaves its file.
static void sweep_leftovers(int folder, const char *stem, uid_t owner)
{
    int listing = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = listing < 0 ? NULL : fdopendir(listing);
    if (!entries) {
        cleanup_close(&listing);
        return;
    }
    for (struct dirent *entry; (entry = readdir(entries));) {
        struct stat status;
        if (is_library_name(entry->d_name, stem) &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode) && status.st_uid == owner &&
            is_abandoned(folder, entry->d_name, &status)) {
            unlinkat(folder, entry->d_name, 0);
        }
    }
    closedir(entries);
}

static bool create_file(int folder, const char *name, const struct attach_library *library)
{
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0500);
    if (file < 0) {
        return false;
    }
    cleanup_close(&locked_file);
    locked_file = file;
    flock(file, LOCK_EX); // where there are no locks, nothing is swept either
    bool written = fchmod(file, 0500) == 0 &&
                   file_write_sparing(file, &(uint64_t){0}, library->bytes, library->size);
    if (!written) {
        int cause = errno;
        unlinkat(folder, name, 0);
        errno = cause;
    }
    return written;
}

// Returns what is wrong with the folder, or NULL once the file is in it.
static const char *write_into(const struct target *target, const char *folder_path,
                              const char *name, const struct attach_library *library)
{
    CLEANUP(cleanup_close) int folder = target_open_path(target, folder_path, O_PATH | O_DIRECTORY);
    struct statvfs mount;
    if (folder < 0 || fstatvfs(folder, &mount) != 0) {
        return strerror(errno);
    }
    if (mount.f_flag & ST_NOEXEC) {
        return "mounted noexec";
    }
    bool written = act_as(target->uid, target->gid);
    if (written) {
        sweep_leftovers(folder, library->stem, target->uid);
        written = create_file(folder, name, library);
    }
    act_as_ourselves();
    return written ? NULL : strerror(errno);
}

// A descendant of the command loads whatever is at an inherited path, even days later. So nobody
// else may be able to put a file there: in a shared folder it is in a subfolder of ours, which
// stays.
static const char *enter_private_folder(char folder[PATH_MAX])
{
    struct stat status;
    if (stat(folder, &status) != 0) {
        return strerror(errno);
    }
    if (!(status.st_mode & (S_IWGRP | S_IWOTH))) {
        return NULL;
    }
    size_t length = strlen(folder);
    snprintf(folder + length, PATH_MAX - length, "/dnprof.%u", (unsigned)geteuid());
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0) {
        return strerror(errno);
    }
    bool is_private = S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                      !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_private ? NULL : "another user can write there";
}

// Appends absolute paths, each ending in a NUL, best first.
static void list_folders(const struct target *target, struct buffer *folders)
{
    char working_folder[PATH_MAX];
    proc_read_link(target_visible_pid(target), "cwd", working_folder);
    CLEANUP(buffer_free) struct buffer temp = {0};
    buffer_append_format(&temp, "%s%s%s", target->temp_path[0] == '/' ? "" : working_folder,
                         target->temp_path[0] == '/' ? "" : "/", target->temp_path);
    CLEANUP(buffer_free) struct buffer environment = {0};
    proc_read(target_visible_pid(target), "environ", &environment);
    const char *candidates[] = {
        temp.data,
        "/tmp",
        "/var/tmp",
        "/dev/shm",
        proc_variable(&environment, "XDG_RUNTIME_DIR"),
        proc_variable(&environment, "HOME"),
        working_folder,
    };
    CLEANUP(intern_free) struct intern seen = {0};
    for (size_t index = 0; index < (target->is_outside ? 1 : COUNT_OF(candidates)); index++) {
        const char *path = candidates[index];
        bool added = false;
        if (path && path[0] == '/' && strlen(path) < PATH_MAX - NAME_MAX - 1) {
            intern_add(&seen, path, strlen(path), &added);
        }
        if (added) {
            buffer_append(folders, path, strlen(path) + 1);
        }
    }
}

static bool write_library(const struct target *target, const struct attach_library *library,
                          bool is_inherited, char path[PATH_MAX], struct error *error)
{
    // A path that the target has loaded before would give it the old image again.
    uint32_t unique = (uint32_t)clock_now();
    if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) < 0) {
        unique ^= (uint32_t)getpid();
    }
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%s-%016" PRIx64 "-%08" PRIx32 ".so", library->stem,
             intern_hash(library->bytes, library->size), unique);
    CLEANUP(buffer_free) struct buffer folders = {0};
    CLEANUP(buffer_free) struct buffer faults = {0};
    list_folders(target, &folders);
    struct cursor cursor = cursor_make(folders.data, folders.size);
    while (cursor_remaining(&cursor) > 0) {
        snprintf(path, PATH_MAX, "%s", cursor_string(&cursor));
        const char *fault = is_inherited ? enter_private_folder(path) : NULL;
        fault = fault ? fault : write_into(target, path, name, library);
        if (!fault) {
            size_t length = strlen(path);
            snprintf(path + length, PATH_MAX - length, "/%s", name);
            return true;
        }
        buffer_append_text(&faults, faults.size ? ", " : "");
        utf8_append_printable(&faults, path);
        buffer_append_format(&faults, ": %s", fault);
    }
    error_set(error, "it has no folder that is writable and allows execution (%s); %s",
              buffer_text(&faults),
              target->is_outside ? "share one as its TMPDIR, or share its PID namespace"
                                 : "mount one at /var/tmp, or restart it with TMPDIR set to one");
    error->number = ATTACH_IMPOSSIBLE;
    return false;
}

bool attach_write_library(const struct target *target, const struct attach_library *library,
                          char path[PATH_MAX], struct error *error)
{
    return write_library(target, library, false, path, error);
}

bool attach_write_inherited_library(const struct target *ourselves,
                                    const struct attach_library *library, char path[PATH_MAX],
                                    struct error *error)
{
    return write_library(ourselves, library, true, path, error);
}

int attach_take_library_lock(void)
{
    int file = locked_file;
    locked_file = -1;
    return file;
}

void attach_remove_library(const struct target *target, const char *path)
{
    const char *name = file_base_name(path);
    char folder_path[PATH_MAX];
    snprintf(folder_path, sizeof folder_path, "%.*s", (int)(name - path), path);
    CLEANUP(cleanup_close) int folder = target_open_path(target, folder_path, O_PATH | O_DIRECTORY);
    // The root of a target that has ended is out of reach, but its temp folder is still open.
    remove_as_target(target, folder >= 0 ? folder : target->temp_folder, name);
    cleanup_close(&locked_file);
}
