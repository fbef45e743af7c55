// Gives a file that has been written its name, and decides what becomes of an older one.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "output/output_file.h"

enum {
    MOST_SERIALS = 100000,
};

// Fails with EEXIST if the name is taken. NFS lacks the flag, and some file systems links too.
static bool rename_to_free(int folder, const char *from, const char *to)
{
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0) {
        return true;
    }
    if (errno != EEXIST && linkat(folder, from, folder, to, 0) == 0) {
        return unlinkat(folder, from, 0) == 0;
    }
    if (errno == EEXIST || fstatat(folder, to, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return renameat(folder, from, folder, to) == 0;
}

// To STEM EXTENSION, or else to STEM-2 EXTENSION and so on. `name` gets the one that was free.
static bool rename_numbered(int folder, const char *from, int stem_size, const char *stem,
                            const char *extension, char name[NAME_MAX + 1])
{
    for (unsigned serial = 1; serial <= MOST_SERIALS; serial++) {
        char number[16];
        snprintf(number, sizeof number, "-%u", serial);
        errno = ENAMETOOLONG;
        bool fits = snprintf(name, NAME_MAX + 1, "%.*s%s%s", stem_size, stem,
                             serial > 1 ? number : "", extension) <= NAME_MAX;
        if (fits && rename_to_free(folder, from, name)) {
            return true;
        }
        if (errno != EEXIST) {
            break;
        }
    }
    return false;
}

static bool take_free_name(struct output_file *file)
{
    size_t stem_size = strlen(file->name) - MINIMUM(file->extension_size, strlen(file->name));
    char name[NAME_MAX + 1];
    if (!rename_numbered(file->folder, file->scratch, (int)stem_size, file->name,
                         file->name + stem_size, name)) {
        return false;
    }
    size_t folder_size = (size_t)(file_base_name(file->path) - file->path);
    snprintf(file->path + folder_size, sizeof file->path - folder_size, "%s", name);
    memcpy(file->regular_path, file->path, sizeof file->path);
    return true;
}

// An empty file holds nothing to lose.
static bool has_older(const struct output_file *file)
{
    struct stat older;
    return fstatat(file->folder, file->name, &older, AT_SYMLINK_NOFOLLOW) == 0 && older.st_size > 0;
}

static bool set_older_aside(const struct output_file *file)
{
    char name[NAME_MAX + 1];
    if (!rename_numbered(file->folder, file->name, NAME_MAX, file->name, ".old", name)) {
        return false;
    }
    console_say("the older %s is kept as %s", file->path, name);
    return true;
}

static bool take_name(struct output_file *file)
{
    if (file->naming == OUTPUT_NAME_CHOSEN) {
        return take_free_name(file);
    }
    return (file->naming == OUTPUT_NAME_GIVEN || !has_older(file) || set_older_aside(file)) &&
           renameat(file->folder, file->scratch, file->folder, file->name) == 0;
}

// On the spool's own disk the copy takes its place. Under overlayfs only the size shows that it is.
static bool leaves_reserve(int older, int spool, off_t size)
{
    struct stat status;
    struct statvfs disk, spools;
    return fstat(older, &status) != 0 || status.st_size >= size || fstatvfs(older, &disk) != 0 ||
           (fstatvfs(spool, &spools) == 0 && spools.f_blocks == disk.f_blocks) ||
           (uint64_t)(size - status.st_size) <= file_spare_room(older, &(uint64_t){0});
}

// The room is reserved first, so that a full disk leaves the older file whole.
static bool copy_over_older(struct output_file *file)
{
    int spool = fileno(file->stream);
    off_t size = lseek(spool, 0, SEEK_END);
    if (!leaves_reserve(file->older, spool, size)) {
        errno = ENOSPC;
        return false;
    }
    if (size > 0 && fallocate(file->older, FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
        return false;
    }
    fchmod(file->older, 0600); // fails only where the file system has no modes
    for (off_t done = 0; done < size;) {
        if (sendfile(file->older, spool, &done, (size_t)(size - done)) <= 0) {
            return false;
        }
    }
    return ftruncate(file->older, size) == 0 && dup3(file->older, spool, O_CLOEXEC) >= 0;
}

static void settle(struct output_file *file)
{
    if (file->scratch[0]) {
        interrupt_set_scratch_file(-1, NULL);
        file->scratch[0] = '\0';
        cleanup_close(&file->folder);
    }
    if (file->is_spooled) {
        file->is_spooled = false;
        cleanup_close(&file->older);
    }
}

// NFS tells of a failed write only when a descriptor of the file is closed.
static bool flush(FILE *stream)
{
    if (fflush(stream) != 0) {
        return false;
    }
    int copy = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0;
}

bool output_file_publish(struct output_file *file, struct error *error)
{
    if (!flush(file->stream) || (file->scratch[0] && !take_name(file)) ||
        (file->is_spooled && !copy_over_older(file))) {
        return output_file_explain(file, error);
    }
    settle(file);
    return true;
}

bool output_file_publish_early(struct output_file *file, struct error *error)
{
    bool would_replace = file->scratch[0] && file->naming == OUTPUT_NAME_GIVEN && has_older(file);
    char name[NAME_MAX + 1];
    if (would_replace &&
        rename_numbered(file->folder, file->scratch, NAME_MAX, file->name, ".new", name)) {
        interrupt_set_scratch_file(-1, NULL);
        memcpy(file->scratch, name, sizeof name);
    }
    return would_replace || file->is_spooled || output_file_publish(file, error);
}

bool output_file_is_pending(const struct output_file *file)
{
    return file->scratch[0] || file->is_spooled;
}

bool output_file_close(struct output_file *file)
{
    if (file->scratch[0]) {
        unlinkat(file->folder, file->scratch, 0);
    }
    settle(file);
    bool closed = !file->stream || fclose(file->stream) == 0;
    file->stream = NULL;
    return closed;
}
