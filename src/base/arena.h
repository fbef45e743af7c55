// Many small allocations that never move and are freed together. A zeroed arena is empty.
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

// Zeroed, and aligned to 8 bytes.
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));
// The copy is followed by a NUL.
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_copy_string(struct arena *arena, const char *text);
// Leaves it empty. Fits CLEANUP().
void arena_free(struct arena *arena);
