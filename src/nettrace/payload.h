// Walks an event's payload by the fields that its metadata, or a schema of the caller's, gives.
#pragma once

#include "base/error.h"
#include "nettrace/trace.h"

enum nettrace_value_kind {
    NETTRACE_VALUE_BOOLEAN,  // `number`
    NETTRACE_VALUE_SIGNED,   // `signed_number`
    NETTRACE_VALUE_UNSIGNED, // `number`
    NETTRACE_VALUE_REAL,     // `real`
    NETTRACE_VALUE_TIME,     // `number`: units of 100 ns since 1601, in UTC
    NETTRACE_VALUE_TEXT,     // `bytes`, then a NUL: a string, a character or an array of them
    NETTRACE_VALUE_GUID,     // `bytes`
    NETTRACE_VALUE_DECIMAL,  // `bytes`
    NETTRACE_VALUE_OBJECT,   // its fields follow, then its end
    NETTRACE_VALUE_OBJECT_END,
    NETTRACE_VALUE_ARRAY, // its elements follow, then its end
    NETTRACE_VALUE_ARRAY_END,
};

// Lasts until the visitor returns.
struct nettrace_value {
    enum nettrace_value_kind kind;
    const struct nettrace_field *field;
    union {
        uint64_t number;
        int64_t signed_number;
        double real;
    };
    const char *bytes;
    size_t size;
};

typedef void nettrace_visitor(void *context, const struct nettrace_value *value);

// Bytes after the last field are ignored. On failure, the values before the bad one have been
// visited, and every object and array that was begun has been ended.
bool nettrace_walk_payload(const struct nettrace_field *fields, size_t field_count,
                           const void *payload, size_t size, nettrace_visitor *visit, void *context,
                           struct error *error);
