// Allocation and scope cleanup for the CLI; never for the agent. Running out of memory ends the
// CLI, which a target is built to survive, so bound any size that comes from outside first.
#pragma once

#include <stddef.h>

#include "base/macros.h"

// Zeroed. None of these returns NULL; release with free().
void *memory_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *memory_copy_string(const char *text) __attribute__((returns_nonnull));

// For CLEANUP(): frees a pointer variable; closes a descriptor variable and sets it to -1.
void cleanup_free(void *pointer_variable);
void cleanup_close(int *descriptor);
