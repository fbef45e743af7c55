// A view of a PE file's headers and sections. It owns nothing: the bytes must outlive it.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum pe_layout {
    PE_LAYOUT_FILE,   // sections at their file offsets
    PE_LAYOUT_LOADED, // sections at their RVAs
};

enum pe_directory {
    PE_DIRECTORY_EXCEPTION = 3,
    PE_DIRECTORY_DEBUG = 6,
    PE_DIRECTORY_CLI = 14,
};

struct pe_image {
    struct cursor bytes;
    enum pe_layout layout;
    uint32_t loaded_size; // SizeOfImage
    uint32_t file_size;   // the end of the last section in the file
    struct cursor directories;
    struct cursor sections;
};

// Needs only the headers: `size` may be less than the whole image, or more.
bool pe_image_parse(struct pe_image *image, const void *bytes, size_t size, enum pe_layout layout,
                    struct error *error);
// From an RVA to the end of its section; a failed cursor if there is none.
struct cursor pe_image_at(const struct pe_image *image, uint32_t rva);
// Where in the file an RVA lies, from the headers alone; 0 if nowhere.
uint64_t pe_image_file_offset(const struct pe_image *image, uint32_t rva);
// An empty or failed cursor if the image has no such directory.
struct cursor pe_image_directory(const struct pe_image *image, enum pe_directory directory);
// The same for the root of its .NET metadata.
struct cursor pe_image_metadata(const struct pe_image *image);
// Whether it has ReadyToRun code, in itself or in a composite image.
bool pe_image_is_precompiled(const struct pe_image *image);

enum pe_debug_type {
    PE_DEBUG_CODEVIEW = 2,
    PE_DEBUG_EMBEDDED_PDB = 17,
};

struct pe_debug_entry {
    uint32_t stamp;
    uint16_t minor_version;
    uint32_t type;
    struct cursor data;
};

// An entry of the debug directory; false past the last one.
bool pe_image_debug_entry(const struct pe_image *image, size_t index, struct pe_debug_entry *entry);
