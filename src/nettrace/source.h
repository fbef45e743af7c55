// Brings a trace's bytes from a file or a pipe, and inflates them if they are gzip.
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef bool nettrace_consumer(void *context, const void *bytes, size_t size, struct error *error);

// Hands over bytes as soon as they arrive, until the input ends or the consumer fails. "-" is
// standard input. An error does not name the path.
bool nettrace_source_read(const char *path, nettrace_consumer *consume, void *context,
                          struct error *error);
