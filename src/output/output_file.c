// Creates output files privately, and without losing the ones they replace.
#include "output/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "output/interrupt.h"
#include "output/output_path.h"

static bool is_stdout(const char *path, const struct stat *status)
{
    struct stat standard;
    return strcmp(path, "/dev/null") != 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           standard.st_dev == status->st_dev && standard.st_ino == status->st_ino;
}

// Not in a folder closed to us, nor over a file that is mounted by itself, as containers do.
static bool can_rename_over(const struct output_path *found)
{
    struct statx status;
    return faccessat(found->folder, ".", W_OK, 0) == 0 &&
           !(statx(found->folder, found->name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
             (status.stx_attributes & STATX_ATTR_MOUNT_ROOT));
}

void output_file_locate(struct output_file *file, const char *path)
{
    *file = (struct output_file){0};
    snprintf(file->path, sizeof file->path, "%s", path);
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && is_stdout(path, &status))) {
        file->place = OUTPUT_PLACE_STDOUT;
        return;
    }
    CLEANUP(output_path_close) struct output_path found;
    bool exists = output_path_follow(&found, path, true) && found.status.st_mode;
    if (exists && !S_ISREG(found.status.st_mode)) {
        file->place = OUTPUT_PLACE_SPECIAL;
        return;
    }
    memcpy(file->regular_path, file->path, PATH_MAX);
    file->is_link = exists && found.ends_in_link;
    file->place = found.is_planted                     ? OUTPUT_PLACE_PLANTED
                  : exists && !can_rename_over(&found) ? OUTPUT_PLACE_OVERWRITTEN
                                                       : OUTPUT_PLACE_REPLACED;
}

void output_file_locate_chosen(struct output_file *file, const char *path, const char *extension)
{
    output_file_locate(file, path);
    if (file->place == OUTPUT_PLACE_REPLACED || file->place == OUTPUT_PLACE_OVERWRITTEN) {
        file->place = OUTPUT_PLACE_REPLACED;
        file->naming = OUTPUT_NAME_CHOSEN;
        file->extension_size = strlen(extension);
        file->is_link = false;
    }
}

// The path is followed anew each time, since a folder on it may have been exchanged for a link. A
// link that has come in place of the file itself is replaced, not followed.
static bool find(const struct output_file *file, struct output_path *found)
{
    return file->place == OUTPUT_PLACE_SPECIAL
               ? output_path_follow(found, file->path, true)
               : output_path_follow(found, file->regular_path, file->is_link);
}

