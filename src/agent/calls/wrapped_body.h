// Gives a method that is not traced IL that skips the first tier of compilation, and may put code
// before its own.
#pragma once

#include "base/cursor.h"

struct wrapped_body {
    uint8_t *bytes; // to be freed; NULL if the original is unsound, or for want of memory
    uint32_t size;
    uint32_t own_code_size;
};

// The prefix may use two places on the stack, and must leave it empty.
struct wrapped_body wrapped_body_make(struct cursor original, struct cursor prefix);
