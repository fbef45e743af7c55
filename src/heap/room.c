// Estimates and allocates the large arrays.
#include "heap/room.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    MEBIBYTE = 1 << 20,
    BYTES_PER_OBJECT = 44,
    BYTES_PER_REFERENCE = 12,
    FIXED_BYTES = 8 * MEBIBYTE,
    SMALLEST_HUGE_BLOCK = 8 * MEBIBYTE,
};

uint64_t heap_room_needed(uint64_t objects, uint64_t references)
{
    return FIXED_BYTES + objects * BYTES_PER_OBJECT + references * BYTES_PER_REFERENCE;
}

bool heap_room_refuse(uint64_t needed, uint64_t room, struct error *error)
{
    error_set(error,
              "the analysis needs about %" PRIu64 " MiB of memory, and only %" PRIu64
              " MiB can be spared here; copy the file to a machine with more, and run "
              "`dnprof report` there",
              needed / MEBIBYTE + 1, room / MEBIBYTE);
    error->number = ENOMEM;
    return false;
}

void heap_room_advise(void *block, size_t size)
{
    // The whole of malloc's mapping: advice for a part would split it, and realloc would then copy.
    if (size >= SMALLEST_HUGE_BLOCK) {
        size_t lead = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - lead, lead + size + sizeof(size_t), MADV_HUGEPAGE);
    }
}

void *heap_room_allocate(size_t count, size_t size)
{
    void *block = memory_allocate(count, size);
    heap_room_advise(block, count * size);
    return block;
}
