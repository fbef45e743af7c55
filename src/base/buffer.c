// Growing bytes or text.
#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (buffer->size + size >= buffer->capacity) {
        char *grown = array_grow(buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
        if (!grown) {
            return NULL; // only in the agent, whose array_grow() can fail
        }
        buffer->data = grown;
    }
    char *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    void *room = size ? buffer_extend(buffer, size) : NULL;
    if (room) {
        memcpy(room, bytes, size);
    }
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_append_format_list(buffer, format, arguments);
    va_end(arguments);
}

void buffer_append_format_list(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    char *room = length > 0 ? buffer_extend(buffer, (size_t)length) : NULL;
    if (room) {
        vsnprintf(room, (size_t)length + 1, format, arguments);
    }
}

void buffer_append_integer(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_append(buffer, &value, size);
}

void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        buffer_append_integer(buffer, value | 0x80, 1);
    }
    buffer_append_integer(buffer, value, 1);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
