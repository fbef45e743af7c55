// Groups a core's mappings by file, and tells from each file's headers which pages are constant.
#include "process/core_binaries.h"

#include <elf.h>
#include <errno.h>
#include <fts.h>
#include <stdlib.h>

#include "base/memory.h"
#include "formats/dotnet/pe_image.h"
#include "process/mappings.h"

enum {
    PAGE = 4096,
    HEADER_SIZE = 1024,
    BUNDLE_ALIGNMENT = 16,
    MOST_CANDIDATES = 1 << 20,
    MOST_ASSEMBLIES = 4096, // in one file
    // In a PE section's header. The top three bits of its flags are write, read and execute.
    SECTION_FILE_OFFSET = 20,
    SECTION_FLAGS = 36,
    SECTION_SIZE = 40,
};

static void take_elf_headers(struct core_binary *binary, uint64_t base, struct cursor start)
{
    Elf64_Ehdr header;
    if (!cursor_read(&start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || !cursor_seek(&start, header.e_phoff)) {
        return;
    }
    binary->segments = cursor_slice(&start, header.e_phnum * sizeof(Elf64_Phdr));
    binary->base = base;
    binary->bias = header.e_type == ET_DYN ? base : 0;
    struct cursor segments = binary->segments;
    for (Elf64_Phdr segment; cursor_read(&segments, &segment, sizeof segment);) {
        if (segment.p_type == PT_LOAD) {
            binary->zeros = binary->bias + segment.p_vaddr + segment.p_filesz;
            binary->end = binary->bias + segment.p_vaddr + segment.p_memsz;
        }
    }
}

static void take_headers(const struct core_file *core, struct core_binary *binary,
                         const struct core_mapped_file *mapped)
{
    struct cursor start =
        core_file_at(core, mapped->begin, MINIMUM(PAGE + HEADER_SIZE, mapped->end - mapped->begin));
    if (mapped->offset == 0 && !binary->segments.size) {
        take_elf_headers(binary, mapped->begin, start);
    }
    // An assembly in a single-file application need not start at a page's start.
    size_t reach = binary->segments.size || mapped->offset ? PAGE : 1;
    for (size_t at = 0; at < MINIMUM(reach, start.size); at += BUNDLE_ALIGNMENT) {
        struct pe_image image;
        struct error ignored;
        struct cursor headers = cursor_make(start.data + at, MINIMUM(start.size - at, HEADER_SIZE));
        if (start.data[at] == 'M' && binary->assemblies.count < MOST_ASSEMBLIES &&
            pe_image_parse(&image, headers.data, headers.size, PE_LAYOUT_FILE, &ignored)) {
            headers.size = (size_t)(image.sections.data + image.sections.size - headers.data);
            array_push(&binary->assemblies, (struct core_assembly){mapped->offset + at, headers});
        }
    }
}

struct core_binary *core_binaries_find(struct core_binaries *binaries, const char *path)
{
    const uint64_t *index =
        map_find(&binaries->by_path, (uintptr_t)intern_string(&binaries->paths, path));
    return index ? &binaries->list.items[*index] : NULL;
}

static struct core_binary *add_binary(struct core_binaries *binaries, const char *path)
{
    struct core_binary binary = {.path = memory_copy_string(path)};
    size_t length = strlen(path) - MINIMUM(strlen(path), strlen(MAPPING_DELETED));
    binary.was_deleted = strcmp(path + length, MAPPING_DELETED) == 0;
    binary.path[binary.was_deleted ? length : strlen(path)] = '\0';
    array_push(&binaries->list, binary);
    // The plain path stands for a deleted file too, unless a file that has replaced it is mapped.
    const char *names[] = {path, binary.path};
    for (size_t i = 0; i < (core_binaries_find(binaries, binary.path) ? 1 : 2); i++) {
        *map_insert(&binaries->by_path, (uintptr_t)intern_string(&binaries->paths, names[i])) =
            binaries->list.count - 1;
    }
    return &binaries->list.items[binaries->list.count - 1];
}

static bool list_candidates(struct core_binaries *binaries, const char *folder, struct error *error)
{
    char *roots[] = {(char *)folder, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    FTSENT *entry = walk ? fts_read(walk) : NULL;
    bool is_folder = entry && entry->fts_info == FTS_D;
    while (is_folder && binaries->candidates.count < MOST_CANDIDATES && (entry = fts_read(walk))) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) {
            array_push(&binaries->candidates, memory_copy_string(entry->fts_path));
        }
    }
    if (walk) {
        fts_close(walk);
    }
    return is_folder || error_set(error, "--binaries %s is not a folder that you may read", folder);
}

