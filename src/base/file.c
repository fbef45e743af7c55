// Whole reads and writes, and read-only mappings.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/memory.h"

bool file_read_all(int descriptor, size_t limit, struct buffer *out)
{
    char chunk[16384];
    for (size_t total = 0; total <= limit;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, chunk, sizeof chunk));
        if (got <= 0) {
            return got == 0;
        }
        buffer_append(out, chunk, (size_t)got);
        total += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

bool file_read_path(const char *path, size_t limit, struct buffer *out)
{
    CLEANUP(cleanup_close) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && file_read_all(descriptor, limit, out);
}

// The blocks that are kept for root do not count, as the target may be another user.
uint64_t file_spare_room(int descriptor, uint64_t *reserve)
{
    const uint64_t largest_reserve = 256 << 20;
    struct stat status;
    struct statvfs disk;
    if (fstat(descriptor, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
        fstatvfs(descriptor, &disk) != 0 || disk.f_blocks == 0) {
        return UINT64_MAX;
    }
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    *reserve = *reserve ? *reserve : MINIMUM(room / 2, largest_reserve);
    return room - MINIMUM(room, *reserve);
}

bool file_write_sparing(int descriptor, uint64_t *reserve, const void *bytes, size_t size)
{
    uint64_t spare = file_spare_room(descriptor, reserve);
    bool is_written = file_write_all(descriptor, bytes, MINIMUM(size, spare));
    errno = size > spare ? ENOSPC : errno;
    return is_written && size <= spare;
}

bool file_is_in_memory(int descriptor)
{
    struct statfs system;
    struct stat file;
    return fstatfs(descriptor, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC) &&
           fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode);
}

bool file_write_all(int descriptor, const void *bytes, size_t size)
{
    if (size > 0 && !memory_admit_write(descriptor, size)) {
        errno = ENOMEM;
        return false;
    }
    for (size_t done = 0; done < size;) {
        ssize_t wrote =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes + done, size - done));
        if (wrote < 0) {
            return false;
        }
        done += (size_t)wrote;
    }
    return true;
}

int file_reopen_regular(int place)
{
    struct stat status;
    if (place < 0 || fstat(place, &status) != 0) {
        return -1;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

int file_open_regular(const char *path)
{
    CLEANUP(cleanup_close) int place = open(path, O_PATH | O_CLOEXEC);
    return file_reopen_regular(place);
}

void file_path_of(int descriptor, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[MAXIMUM(length, 0)] = '\0';
}

static volatile sig_atomic_t has_lost_a_page;
static uintptr_t page_size;

static void replace_page(int number, siginfo_t *fault, void *context UNUSED)
{
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    if (fault->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
            MAP_FAILED) {
        has_lost_a_page = true;
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void file_survive_shrinking(void)
{
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_page, .sa_flags = SA_SIGINFO},
              NULL);
}

bool file_has_shrunk(void)
{
    return has_lost_a_page;
}

bool file_map(int descriptor, struct file_mapping *mapping, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return error_set_errno(error, "cannot read the file's size");
    }
    if (!S_ISREG(status.st_mode) || status.st_size == 0) {
        return error_set(error, "it is empty, or not a regular file");
    }
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) {
        return error_set_errno(error, "cannot map the file");
    }
    *mapping = (struct file_mapping){data, (size_t)status.st_size};
    return true;
}

void file_unmap(struct file_mapping *mapping)
{
    if (mapping->data) {
        munmap((void *)mapping->data, mapping->size);
    }
    *mapping = (struct file_mapping){0};
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *file_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}