bool output_file_is_same(const struct output_file *file, const struct output_file *other)
{
    if (file->place != other->place || !file->regular_path[0]) {
        return file->place == other->place && file->place == OUTPUT_PLACE_STDOUT;
    }
    CLEANUP(output_path_close) struct output_path one = {.folder = -1};
    CLEANUP(output_path_close) struct output_path two = {.folder = -1};
    struct stat first, second;
    return find(file, &one) && find(other, &two) && strcmp(one.name, two.name) == 0 &&
           fstat(one.folder, &first) == 0 && fstat(two.folder, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool output_file_explain(const struct output_file *file, struct error *error)
{
    int cause = errno;
    bool is_standard = file->place == OUTPUT_PLACE_STDOUT;
    bool fills_memory = cause == ENOMEM && file->stream && file_is_in_memory(fileno(file->stream));
    error_set(error, "cannot write %s: %s; %s", is_standard ? "to standard output" : file->path,
              fills_memory ? "on a tmpfs it would use up the memory limit" : strerror(cause),
              cause == ENOSPC || cause == EDQUOT ? "make room, or choose another place with -o"
                                                 : "choose another place with -o");
    error->number = cause;
    return false;
}

// The mode of a file that is not ours cannot be set, nor can it be replaced in a sticky folder.
static bool may_take_over(const struct output_file *file)
{
    CLEANUP(output_path_close) struct output_path found;
    struct stat status;
    if (!find(file, &found) || fstatat(found.folder, found.name, &status, 0) != 0) {
        return errno == ENOENT;
    }
    struct stat folder;
    bool needs_owner = file->place == OUTPUT_PLACE_OVERWRITTEN ||
                       (fstat(found.folder, &folder) == 0 && (folder.st_mode & S_ISVTX) &&
                        folder.st_uid != geteuid());
    errno = EACCES;
    return (!needs_owner || geteuid() == 0 || geteuid() == status.st_uid) &&
           faccessat(found.folder, found.name, W_OK, 0) == 0;
}

bool output_file_check(struct output_file *file, struct error *error)
{
    if (file->place != OUTPUT_PLACE_REPLACED && file->place != OUTPUT_PLACE_OVERWRITTEN) {
        return output_file_open(file, error);
    }
    if (file->naming != OUTPUT_NAME_CHOSEN && !may_take_over(file)) {
        return output_file_explain(file, error);
    }
    if (file->place == OUTPUT_PLACE_OVERWRITTEN) {
        return true;
    }
    bool opened = output_file_open(file, error);
    output_file_close(file);
    return opened;
}

// Takes the folder, and keeps it for as long as the scratch file has its own name.
static int create_scratch(struct output_file *file, struct output_path *found)
{
    uint64_t unique = clock_now();
    if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) < 0) {
        unique ^= (uint64_t)getpid() << 40;
    }
    snprintf(file->scratch, sizeof file->scratch, ".dnprof-%016" PRIx64, unique);
    int descriptor =
        openat(found->folder, file->scratch, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        file->scratch[0] = '\0';
        return -1;
    }
    memcpy(file->name, found->name, sizeof file->name);
    file->folder = found->folder;
    found->folder = -1;
    interrupt_set_scratch_file(file->folder, file->scratch);
    return descriptor;
}

// Takes the descriptor of the file that is to be overwritten.
static int create_spool(struct output_file *file, int older)
{
    int spool = open(file_temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    spool = spool >= 0 ? spool : memfd_create("dnprof-output", MFD_CLOEXEC);
    file->is_spooled = spool >= 0;
    file->older = older;
    if (spool < 0) {
        cleanup_close(&file->older);
    }
    return spool;
}

static int open_descriptor(struct output_file *file)
{
    if (file->place == OUTPUT_PLACE_STDOUT) {
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    CLEANUP(output_path_close) struct output_path found;
    if (!find(file, &found)) {
        file->place = found.is_planted ? OUTPUT_PLACE_PLANTED : file->place;
        return -1;
    }
    int flags = O_WRONLY | O_NOCTTY | O_CLOEXEC | (found.is_kernel_link ? 0 : O_NOFOLLOW);
    if (file->place == OUTPUT_PLACE_SPECIAL) {
        return openat(found.folder, found.name, flags | O_APPEND);
    }
    int descriptor = file->place == OUTPUT_PLACE_REPLACED ? create_scratch(file, &found)
                                                          : openat(found.folder, found.name, flags);
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_size > 0) {
        return create_spool(file, descriptor);
    }
    if (descriptor >= 0) {
        fchmod(descriptor, 0600); // fails only where the file system has no modes
    }
    return descriptor;
}

bool output_file_open(struct output_file *file, struct error *error)
{
    if (!file->stream && file->place != OUTPUT_PLACE_PLANTED) {
        int descriptor = open_descriptor(file);
        file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    }
    if (file->place == OUTPUT_PLACE_PLANTED) {
        return error_set(error,
                         "cannot write %s: " OUTPUT_PATH_PLANTED "; choose another place with -o",
                         file->path);
    }
    return file->stream || output_file_explain(file, error);
}

bool output_file_write(struct output_file *file, const void *bytes, size_t size)
{
    return file_write_sparing(fileno(file->stream), &file->reserve, bytes, size);
}
