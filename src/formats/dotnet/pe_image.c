// A view of a PE file's headers and sections. The machine field is never read: ReadyToRun images
// for Linux hold a disguised value there.
#include "formats/dotnet/pe_image.h"

enum {
    DOS_SIGNATURE = 0x5a4d,
    DOS_PE_OFFSET = 0x3c,
    PE_SIGNATURE = 0x4550,
    MAGIC_PE32 = 0x10b,
    MAGIC_PE32_PLUS = 0x20b,
    // Offsets in the optional header.
    IMAGE_SIZE_OFFSET = 56,
    PE32_DIRECTORY_COUNT_OFFSET = 92,
    PE32_PLUS_DIRECTORY_COUNT_OFFSET = 108,

    CLI_METADATA_OFFSET = 8,
    CLI_NATIVE_HEADER_OFFSET = 64,
    DIRECTORY_SIZE = 8,
    SECTION_SIZE = 40,
    DEBUG_ENTRY_SIZE = 28,
};

struct section {
    uint32_t loaded_size;
    uint32_t rva;
    uint32_t file_size;
    uint32_t file_offset;
};

static bool next_section(struct cursor *sections, struct section *section)
{
    struct cursor header = cursor_slice(sections, SECTION_SIZE);
    cursor_bytes(&header, 8); // the name
    return cursor_read(&header, section, sizeof *section);
}

bool pe_image_parse(struct pe_image *image, const void *bytes, size_t size, enum pe_layout layout,
                    struct error *error)
{
    *image = (struct pe_image){.bytes = cursor_make(bytes, size), .layout = layout};
    struct cursor file = image->bytes;
    uint16_t dos_signature = cursor_u16(&file);
    cursor_seek(&file, DOS_PE_OFFSET);
    cursor_seek(&file, cursor_u32(&file));
    if (dos_signature != DOS_SIGNATURE || cursor_u32(&file) != PE_SIGNATURE) {
        return error_set(error, "not a PE file");
    }
    cursor_u16(&file); // the machine
    size_t section_count = cursor_u16(&file);
    cursor_bytes(&file, 12); // the time stamp and the COFF symbol table
    size_t optional_size = cursor_u16(&file);
    cursor_u16(&file); // the characteristics
    struct cursor optional = cursor_slice(&file, optional_size);
    image->sections = cursor_slice(&file, section_count * SECTION_SIZE);

    uint16_t magic = cursor_u16(&optional);
    cursor_seek(&optional, IMAGE_SIZE_OFFSET);
    image->loaded_size = cursor_u32(&optional);
    cursor_seek(&optional, magic == MAGIC_PE32 ? PE32_DIRECTORY_COUNT_OFFSET
                                               : PE32_PLUS_DIRECTORY_COUNT_OFFSET);
    size_t directory_count = cursor_u32(&optional);
    image->directories = cursor_slice(&optional, directory_count * DIRECTORY_SIZE);
    if (file.failed || optional.failed || (magic != MAGIC_PE32 && magic != MAGIC_PE32_PLUS)) {
        return error_set(error, "the PE headers are cut short or damaged");
    }

    uint64_t end = file.position;
    struct section section;
    for (struct cursor sections = image->sections; next_section(&sections, &section);) {
        end = MAXIMUM(end, (uint64_t)section.file_offset + section.file_size);
    }
    if (end > UINT32_MAX) {
        return error_set(error, "a PE section ends beyond 4 GiB");
    }
    image->file_size = (uint32_t)end;
    return true;
}

struct cursor pe_image_at(const struct pe_image *image, uint32_t rva)
{
    bool loaded = image->layout == PE_LAYOUT_LOADED;
    struct cursor bytes = image->bytes;
    struct section section;
    for (struct cursor sections = image->sections; next_section(&sections, &section);) {
        uint32_t size = section.loaded_size ? section.loaded_size : section.file_size;
        if (!loaded) {
            size = MINIMUM(size, section.file_size);
        }
        if (rva >= section.rva && rva - section.rva < size) {
            size_t offset = rva - section.rva;
            cursor_seek(&bytes, (loaded ? section.rva : section.file_offset) + offset);
            return cursor_slice(&bytes, MINIMUM(size - offset, cursor_remaining(&bytes)));
        }
    }
    bytes.failed = true;
    return cursor_slice(&bytes, 0);
}

uint64_t pe_image_file_offset(const struct pe_image *image, uint32_t rva)
{
    struct section section;
    for (struct cursor sections = image->sections; next_section(&sections, &section);) {
        if (rva >= section.rva && rva - section.rva < section.file_size) {
            return (uint64_t)section.file_offset + (rva - section.rva);
        }
    }
    return 0;
}

struct cursor pe_image_directory(const struct pe_image *image, enum pe_directory directory)
{
    struct cursor entry = image->directories;
    cursor_seek(&entry, (size_t)directory * DIRECTORY_SIZE);
    struct cursor bytes = pe_image_at(image, cursor_u32(&entry));
    return cursor_slice(&bytes, cursor_u32(&entry));
}

struct cursor pe_image_metadata(const struct pe_image *image)
{
    struct cursor header = pe_image_directory(image, PE_DIRECTORY_CLI);
    cursor_seek(&header, CLI_METADATA_OFFSET);
    struct cursor section = pe_image_at(image, cursor_u32(&header));
    return cursor_slice(&section, cursor_u32(&header));
}

bool pe_image_is_precompiled(const struct pe_image *image)
{
    struct cursor header = pe_image_directory(image, PE_DIRECTORY_CLI);
    cursor_seek(&header, CLI_NATIVE_HEADER_OFFSET);
    return cursor_u32(&header) != 0;
}

bool pe_image_debug_entry(const struct pe_image *image, size_t index, struct pe_debug_entry *entry)
{
    struct cursor entries = pe_image_directory(image, PE_DIRECTORY_DEBUG);
    cursor_seek(&entries, index * DEBUG_ENTRY_SIZE);
    cursor_u32(&entries); // the characteristics
    entry->stamp = cursor_u32(&entries);
    cursor_u16(&entries); // the major version
    entry->minor_version = cursor_u16(&entries);
    entry->type = cursor_u32(&entries);
    uint32_t size = cursor_u32(&entries);
    struct cursor data = pe_image_at(image, cursor_u32(&entries));
    entry->data = cursor_slice(&data, size);
    cursor_u32(&entries); // the file offset
    return !entries.failed;
}
