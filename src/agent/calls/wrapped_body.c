// Branches are relative, so only the clauses have to move. They all become fat ones, in one section
// (ECMA-335 II.25.4).
#include "agent/calls/wrapped_body.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "formats/dotnet/il_body.h"
#include "wire/calls.h"

enum {
    PREFIX_STACK = 2,
    SECTION_HEADER_SIZE = 4,
    SMALL_CLAUSE_SIZE = 12,
};

struct fat_header {
    uint16_t flags;
    uint16_t max_stack;
    uint32_t code_size;
    uint32_t locals;
};

struct fat_clause {
    uint32_t flags;
    uint32_t try_begin;
    uint32_t try_size;
    uint32_t handler_begin;
    uint32_t handler_size;
    uint32_t type_or_filter;
};

static struct fat_header read_header(struct cursor *body)
{
    struct fat_header header = {0};
    if (body->size && (body->data[0] & IL_FAT_FORMAT) == IL_TINY_FORMAT) {
        return (struct fat_header){IL_FAT_HEADER_WORDS << 12 | IL_FAT_FORMAT, IL_TINY_MAX_STACK,
                                   cursor_u8(body) >> 2, 0};
    }
    cursor_read(body, &header, sizeof header);
    return header;
}

static struct fat_clause read_clause(struct cursor *body, bool is_fat, uint32_t shift)
{
    struct fat_clause clause = {0};
    if (is_fat) {
        cursor_read(body, &clause, sizeof clause);
    } else {
        clause.flags = cursor_u16(body);
        clause.try_begin = cursor_u16(body);
        clause.try_size = cursor_u8(body);
        clause.handler_begin = cursor_u16(body);
        clause.handler_size = cursor_u8(body);
        clause.type_or_filter = cursor_u32(body);
    }
    clause.try_begin += shift;
    clause.handler_begin += shift;
    clause.type_or_filter += clause.flags & IL_CLAUSE_FILTER ? shift : 0;
    return clause;
}

struct wrapped_body wrapped_body_make(struct cursor original, struct cursor prefix)
{
    static const uint8_t ending[] = {WIRE_CALLS_SKIP_FIRST_TIER};
    struct fat_header header = read_header(&original);
    const uint8_t *code = cursor_bytes(&original, header.code_size);
    uint32_t section = IL_SECTION_CLAUSES;
    if (header.flags & IL_MORE_SECTIONS) {
        cursor_bytes(&original, -((uintptr_t)original.data + original.position) % 4); // by address
        section = cursor_u32(&original);
    }
    bool is_fat = section & IL_SECTION_FAT;
    size_t clause_size = is_fat ? IL_FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE;
    size_t count = (section >> 8 & (is_fat ? 0xffffff : 0xff)) / clause_size;
    if (!code || header.flags >> 12 != IL_FAT_HEADER_WORDS ||
        (section & 0xff & ~IL_SECTION_FAT) != IL_SECTION_CLAUSES ||
        cursor_remaining(&original) < count * clause_size) {
        return (struct wrapped_body){0};
    }
    struct wrapped_body made = {.own_code_size = header.code_size};
    header.code_size += prefix.size + sizeof ending;
    header.max_stack = MAXIMUM(header.max_stack, PREFIX_STACK);
    size_t clauses = ALIGN_UP(sizeof header + header.code_size, 4);
    uint32_t section_size = SECTION_HEADER_SIZE + count * IL_FAT_CLAUSE_SIZE;
    made.size = clauses + (header.flags & IL_MORE_SECTIONS ? section_size : 0);
    made.bytes = calloc(1, clauses + section_size);
    if (!made.bytes) {
        return made;
    }
    memcpy(made.bytes, &header, sizeof header);
    uint8_t *at = made.bytes + sizeof header;
    cursor_read(&prefix, at, prefix.size);
    memcpy(at + prefix.size, code, made.own_code_size);
    memcpy(at + prefix.size + made.own_code_size, ending, sizeof ending);
    section = section_size << 8 | IL_SECTION_CLAUSES | IL_SECTION_FAT;
    memcpy(made.bytes + clauses, &section, sizeof section);
    struct fat_clause *moved = (void *)(made.bytes + clauses + SECTION_HEADER_SIZE);
    for (size_t i = 0; i < count; i++) {
        moved[i] = read_clause(&original, is_fat, (uint32_t)prefix.size);
    }
    return made;
}
