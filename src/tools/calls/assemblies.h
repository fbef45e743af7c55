// The assemblies that calls may pass through: those that are loaded, and those beside them, which
// may be later.
#pragma once

#include "base/intern.h"
#include "formats/dotnet/assembly.h"
#include "process/process.h"

// Set the first, and zero the rest.
struct assemblies {
    struct process *process;
    ARRAY(struct noted_module) modules;
    struct intern paths;
};

typedef void assembly_visitor(void *context, const struct pe_image *image,
                              struct assembly *assembly);

// How far one reader has come. It starts zeroed, and its map is to be freed.
struct assembly_reader {
    size_t next_module;
    struct map listed_folders;
};

void assemblies_note_module(struct assemblies *all, uint64_t base, enum pe_layout layout,
                            const char *path);
// Visits those that are new to the reader. One may come twice, as a module and as a file.
void assemblies_read_new(const struct assemblies *all, struct assembly_reader *reader,
                         assembly_visitor *visit, void *context);
void assemblies_free(struct assemblies *all);
