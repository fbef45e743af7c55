// Small macros with no dependencies; the agent may use them too.
#pragma once

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MINIMUM(a, b) ((a) < (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))
// `alignment` is a power of two.
#define ALIGN_UP(value, alignment) (((value) + (alignment)-1) & ~(__typeof__(value))((alignment)-1))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define UNUSED __attribute__((unused))
// Calls function(&variable) when the variable leaves its scope.
#define CLEANUP(function) __attribute__((cleanup(function)))
