// Opens a library's file if its build id is that of the one in memory, and otherwise rebuilds the
// file from memory, as for the vDSO or after a package upgrade.
#include "stacks/libraries.h"

#include <elf.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"
#include "stacks/unwind/x86_64_decode.h"

enum {
    PAGE = 4096,
    LARGEST_COPY = 256 * 1024 * 1024
};

#define X86_64_MUSL "ld-musl-x86_64.so.1"
#define OWN_EXECUTABLE "/proc/self/exe"

static const struct {
    const char *prefix;
    enum code_kind kind;
} runtime_parts[] = {
    {"libcoreclr", CODE_KIND_RUNTIME},
    {"libclrjit", CODE_KIND_JIT},
    {"libclrgc", CODE_KIND_GC},
};

static bool next_loaded_segment(struct cursor *segments, Elf64_Phdr *segment)
{
    while (cursor_read(segments, segment, sizeof *segment)) {
        if (segment->p_type == PT_LOAD) {
            return true;
        }
    }
    return false;
}

static struct elf_image *open_file(struct process *process, const char *path,
                                   struct cursor build_id)
{
    int descriptor = process_open_file(process, path);
    struct error ignored;
    struct elf_image *image = descriptor >= 0 ? elf_image_open(descriptor, &ignored) : NULL;
    const uint8_t *bytes = NULL;
    if (image && (elf_image_build_id(image, &bytes) != build_id.size ||
                  (build_id.size && memcmp(bytes, build_id.data, build_id.size) != 0))) {
        elf_image_close(image);
        return NULL;
    }
    return image;
}

static struct elf_image *copy_from_memory(struct process *process, uint64_t bias,
                                          struct cursor segments)
{
    size_t size = 0;
    Elf64_Phdr segment;
    for (struct cursor rest = segments; next_loaded_segment(&rest, &segment);) {
        if (segment.p_offset > LARGEST_COPY || segment.p_filesz > LARGEST_COPY) {
            return NULL;
        }
        size = MAXIMUM(size, segment.p_offset + segment.p_filesz);
    }
    uint8_t *bytes = memory_allocate(size, 1);
    while (next_loaded_segment(&segments, &segment)) {
        uint64_t address = bias + segment.p_vaddr;
        if (process_read(process, address, bytes + segment.p_offset, segment.p_filesz)) {
            continue;
        }
        // A dump may have just those pages of the unwind tables that its stacks need.
        for (size_t at = 0, step; at < segment.p_filesz; at += step) {
            step = MINIMUM(PAGE - (address + at) % PAGE, segment.p_filesz - at);
            process_read(process, address + at, bytes + segment.p_offset + at, step);
        }
    }
    struct error ignored;
    return elf_image_from_memory(bytes, size, &ignored);
}

// A debug file may be in the target's file system or, for a sidecar, in ours.
static void add_debug_file(struct process *process, struct elf_image *image, const char *path)
{
    CLEANUP(buffer_free) struct buffer paths = {0};
    elf_image_debug_paths(image, path, &paths);
    for (struct cursor rest = cursor_make(paths.data, paths.size); cursor_remaining(&rest);) {
        const char *candidate = cursor_string(&rest);
        int descriptor = process_open_file(process, candidate);
        descriptor = descriptor >= 0 ? descriptor : file_open_regular(candidate);
        if (descriptor >= 0 && elf_image_add_debug_file(image, descriptor)) {
            return;
        }
    }
}

// On Debian, the name that musl is loaded by is a link, and the kernel's map has where it leads.
static const char *usual_name(const char *path)
{
    return strstr(path, "/x86_64-linux-musl/libc.so")    ? X86_64_MUSL
           : strstr(path, "/aarch64-linux-musl/libc.so") ? "ld-musl-aarch64.so.1"
                                                         : file_base_name(path);
}

// For a file with no build id. Those of a dump are judged as they are sought.
static bool was_replaced(struct process *process, uint64_t address)
{
    const struct mapping *mapping =
        process->backend->is_frozen ? NULL : mappings_find(process_list_mappings(process), address);
    return mapping && strstr(mapping->path, MAPPING_DELETED);
}

