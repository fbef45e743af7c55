// Gathers the assemblies that a cycle may pass through: those that are loaded, and those beside
// them, which may be later.
#include "tools/calls/inlined_jump.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/memory.h"
#include "process/pe_copy.h"
#include "tools/calls/call_cycles.h"
#include "tools/calls/inlining.h"

struct unread_module {
    uint64_t base;
    enum pe_layout layout;
    const char *path;
};

void inlined_jumps_note_module(struct inlined_jumps *jumps, uint64_t base, enum pe_layout layout,
                               const char *path)
{
    array_push(&jumps->unread,
               (struct unread_module){base, layout, intern_string(&jumps->paths, path)});
}

static void read_image(struct inlined_jumps *jumps, const struct pe_image *image)
{
    struct metadata metadata;
    struct error ignored;
    if (metadata_parse(&metadata, pe_image_metadata(image), &ignored)) {
        last_calls_add(&jumps->graph, image, &metadata);
    }
}

static void read_file(struct inlined_jumps *jumps, const char *path)
{
    CLEANUP(cleanup_close) int descriptor = process_open_file(jumps->process, path);
    CLEANUP(file_unmap) struct file_mapping file = {0};
    struct pe_image image;
    struct error ignored;
    if (descriptor >= 0 && file_map(descriptor, &file, &ignored) &&
        pe_image_parse(&image, file.data, file.size, PE_LAYOUT_FILE, &ignored)) {
        read_image(jumps, &image);
    }
}

static void read_folder_of(struct inlined_jumps *jumps, const char *path)
{
    int length = (int)(file_base_name(path) - path);
    uint64_t *is_listed = map_insert(&jumps->listed_folders, intern_hash(path, (size_t)length));
    if (path[0] != '/' || *is_listed) {
        return;
    }
    *is_listed = true;
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_append_format(&name, "/proc/%d/root%.*s", target_visible_pid(jumps->process->target),
                         length, path);
    CLEANUP(cleanup_close_folder) DIR *folder = opendir(buffer_text(&name));
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (fnmatch("*.dll", entry->d_name, 0) == 0) {
            buffer_truncate(&name, 0);
            buffer_append_format(&name, "%.*s%s", length, path, entry->d_name);
            read_file(jumps, buffer_text(&name));
        }
    }
}

static void read_modules(struct inlined_jumps *jumps)
{
    array_for_each (module, &jumps->unread) {
        CLEANUP(pe_copy_close) struct pe_copy copy;
        if (pe_copy_open(&copy, jumps->process, module->base, module->layout, module->path)) {
            read_image(jumps, &copy.image);
        }
        read_folder_of(jumps, module->path);
    }
    jumps->unread.count = 0;
}

bool inlined_jump_is_needed(struct inlined_jumps *jumps, const struct pe_image *image,
                            const struct metadata *metadata, uint32_t token)
{
    uint32_t row = metadata_row(metadata, TABLE_METHOD_DEF, token);
    if (!row || !last_calls_may_keep_frame(image, metadata, row) ||
        !inlining_is_possible(image, metadata, token, true)) {
        return false;
    }
    read_modules(jumps);
    uint32_t node = last_calls_add(&jumps->graph, image, metadata) + row;
    if (jumps->judged_nodes != jumps->graph.nodes.count) {
        free(jumps->is_needed);
        jumps->is_needed = call_cycles_find(&jumps->graph);
        jumps->judged_nodes = jumps->graph.nodes.count;
    }
    return jumps->is_needed[node];
}

void inlined_jumps_free(struct inlined_jumps *jumps)
{
    array_free(&jumps->unread);
    intern_free(&jumps->paths);
    map_free(&jumps->listed_folders);
    last_calls_free(&jumps->graph);
    free(jumps->is_needed);
}
