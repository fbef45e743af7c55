// Lengths of time as the command line spells them.
#pragma once

#include <stdint.h>

#include "base/error.h"

// Takes 30, 1.5s, 250ms, 500us, 5m, 2h, hh:mm:ss and dd:hh:mm:ss. Refuses zero.
bool duration_parse(const char *text, uint64_t *nanoseconds, struct error *error);
bool duration_parse_or_zero(const char *text, uint64_t *nanoseconds, struct error *error);

// When a run that began at `start` is to end. A duration of 0 means that none was given.
static inline uint64_t duration_end(uint64_t start, uint64_t duration_ns)
{
    return duration_ns ? start + duration_ns : UINT64_MAX;
}
