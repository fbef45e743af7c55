// Finds the library that holds an address, and reads its path, build id and segments afresh.
#include "agent/code/native_code.h"

#include <limits.h>

#include "agent/system/loaded_libraries.h"
#include "agent/system/safe_memory.h"
#include "base/macros.h"
#include "wire/code.h"

enum {
    NOTES_LIMIT = 4096
};

static bool holds(const struct loaded_library *library, const struct library_segments *segments,
                  uintptr_t address)
{
    for (size_t i = 0; i < segments->count; i++) {
        const Elf64_Phdr *segment = &segments->items[i];
        if (segment->p_type == PT_LOAD &&
            address - library->bias - segment->p_vaddr < segment->p_memsz) {
            return true;
        }
    }
    return false;
}

static struct cursor find_build_id(const struct loaded_library *library,
                                   const struct library_segments *segments,
                                   uint8_t copy[NOTES_LIMIT])
{
    for (size_t i = 0; i < segments->count; i++) {
        const Elf64_Phdr *segment = &segments->items[i];
        uintptr_t address = library->bias + segment->p_vaddr;
        size_t size = MINIMUM(segment->p_memsz, NOTES_LIMIT);
        if (segment->p_type != PT_NOTE || !holds(library, segments, address) ||
            !safe_memory_read(address, copy, size)) {
            continue;
        }
        struct cursor notes = cursor_make(copy, size);
        for (Elf64_Nhdr note; cursor_read(&notes, &note, sizeof note);) {
            const uint8_t *owner = cursor_bytes(&notes, ALIGN_UP((size_t)note.n_namesz, 4));
            struct cursor content = cursor_slice(&notes, note.n_descsz);
            if (!notes.failed && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
                memcmp(owner, "GNU", 4) == 0 && content.size <= UINT8_MAX) {
                return content;
            }
            cursor_seek(&notes, ALIGN_UP(notes.position, 4));
        }
    }
    return cursor_make(NULL, 0);
}

static bool describe_if_holder(const struct loaded_library *library, uintptr_t address,
                               struct reply *reply)
{
    struct library_segments segments;
    char path[PATH_MAX];
    if (address < library->begin || address >= library->end ||
        !library_read_segments(library, &segments) || !holds(library, &segments, address) ||
        !library_read_path(library, path, sizeof path)) {
        return false;
    }
    uint8_t notes[NOTES_LIMIT];
    struct cursor build_id = find_build_id(library, &segments, notes);
    // It may have been unloaded meanwhile, and another library may have taken its place.
    char path_now[PATH_MAX];
    if (!library_read_segments(library, &segments) ||
        !library_read_path(library, path_now, sizeof path_now) || strcmp(path, path_now) != 0) {
        return false;
    }
    struct wire_code code = {.start = library->bias, .kind = WIRE_CODE_NATIVE};
    reply_set(reply, code);
    reply_append(reply, path, strlen(path) + 1);
    reply_append_byte(reply, (uint8_t)build_id.size);
    reply_append(reply, build_id.data, build_id.size);
    reply_append(reply, segments.items, segments.count * sizeof *segments.items);
    return true;
}

bool native_code_describe(uintptr_t address, struct reply *reply)
{
    const struct loaded_libraries *libraries = loaded_libraries_get();
    for (size_t i = 0; i < libraries->count; i++) {
        if (describe_if_holder(&libraries->items[i], address, reply)) {
            return true;
        }
    }
    return false;
}
