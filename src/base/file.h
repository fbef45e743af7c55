// Whole reads and writes, and read-only mappings.
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/error.h"

// These three leave the cause in errno. Reads append; past `limit` bytes they fail with EFBIG.
bool file_read_all(int descriptor, size_t limit, struct buffer *out);
bool file_read_path(const char *path, size_t limit, struct buffer *out);
bool file_write_all(int descriptor, const void *bytes, size_t size);
// The target may need the same disk. So a regular file or a folder may grow only until 256 MiB are
// free, or half of what was free at first. `reserve` keeps that, and starts as 0. The write fails
// with ENOSPC.
uint64_t file_spare_room(int descriptor, uint64_t *reserve);
bool file_write_sparing(int descriptor, uint64_t *reserve, const void *bytes, size_t size);
// Whether it is a regular file on a tmpfs, whose bytes count as its writer's memory.
bool file_is_in_memory(int descriptor);

// Opens for reading, unless that might block or have an effect, as on a FIFO or a device. Else -1.
int file_open_regular(const char *path);
// The same for what an O_PATH descriptor refers to, which nobody can exchange meanwhile. Accepts
// -1.
int file_reopen_regular(int place);

// The path of an open file, as /proc/PID/maps would give it to us; or "".
void file_path_of(int descriptor, char path[PATH_MAX]);

struct file_mapping {
    const uint8_t *data;
    size_t size;
};

// Maps a whole regular file. The descriptor stays the caller's and may be closed.
bool file_map(int descriptor, struct file_mapping *mapping, struct error *error);
// Accepts a zeroed mapping. Fits CLEANUP().
void file_unmap(struct file_mapping *mapping);
// From now on, a page that a mapped file has lost reads as zeros, where it would raise SIGBUS. For
// a program's main function; the other says whether that has happened.
void file_survive_shrinking(void);
bool file_has_shrunk(void);

// What follows the last slash.
const char *file_base_name(const char *path);
// $TMPDIR, or /tmp.
const char *file_temporary_folder(void);
