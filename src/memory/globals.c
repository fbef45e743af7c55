// Copies the writable mappings of the runtime's file, and the zero-filled one that follows them.
#include "memory/globals.h"

#include <string.h>

enum {
    GLOBALS_LIMIT = 2 * 1024 * 1024 // for one mapping
};

static void copy_globals(struct access *access, const struct area *area, runtime_globals *globals)
{
    size_t count = MINIMUM(area->end - area->begin, GLOBALS_LIMIT) / sizeof *globals->items;
    array_reserve(globals, globals->count + count);
    if (access_read(access, area->begin, globals->items + globals->count,
                    count * sizeof *globals->items)) {
        globals->count += count;
    }
}

void globals_read(const struct space *space, struct access *access, runtime_globals *globals)
{
    // A single-file application has the runtime in its executable.
    const struct area *runtime = space_find_file(space, "libcoreclr.so");
    runtime = runtime ? runtime : space_find_file(space, access->target->executable);
    uint64_t data_end = 0;
    array_for_each (area, &space->areas) {
        bool is_data = runtime && strcmp(area->path, runtime->path) == 0 && !area->is_executable;
        bool is_bss = area->is_anonymous && area->begin == data_end;
        if (area->is_writable && (is_data || is_bss)) {
            copy_globals(access, area, globals);
            data_end = is_data ? area->end : 0;
        }
    }
}
