// Streams JSON to a file: `struct json_writer json = {.out = stdout};`. Commas come by themselves,
// and a newline follows each top-level value. `key` is the member's name inside an object, and NULL
// elsewhere. Text becomes valid UTF-8 that is safe on a terminal and inside an HTML <script>.
// Write errors stay in the stream, for ferror(). One thread at a time may use the stream.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json_writer {
    FILE *out;
    unsigned depth;
    bool needs_comma;
};

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

// NULL is written as null.
void json_write_string(struct json_writer *json, const char *key, const char *text);
void json_write_unsigned(struct json_writer *json, const char *key, uint64_t value);
void json_write_signed(struct json_writer *json, const char *key, int64_t value);
// Reads back as the same double. Infinities and NaN are written as null.
void json_write_double(struct json_writer *json, const char *key, double value);
void json_write_bool(struct json_writer *json, const char *key, bool value);
void json_write_null(struct json_writer *json, const char *key);
