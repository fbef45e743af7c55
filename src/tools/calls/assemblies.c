#include "tools/calls/assemblies.h"

#include <dirent.h>
#include <fnmatch.h>

#include "base/memory.h"
#include "process/pe_copy.h"

struct noted_module {
    uint64_t base;
    enum pe_layout layout;
    const char *path;
};

struct reading {
    struct process *process;
    assembly_visitor *visit;
    void *context;
};

void assemblies_note_module(struct assemblies *all, uint64_t base, enum pe_layout layout,
                            const char *path)
{
    array_push(&all->modules,
               (struct noted_module){base, layout, intern_string(&all->paths, path)});
}

static void read_image(const struct reading *reading, const struct pe_image *image)
{
    struct error ignored;
    struct assembly *assembly = assembly_open(image, &ignored);
    if (assembly) {
        reading->visit(reading->context, image, assembly);
    }
    assembly_close(assembly);
}

static void read_file(const struct reading *reading, const char *path)
{
    CLEANUP(cleanup_close) int descriptor = process_open_file(reading->process, path);
    CLEANUP(file_unmap) struct file_mapping file = {0};
    struct pe_image image;
    struct error ignored;
    if (descriptor >= 0 && file_map(descriptor, &file, &ignored) &&
        pe_image_parse(&image, file.data, file.size, PE_LAYOUT_FILE, &ignored)) {
        read_image(reading, &image);
    }
}

static void read_folder_of(const struct reading *reading, struct map *listed_folders,
                           const char *path)
{
    int length = (int)(file_base_name(path) - path);
    uint64_t *is_listed = map_insert(listed_folders, intern_hash(path, (size_t)length));
    if (path[0] != '/' || *is_listed) {
        return;
    }
    *is_listed = true;
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_append_format(&name, "/proc/%d/root%.*s", target_visible_pid(reading->process->target),
                         length, path);
    CLEANUP(cleanup_close_folder) DIR *folder = opendir(buffer_text(&name));
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (fnmatch("*.dll", entry->d_name, 0) == 0) {
            buffer_truncate(&name, 0);
            buffer_append_format(&name, "%.*s%s", length, path, entry->d_name);
            read_file(reading, buffer_text(&name));
        }
    }
}

void assemblies_read_new(const struct assemblies *all, struct assembly_reader *reader,
                         assembly_visitor *visit, void *context)
{
    struct reading reading = {all->process, visit, context};
    for (; reader->next_module < all->modules.count; reader->next_module++) {
        const struct noted_module *module = &all->modules.items[reader->next_module];
        CLEANUP(pe_copy_close) struct pe_copy copy;
        if (pe_copy_open(&copy, all->process, module->base, module->layout, module->path)) {
            read_image(&reading, &copy.image);
        }
        read_folder_of(&reading, &reader->listed_folders, module->path);
    }
}

void assemblies_free(struct assemblies *all)
{
    array_free(&all->modules);
    intern_free(&all->paths);
}
