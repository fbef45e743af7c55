// One managed module's metadata, and its portable PDB if it has one.
#include "symbols/assembly.h"

#include <stdlib.h>

#include "base/memory.h"
#include "symbols/managed_name.h"
#include "symbols/metadata.h"
#include "symbols/portable_pdb.h"

enum {
    CLI_METADATA_OFFSET = 8,
    LONGEST_IDENTIFIER = 4096, // C# stops at 1,023
    // The low bit of a TypeOrMethodDef index.
    OWNED_BY_TYPE = 0,
    OWNED_BY_METHOD = 1,
};

struct assembly {
    struct metadata metadata;
    struct portable_pdb_reference reference;
    struct metadata *pdb;
    bool inflate_when_needed;
    struct buffer inflated;
};

struct assembly *assembly_open(const struct pe_image *image, struct error *error)
{
    struct cursor header = pe_image_directory(image, PE_DIRECTORY_CLI);
    cursor_seek(&header, CLI_METADATA_OFFSET);
    struct cursor section = pe_image_at(image, cursor_u32(&header));
    struct cursor root = cursor_slice(&section, cursor_u32(&header));
    struct assembly *assembly = memory_allocate(1, sizeof *assembly);
    if (!metadata_parse(&assembly->metadata, root, error)) {
        assembly_close(assembly);
        return NULL;
    }
    assembly->reference = portable_pdb_find_reference(image);
    return assembly;
}

void assembly_close(struct assembly *assembly)
{
    if (assembly) {
        buffer_free(&assembly->inflated);
        free(assembly->pdb);
        free(assembly);
    }
}

const char *assembly_name(const struct assembly *assembly)
{
    bool has_manifest = assembly->metadata.tables[TABLE_ASSEMBLY].count != 0;
    return metadata_string(&assembly->metadata,
                           has_manifest ? COLUMN_ASSEMBLY_NAME : COLUMN_MODULE_NAME, 1);
}

const struct metadata *assembly_metadata(const struct assembly *assembly)
{
    return &assembly->metadata;
}

// NULL if the name is empty or absurdly long.
static const char *identifier(const struct metadata *metadata, enum metadata_column column,
                              uint32_t row)
{
    const char *text = metadata_string(metadata, column, row);
    return *text && strnlen(text, LONGEST_IDENTIFIER) < LONGEST_IDENTIFIER ? text : NULL;
}

static void read_arguments(const struct metadata *metadata, uint32_t owner,
                           const char *const *given, size_t given_count,
                           struct managed_arguments *arguments)
{
    *arguments = (struct managed_arguments){0};
    for (uint32_t row = 0; (row = metadata_find(metadata, COLUMN_GENERIC_OWNER, owner, row));) {
        size_t number = metadata_value(metadata, COLUMN_GENERIC_NUMBER, row);
        if (number >= MANAGED_MOST_ARGUMENTS) {
            continue;
        }
        const char *argument = number < given_count ? given[number] : NULL;
        arguments->items[number] = managed_argument_is_unknown(argument)
                                       ? identifier(metadata, COLUMN_GENERIC_NAME, row)
                                       : argument;
        arguments->count = MAXIMUM(arguments->count, number + 1);
    }
}

// `outermost` holds the text of the first name, which alone carries the namespace.
static bool read_nesting(const struct metadata *metadata, uint32_t row, struct managed_type *type,
                         struct buffer *outermost)
{
    uint32_t rows[MANAGED_MOST_NESTING];
    size_t depth = 0;
    for (; row && depth < COUNT_OF(rows); row = metadata_enclosing_type(metadata, row)) {
        rows[depth++] = row;
    }
    if (row || !depth) {
        return false;
    }
    type->depth = depth;
    for (size_t i = 0; i < depth; i++) {
        type->nesting[i] = identifier(metadata, COLUMN_TYPE_NAME, rows[depth - 1 - i]);
        if (!type->nesting[i]) {
            return false;
        }
    }
    const char *namespace = identifier(metadata, COLUMN_TYPE_NAMESPACE, rows[depth - 1]);
    if (namespace) {
        buffer_append_format(outermost, "%s.%s", namespace, type->nesting[0]);
        type->nesting[0] = buffer_text(outermost);
    }
    return true;
}

bool assembly_type_name(struct assembly *assembly, uint32_t token, const char *const *arguments,
                        size_t argument_count, struct buffer *name)
{
    const struct metadata *metadata = &assembly->metadata;
    uint32_t row = metadata_row(metadata, TABLE_TYPE_DEF, token);
    CLEANUP(buffer_free) struct buffer outermost = {0};
    struct managed_type type;
    if (!read_nesting(metadata, row, &type, &outermost)) {
        return false;
    }
    read_arguments(metadata, row << 1 | OWNED_BY_TYPE, arguments, argument_count, &type.arguments);
    managed_name_append_type(name, &type);
    return true;
}

bool assembly_method_name(struct assembly *assembly, const struct method_instance *method,
                          struct buffer *name)
{
    const struct metadata *metadata = &assembly->metadata;
    uint32_t row = metadata_row(metadata, TABLE_METHOD_DEF, method->token);
    uint32_t owner = metadata_method_owner(metadata, row);
    const char *own_name = identifier(metadata, COLUMN_METHOD_NAME, row);
    CLEANUP(buffer_free) struct buffer outermost = {0};
    struct managed_type type;
    if (!own_name || !read_nesting(metadata, owner, &type, &outermost)) {
        return false;
    }
    struct managed_arguments arguments;
    read_arguments(metadata, owner << 1 | OWNED_BY_TYPE, method->type_arguments,
                   method->type_argument_count, &type.arguments);
    read_arguments(metadata, row << 1 | OWNED_BY_METHOD, method->method_arguments,
                   method->method_argument_count, &arguments);
    managed_name_append_method(name, &type, own_name, &arguments);
    return true;
}

bool assembly_use_embedded_pdb(struct assembly *assembly)
{
    bool present = assembly->reference.embedded.size != 0;
    assembly->inflate_when_needed = present && !assembly->pdb;
    return present;
}

const char *assembly_pdb_name(const struct assembly *assembly)
{
    return assembly->reference.file_name;
}

bool assembly_use_pdb(struct assembly *assembly, const void *bytes, size_t size,
                      struct error *error)
{
    struct metadata pdb;
    if (!portable_pdb_parse(&pdb, &assembly->reference, cursor_make(bytes, size), error)) {
        return false;
    }
    free(assembly->pdb);
    assembly->pdb = memory_copy(&pdb, sizeof pdb);
    assembly->inflate_when_needed = false;
    return true;
}

bool assembly_source_line(struct assembly *assembly, uint32_t method_token, uint32_t il_offset,
                          struct buffer *file, uint32_t *line)
{
    if (assembly->inflate_when_needed) {
        assembly->inflate_when_needed = false;
        struct error ignored;
        struct buffer *bytes = &assembly->inflated;
        if (!portable_pdb_inflate(&assembly->reference, bytes) ||
            !assembly_use_pdb(assembly, bytes->data, bytes->size, &ignored)) {
            buffer_free(bytes);
        }
    }
    uint32_t row = metadata_row(&assembly->metadata, TABLE_METHOD_DEF, method_token);
    return assembly->pdb && row &&
           portable_pdb_source_line(assembly->pdb, row, il_offset, file, line);
}
