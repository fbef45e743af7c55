// Creates output files privately, and without losing the ones they replace.
#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/interrupt.h"

static bool is_stdout(const char *path, const struct stat *status)
{
    struct stat standard;
    return strcmp(path, "/dev/null") != 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           standard.st_dev == status->st_dev && standard.st_ino == status->st_ino;
}

static bool names_descriptor(const char *path)
{
    static const char *const prefixes[] = {"/dev/std", "/dev/fd/", "/proc/self/fd/"};
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        if (strncmp(path, prefixes[index], strlen(prefixes[index])) == 0) {
            return true;
        }
    }
    return false;
}

// With its final slash, or "./".
static void copy_folder(const char *path, char folder[PATH_MAX])
{
    int length = (int)(file_base_name(path) - path);
    snprintf(folder, PATH_MAX, "%.*s", length ? length : 2, length ? path : "./");
}

// For a path whose last name is no link.
static void resolve_folder(struct output_file *file)
{
    char folder[PATH_MAX];
    copy_folder(file->path, folder);
    CLEANUP(cleanup_free) char *real = realpath(folder, NULL);
    if (!real ||
        snprintf(file->resolved, PATH_MAX, "%s/%s", real, file_base_name(file->path)) >= PATH_MAX) {
        memcpy(file->resolved, file->path, PATH_MAX);
    }
}

// Not in a folder closed to us, nor over a file that is mounted by itself, as containers do.
static bool can_rename_over(const char *path)
{
    char folder[PATH_MAX];
    copy_folder(path, folder);
    struct statx status;
    return access(folder, W_OK) == 0 && !(statx(AT_FDCWD, path, 0, 0, &status) == 0 &&
                                          (status.stx_attributes & STATX_ATTR_MOUNT_ROOT));
}

// The kernel has such a rule for links, but only if it is asked to, and only in sticky folders,
// which a volume that containers share seldom is.
static bool is_planted(const char *path, const struct stat *status)
{
    char folder_path[PATH_MAX];
    copy_folder(path, folder_path);
    struct stat folder;
    return geteuid() == 0 && status->st_uid != 0 && !S_ISREG(status->st_mode) &&
           !S_ISDIR(status->st_mode) && stat(folder_path, &folder) == 0 &&
           folder.st_mode & (S_IWGRP | S_IWOTH);
}

// Looks at each name along the path, and notes whether the last is a link.
static bool meets_planted(struct output_file *file)
{
    for (size_t end = 1; end <= strlen(file->path); end++) {
        if (file->path[end] == '/' || file->path[end] == '\0') {
            char part[PATH_MAX];
            snprintf(part, end + 1, "%s", file->path);
            struct stat status;
            bool exists = lstat(part, &status) == 0;
            file->is_link = exists && S_ISLNK(status.st_mode);
            if (exists && is_planted(part, &status)) {
                return true;
            }
        }
    }
    return false;
}

void output_file_locate(struct output_file *file, const char *path)
{
    *file = (struct output_file){0};
    snprintf(file->path, sizeof file->path, "%s", path);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (strcmp(path, "-") == 0 || (exists && is_stdout(path, &status))) {
        file->place = OUTPUT_PLACE_STDOUT;
    } else if (meets_planted(file)) {
        file->place = OUTPUT_PLACE_PLANTED;
        memcpy(file->resolved, file->path, PATH_MAX);
    } else if (exists && (!S_ISREG(status.st_mode) || names_descriptor(path))) {
        file->place = OUTPUT_PLACE_SPECIAL;
    } else {
        // A link that has come since it was looked for is replaced, not followed.
        if (!exists || !file->is_link || !realpath(path, file->resolved)) {
            resolve_folder(file);
        }
        file->place = exists && !can_rename_over(file->resolved) ? OUTPUT_PLACE_OVERWRITTEN
                                                                 : OUTPUT_PLACE_REPLACED;
    }
}

bool output_file_is_same(const struct output_file *file, const struct output_file *other)
{
    return file->place == other->place && file->place != OUTPUT_PLACE_SPECIAL &&
           strcmp(file->resolved, other->resolved) == 0;
}

