// Streams JSON to a file.
#include "base/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/unicode.h"

// '<' could end a <script>; the rest act on a terminal, end a line or turn the text's direction.
static bool needs_escape(uint32_t code_point)
{
    return code_point < ' ' || code_point == '<' || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

static void put_quoted(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        const char *start = text;
        uint32_t code_point = utf8_next(&text);
        if (code_point == '"' || code_point == '\\') {
            putc_unlocked('\\', out);
            putc_unlocked(*start, out);
        } else if (needs_escape(code_point) || code_point == UNICODE_REPLACEMENT) {
            fprintf(out, "\\u%04" PRIx32, code_point);
        } else {
            for (; start < text; start++) {
                putc_unlocked(*start, out);
            }
        }
    }
    putc_unlocked('"', out);
}

// Large outputs are mostly integers, and printf would take most of their time.
static void put_digits(FILE *out, uint64_t value)
{
    char digits[20];
    size_t count = 0;
    do {
        digits[count++] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    while (count) {
        putc_unlocked(digits[--count], out);
    }
}

static void begin_value(struct json_writer *json, const char *key)
{
    if (json->needs_comma) {
        putc_unlocked(',', json->out);
    }
    if (key) {
        put_quoted(json->out, key);
        putc_unlocked(':', json->out);
    }
}

static void end_value(struct json_writer *json)
{
    json->needs_comma = json->depth > 0;
    if (json->depth == 0) {
        putc_unlocked('\n', json->out);
    }
}

static void begin_container(struct json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

static void end_container(struct json_writer *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->depth--;
    end_value(json);
}

static void write_literal(struct json_writer *json, const char *key, const char *literal)
{
    begin_value(json, key);
    fputs(literal, json->out);
    end_value(json);
}

void json_begin_object(struct json_writer *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json_writer *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json_writer *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json_writer *json)
{
    end_container(json, ']');
}

void json_write_string(struct json_writer *json, const char *key, const char *text)
{
    if (!text) {
        json_write_null(json, key);
        return;
    }
    begin_value(json, key);
    put_quoted(json->out, text);
    end_value(json);
}

void json_write_unsigned(struct json_writer *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    put_digits(json->out, value);
    end_value(json);
}

void json_write_signed(struct json_writer *json, const char *key, int64_t value)
{
    begin_value(json, key);
    if (value < 0) {
        putc_unlocked('-', json->out);
    }
    put_digits(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value);
    end_value(json);
}

void json_write_double(struct json_writer *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_write_null(json, key);
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value) {
        snprintf(text, sizeof text, "%.17g", value);
    }
    write_literal(json, key, text);
}

void json_write_bool(struct json_writer *json, const char *key, bool value)
{
    write_literal(json, key, value ? "true" : "false");
}

void json_write_null(struct json_writer *json, const char *key)
{
    write_literal(json, key, "null");
}