bool core_binaries_open(struct core_binaries *binaries, const struct core_file *core,
                        const char *folder, struct error *error)
{
    binaries->core = core;
    binaries->has_folder = folder != NULL;
    uint64_t entry = core_file_auxiliary(core, AT_ENTRY);
    size_t executable = SIZE_MAX;
    array_for_each (mapped, &core->files) {
        struct core_binary *binary = core_binaries_find(binaries, mapped->path);
        if (!binary || (binary->was_deleted && strcmp(binary->path, mapped->path) == 0)) {
            binary = add_binary(binaries, mapped->path);
        }
        size_t index = (size_t)(binary - binaries->list.items);
        array_push(&binary->mappings, binaries->owners.count);
        array_push(&binaries->owners, index);
        take_headers(core, binary, mapped);
        executable = entry >= mapped->begin && entry < mapped->end ? index : executable;
    }
    binaries->executable = executable == SIZE_MAX ? NULL : &binaries->list.items[executable];
    return !folder || list_candidates(binaries, folder, error);
}

void core_binaries_free(struct core_binaries *binaries)
{
    array_for_each (binary, &binaries->list) {
        free(binary->path);
        free(binary->found_at);
        file_unmap(&binary->file);
        array_free(&binary->mappings);
        array_free(&binary->assemblies);
    }
    array_for_each (path, &binaries->candidates) {
        free(*path);
    }
    array_free(&binaries->list);
    array_free(&binaries->owners);
    array_free(&binaries->candidates);
    intern_free(&binaries->paths);
    map_free(&binaries->by_path);
}

// As they were when it was loaded: what is read-only after relocation counts as writable.
static uint32_t segment_permissions(const struct core_binary *binary, uint64_t begin, uint64_t end)
{
    uint32_t flags = 0;
    struct cursor segments = binary->segments;
    for (Elf64_Phdr segment; cursor_read(&segments, &segment, sizeof segment);) {
        uint64_t start = binary->bias + segment.p_vaddr;
        if (segment.p_type == PT_LOAD && start < end && begin < start + segment.p_memsz) {
            flags |= segment.p_flags;
        }
    }
    return flags;
}

// Of the sections that such a mapping could be of. Small ones share a page of the file.
static uint32_t section_permissions(const struct core_binary *binary,
                                    const struct core_mapped_file *mapped)
{
    uint32_t flags = 0;
    array_for_each (assembly, &binary->assemblies) {
        struct pe_image image;
        struct error ignored;
        pe_image_parse(&image, assembly->headers.data, assembly->headers.size, PE_LAYOUT_FILE,
                       &ignored);
        for (uint32_t section[SECTION_SIZE / 4];
             cursor_read(&image.sections, section, SECTION_SIZE);) {
            uint32_t bits = section[SECTION_FLAGS / 4] >> 29;
            if (assembly->offset + section[SECTION_FILE_OFFSET / 4] - mapped->offset < PAGE) {
                flags |= PF_R | (bits & 1 ? PF_X : 0) | (bits & 4 ? PF_W : 0);
            }
        }
    }
    return flags;
}

// createdump gives permissions only with the pages that it saves, and one of its segments may run
// on into the next mapping.
uint32_t core_binaries_permissions(const struct core_binaries *binaries, size_t index)
{
    const struct core_file *core = binaries->core;
    const struct core_mapped_file *mapped = &core->files.items[index];
    const struct core_binary *binary = &binaries->list.items[binaries->owners.items[index]];
    uint32_t overlapping = 0;
    for (size_t i = core_file_segment_from(core, mapped->begin);
         i < core->segments.count && core->segments.items[i].begin < mapped->end; i++) {
        overlapping = core->segments.items[i].flags;
        if (core->segments.items[i].begin >= mapped->begin) {
            return overlapping;
        }
    }
    uint32_t flags = mapped->begin >= binary->base && mapped->begin < binary->end
                         ? segment_permissions(binary, mapped->begin, mapped->end)
                         : section_permissions(binary, mapped);
    // A memfd of which nothing was saved is most often only reserved.
    return flags ? flags : overlapping ? overlapping : binary->was_deleted ? 0 : PF_R;
}

static uint64_t mapped_end(const void *mapped)
{
    return ((const struct core_mapped_file *)mapped)->end;
}

struct cursor core_binaries_at(struct core_binaries *binaries, uint64_t address, size_t size)
{
    size_t index = array_first_ending_after(&binaries->core->files, address, mapped_end);
    const struct core_mapped_file *mapped = binaries->core->files.items + index;
    if (index == binaries->core->files.count || address < mapped->begin) {
        return cursor_make(NULL, 0);
    }
    struct core_binary *binary = &binaries->list.items[binaries->owners.items[index]];
    uint64_t page = address / PAGE * PAGE;
    uint32_t flags =
        core_binaries_permissions(binaries, index) | segment_permissions(binary, page, page + PAGE);
    if ((flags & (PF_R | PF_W)) != PF_R) {
        return cursor_make(NULL, 0);
    }
    core_binaries_seek(binaries, binary);
    struct cursor bytes = cursor_make(binary->file.data, ALIGN_UP(binary->file.size, PAGE));
    cursor_seek(&bytes, mapped->offset + (address - mapped->begin));
    return cursor_slice(&bytes,
                        MINIMUM(MINIMUM(size, mapped->end - address), cursor_remaining(&bytes)));
}