bool output_file_explain(const struct output_file *file, struct error *error)
{
    int cause = errno;
    bool is_standard = file->place == OUTPUT_PLACE_STDOUT;
    error_set(error, "cannot write %s: %s; %s", is_standard ? "to standard output" : file->path,
              strerror(cause),
              cause == ENOSPC || cause == EDQUOT ? "make room, or choose another place with -o"
                                                 : "choose another place with -o");
    error->number = cause;
    return false;
}

// The mode of a file that is not ours cannot be set, nor can it be replaced in a sticky folder.
static bool may_take_over(const struct output_file *file)
{
    struct stat status;
    if (stat(file->path, &status) != 0) {
        return errno == ENOENT;
    }
    char folder_path[PATH_MAX];
    copy_folder(file->resolved, folder_path);
    struct stat folder;
    bool needs_owner = file->place == OUTPUT_PLACE_OVERWRITTEN ||
                       (stat(folder_path, &folder) == 0 && (folder.st_mode & S_ISVTX) &&
                        folder.st_uid != geteuid());
    errno = EACCES;
    return (!needs_owner || geteuid() == 0 || geteuid() == status.st_uid) &&
           access(file->path, W_OK) == 0;
}

bool output_file_check(struct output_file *file, struct error *error)
{
    if (file->place != OUTPUT_PLACE_REPLACED && file->place != OUTPUT_PLACE_OVERWRITTEN) {
        return output_file_open(file, error);
    }
    if (!may_take_over(file)) {
        return output_file_explain(file, error);
    }
    if (file->place == OUTPUT_PLACE_OVERWRITTEN) {
        return true;
    }
    bool opened = output_file_open(file, error);
    output_file_close(file);
    return opened;
}

static int create_scratch(struct output_file *file)
{
    static const char name[] = ".dnprof-XXXXXX";
    copy_folder(file->resolved, file->scratch);
    size_t length = strlen(file->scratch);
    snprintf(file->scratch + length, sizeof file->scratch - length, "%s", name);
    int descriptor = mkostemp(file->scratch, O_CLOEXEC);
    if (descriptor < 0) {
        file->scratch[0] = '\0';
    } else {
        interrupt_set_scratch_file(file->scratch);
    }
    return descriptor;
}

static void forget_scratch(struct output_file *file)
{
    interrupt_set_scratch_file(NULL);
    file->scratch[0] = '\0';
}

static int open_descriptor(struct output_file *file)
{
    if (file->place == OUTPUT_PLACE_STDOUT) {
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    if (file->place == OUTPUT_PLACE_SPECIAL) {
        return open(file->path,
                    O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | (file->is_link ? 0 : O_NOFOLLOW));
    }
    int descriptor = file->place == OUTPUT_PLACE_REPLACED
                         ? create_scratch(file)
                         : open(file->resolved, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor >= 0) {
        fchmod(descriptor, 0600); // fails only where the file system has no modes
    }
    return descriptor;
}

bool output_file_open(struct output_file *file, struct error *error)
{
    if (file->place == OUTPUT_PLACE_PLANTED) {
        return error_set(error,
                         "cannot write %s: another user has put a link or a special file there, "
                         "which root does not follow; choose another place with -o",
                         file->path);
    }
    if (!file->stream) {
        int descriptor = open_descriptor(file);
        file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    }
    return file->stream || output_file_explain(file, error);
}

bool output_file_publish(struct output_file *file, struct error *error)
{
    if (fflush(file->stream) != 0 ||
        (file->scratch[0] && rename(file->scratch, file->resolved) != 0)) {
        return output_file_explain(file, error);
    }
    forget_scratch(file);
    return true;
}

bool output_file_close(struct output_file *file)
{
    if (file->scratch[0]) {
        unlink(file->scratch);
        forget_scratch(file);
    }
    bool closed = !file->stream || fclose(file->stream) == 0;
    file->stream = NULL;
    return closed;
}
