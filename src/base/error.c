// Formats error messages.
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Formats into a copy, so that the old message may be one of the arguments.
static void compose(struct error *error, const char *format, va_list arguments, const char *tail)
{
    char message[sizeof error->message];
    int length = vsnprintf(message, sizeof message, format, arguments);
    if (*tail && length >= 0 && (size_t)length < sizeof message) {
        size_t room = sizeof message - (size_t)length;
        snprintf(message + length, room, ": %.*s", (int)room, tail);
    }
    memcpy(error->message, message, sizeof message);
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, "");
    va_end(arguments);
    error->number = 0;
    return false;
}

bool error_set_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, strerror(number));
    va_end(arguments);
    error->number = number;
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, error->message);
    va_end(arguments);
    return false;
}
