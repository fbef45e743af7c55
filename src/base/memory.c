// Allocation that does not fail, and scope cleanup.
#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *block)
{
    if (!block) {
        fputs("dnprof: out of memory\n", stderr);
        _exit(1);
    }
    return block;
}

void *memory_allocate(size_t count, size_t size)
{
    return checked(calloc(MAXIMUM(count, 1), MAXIMUM(size, 1)));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, MAXIMUM(count, 1), MAXIMUM(size, 1)));
}

void *memory_copy(const void *bytes, size_t size)
{
    void *copy = memory_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *memory_copy_string(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}

void cleanup_free(void *pointer_variable)
{
    free(*(void **)pointer_variable);
}

void cleanup_close(int *descriptor)
{
    if (*descriptor >= 0) {
        close(*descriptor);
        *descriptor = -1;
    }
}
