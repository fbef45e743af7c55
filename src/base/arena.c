// A bump allocator over a list of blocks.
#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    BLOCK_SIZE = 32 * 1024
};

struct arena_block {
    struct arena_block *previous;
    char bytes[];
};

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_allocate(1, sizeof *block + size);
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = ALIGN_UP(MAXIMUM(size, 1), 8);
    if (size > BLOCK_SIZE / 4) {
        return add_block(arena, size);
    }
    if (size > arena->left) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_copy_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *previous = arena->blocks->previous;
        free(arena->blocks);
        arena->blocks = previous;
    }
    *arena = (struct arena){0};
}
