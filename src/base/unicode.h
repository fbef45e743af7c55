// UTF-8 and UTF-16. Anything malformed becomes U+FFFD. (A static glibc has no iconv for UTF-16.)
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    UNICODE_REPLACEMENT = 0xfffd
};

// Decodes one code point and steps over it. `*text` must not be at its NUL.
uint32_t utf8_next(const char **text);
void utf8_append(struct buffer *out, uint32_t code_point);
// Appends `count` little-endian UTF-16 units, at any alignment, as UTF-8.
void utf16_to_utf8(struct buffer *out, const void *units, size_t count);
// Reads NUL-terminated UTF-16 and appends it as UTF-8; with no `out`, only steps over it.
bool utf16_read_string(struct cursor *cursor, struct buffer *out);
// Appends the text as UTF-16 with no terminator, and returns the number of units.
size_t utf16_from_utf8(struct buffer *out, const char *text);
// Appends outside text so that it is safe on one line of a terminal: valid UTF-8, with control
// and direction-changing characters replaced.
void utf8_append_printable(struct buffer *out, const char *text);
