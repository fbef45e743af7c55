// Growing bytes or text. A zeroed one is empty; `data`, once set, always ends in an extra NUL.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

// Adds `size` bytes for the caller to fill, and returns them.
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_append_format_list(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
// Little-endian; `size` is at most 8.
void buffer_append_integer(struct buffer *buffer, uint64_t value, size_t size);
// Unsigned LEB128.
void buffer_append_varint(struct buffer *buffer, uint64_t value);
void buffer_truncate(struct buffer *buffer, size_t size);
// Never NULL; valid until the next change.
const char *buffer_text(const struct buffer *buffer);
// Leaves it empty. Fits CLEANUP().
void buffer_free(struct buffer *buffer);