static struct library *open_library(struct process *process, uint64_t bias,
                                    struct cursor description)
{
    const char *path = cursor_string(&description);
    struct cursor build_id = cursor_slice(&description, cursor_u8(&description));
    struct library *library = memory_allocate(1, sizeof *library);
    *library = (struct library){.bias = bias, .begin = UINT64_MAX, .kind = CODE_KIND_NATIVE};
    Elf64_Phdr segment;
    for (struct cursor rest = description; next_loaded_segment(&rest, &segment);) {
        library->begin = MINIMUM(library->begin, bias + segment.p_vaddr);
        library->end = MAXIMUM(library->end, bias + segment.p_vaddr + segment.p_memsz);
    }
    library->file_name =
        memory_copy_string(path[0] ? usual_name(path) : process->target->executable);
    if (build_id.size || !path[0] || !was_replaced(process, library->begin)) {
        library->image = open_file(process, path[0] ? path : OWN_EXECUTABLE, build_id);
    }
    if (!library->image) {
        library->image = copy_from_memory(process, bias, description);
    }
    if (library->image) {
        add_debug_file(process, library->image, path[0] ? path : OWN_EXECUTABLE);
        library->kind = elf_image_is_runtime(library->image) ? CODE_KIND_RUNTIME : library->kind;
    }
    for (size_t i = 0; i < COUNT_OF(runtime_parts); i++) {
        const char *prefix = runtime_parts[i].prefix;
        if (strncmp(library->file_name, prefix, strlen(prefix)) == 0) {
            library->kind = runtime_parts[i].kind;
        }
    }
    return library;
}

struct library *libraries_get(struct libraries *libraries, uint64_t bias, struct cursor description)
{
    CLEANUP(buffer_free) struct buffer key = {0};
    buffer_append(&key, description.data, description.size);
    buffer_append(&key, &bias, sizeof bias);
    bool is_new;
    uint32_t number = intern_add(&libraries->descriptions, key.data, key.size, &is_new);
    if (is_new) {
        array_push(&libraries->list,
                   open_library(libraries->process, bias, cursor_make(key.data, description.size)));
    }
    return libraries->list.items[number];
}

// The library's own address of the function that the process has bound to the name, or 0.
static uint64_t find_symbol(struct link *link, const struct library *library, const char *name)
{
    struct wire_range symbol;
    link_request(link, WIRE_FIND_SYMBOL, NULL, 0, name);
    link_reply(link, &symbol);
    bool is_inside = symbol.address >= library->begin && symbol.address < library->end;
    return is_inside ? symbol.address - library->bias : 0;
}

// The variant of memmove, say, that the loader picked for this CPU has no symbol of its own.
static void add_indirect_names(struct link *link, struct library *library)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    elf_image_indirect_names(library->image, &names);
    for (struct cursor rest = cursor_make(names.data, names.size); cursor_remaining(&rest);) {
        const char *name = cursor_string(&rest);
        uint64_t address = find_symbol(link, library, name);
        if (address) {
            elf_image_add_name(library->image, address, name);
        }
    }
}

bool libraries_is_x86_64_musl(const struct library *library)
{
    return library->image && strcmp(library->file_name, X86_64_MUSL) == 0;
}

// These are written in assembly, and neither their symbols nor a table says where they end.
static void add_musl_names(struct link *link, struct library *library)
{
    static const char *const names[] = {"memcpy", "memmove", "memset"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint64_t address = find_symbol(link, library, names[i]);
        size_t size =
            address ? x86_64_function_size(elf_image_segment(library->image, address)) : 0;
        elf_image_add_function(library->image, address, size, names[i]);
    }
}

bool libraries_name(struct libraries *libraries, struct library *library, uint64_t address,
                    struct buffer *name)
{
    if (!library->image) {
        return false;
    }
    if (!library->has_indirect_names && libraries->link) {
        library->has_indirect_names = true;
        add_indirect_names(libraries->link, library);
        if (libraries_is_x86_64_musl(library)) {
            add_musl_names(libraries->link, library);
        }
    }
    return elf_image_name(library->image, address - library->bias, name);
}

void libraries_free(struct libraries *libraries)
{
    array_for_each (library, &libraries->list) {
        elf_image_close((*library)->image);
        free((*library)->file_name);
        free(*library);
    }
    array_free(&libraries->list);
    intern_free(&libraries->descriptions);
}
