// A process's memory map.
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"

#define MAPPING_DELETED " (deleted)" // ends the path of a file that is gone or replaced

struct mapping {
    uint64_t begin;
    uint64_t end;
    uint64_t file_offset;
    uint64_t inode;   // 0 if it is not known
    const char *path; // "" if there is none
    bool is_readable;
    bool is_writable;
    bool is_executable;
    bool is_anonymous; // and private, and not one that the kernel names, as it does [heap]
    // These are known only from smaps. The amounts are in bytes.
    bool has_shared_pages; // as after a fork
    uint64_t resident;
    uint64_t swapped;
    uint64_t huge_tlb; // which the kernel leaves out of `resident`
};

// Zeroed at first.
struct mappings {
    ARRAY(struct mapping) list; // by address; none overlap
    struct buffer text;         // that the paths point into
};

// Fills the list from `text`, which is that of /proc/PID/maps or smaps.
void mappings_parse(struct mappings *mappings);
// The mapping that holds the address, or NULL.
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
// The first mapping of a native file whose name starts so, or NULL.
const struct mapping *mappings_find_file(const struct mappings *mappings, const char *stem);
// Whether musl is mapped, in place of glibc.
bool mappings_have_musl(const struct mappings *mappings);
// Fits CLEANUP().
void mappings_free(struct mappings *mappings);
