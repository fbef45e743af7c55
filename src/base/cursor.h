// The one way to read bytes from outside. A read past the end gives zeros and sets `failed`, which
// stays set, so a parser checks once after a group of reads; `position` then shows where it broke.
// Little-endian. Free of dependencies, so the agent may use it too.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "dnprof runs on little-endian CPUs");

struct cursor {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
};

static inline struct cursor cursor_make(const void *data, size_t size)
{
    return (struct cursor){.data = data ? data : "", .size = size};
}

static inline size_t cursor_remaining(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->position;
}

// Steps over `size` bytes and returns them, or NULL.
static inline const uint8_t *cursor_bytes(struct cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor->size - cursor->position) {
        cursor->failed = true;
        return NULL;
    }
    cursor->position += size;
    return cursor->data + cursor->position - size;
}

static inline bool cursor_seek(struct cursor *cursor, size_t position)
{
    cursor->failed |= position > cursor->size;
    if (!cursor->failed) {
        cursor->position = position;
    }
    return !cursor->failed;
}

static inline bool cursor_read(struct cursor *cursor, void *destination, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    if (!bytes) {
        memset(destination, 0, size);
        return false;
    }
    memcpy(destination, bytes, size);
    return true;
}

// Steps over `size` bytes and returns a cursor over them alone.
static inline struct cursor cursor_slice(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    struct cursor slice = cursor_make(bytes, bytes ? size : 0);
    slice.failed = !bytes;
    return slice;
}

// `size` is at most 8.
static inline uint64_t cursor_integer(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor_read(cursor, &value, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_integer(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_integer(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_integer(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_integer(cursor, 8);
}

// Unsigned LEB128.
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    cursor->failed = true;
    return 0;
}

// NUL-terminated text, in place; "" on failure.
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length =
        strnlen((const char *)cursor->data + cursor->position, cursor_remaining(cursor));
    const uint8_t *bytes = cursor_bytes(cursor, length + 1);
    return bytes ? (const char *)bytes : "";
}
