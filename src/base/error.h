// The one error type. A function that can fail returns false or NULL and fills its last argument.
// A message is one line for the user: the cause, then the fix, with no full stop.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

struct error {
    int number; // the errno behind it, or 0
    char message[1024];
};

// All three return false, so that a caller can `return error_set(...)`.
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
// Appends ": " and the text of the current errno.
bool error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
// Puts context and ": " before the message that is there.
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
