// Checks a library's kind, ELF headers, mount and mode.
#include "client/profiler_file.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/memory.h"

static bool read_header(int file, Elf64_Ehdr *header)
{
    return pread(file, header, sizeof *header, 0) == sizeof *header &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64;
}

// The loader maps such a file without a complaint, and dies of SIGBUS.
static bool is_cut(int file, uint64_t size)
{
    Elf64_Ehdr header;
    size_t count = read_header(file, &header) ? header.e_phnum : 0;
    for (size_t index = 0; index < count; index++) {
        Elf64_Phdr segment;
        off_t place = (off_t)(header.e_phoff + index * sizeof segment);
        if (pread(file, &segment, sizeof segment, place) != sizeof segment ||
            (segment.p_type == PT_LOAD && segment.p_offset + segment.p_filesz > size)) {
            return true;
        }
    }
    return false;
}

bool profiler_file_check(const struct target *target, const char *path, struct error *error)
{
    CLEANUP(cleanup_close) int place = target_open_path(target, path, O_PATH);
    struct stat status;
    if (place < 0 || fstat(place, &status) != 0) {
        return true;
    }
    if (!S_ISREG(status.st_mode)) {
        return error_set(error, "%s is not a regular file; give the profiler's library", path);
    }
    CLEANUP(cleanup_close) int file = target_open_file(target, path);
    return !is_cut(file, (uint64_t)status.st_size) ||
           error_set(error, "%s is cut short, and would crash the process; copy it again", path);
}

static const char *fault_of(const struct target *target, const char *path)
{
    CLEANUP(cleanup_close) int file = target_open_file(target, path);
    if (file < 0 && (errno == ENOENT || errno == ENOTDIR)) {
        return access(path, F_OK) == 0
                   ? "it is not in the process's own file system; copy it into its container, and "
                     "give the path that it has there"
                   : "there is no such file; give its path as the process sees it";
    }
    Elf64_Ehdr header;
    struct statvfs mount;
    if (file >= 0 && (!read_header(file, &header) || header.e_type != ET_DYN ||
                      header.e_machine != CPU_ELF_MACHINE)) {
        return "it is not a shared library for Linux on " CPU_NAME
               "; give the profiler's build for that";
    }
    if (fstatvfs(file, &mount) == 0 && mount.f_flag & ST_NOEXEC) {
        return "its file system is mounted noexec; copy it to another";
    }
    return "see that the process's user can read it and enter its folders, and that `ldd -r` finds "
           "all that it needs there, the right libc included";
}

void profiler_file_explain(const struct target *target, const char *path, struct error *error)
{
    error_set(error, "the process could not load %s: %s", path, fault_of(target, path));
}
