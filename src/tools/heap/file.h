// Where a snapshot goes while it is taken: to the .dnheap among the outputs, and to a nameless file
// in $TMPDIR if it is to be analysed and could not be read back from there.
#pragma once

#include "link/target.h"
#include "model/heap/dnheap_writer.h"
#include "tools/common/outputs.h"

struct heap_file {
    struct outputs *outputs;
    struct output *output; // or NULL
    int spool;             // or -1
    uint64_t spool_reserve;
    char path[PATH_MAX]; // to read it back by
};

// The caller closes the spool, even after a failure.
bool heap_file_open(struct heap_file *file, bool is_read_back, struct error *error);
bool heap_file_is_in_ram(const struct heap_file *file);
// Its context is a `struct heap_file`.
dnheap_sink heap_file_write;
// Gives the output its name. Until then, nothing on disk passes for a snapshot.
bool heap_file_publish(struct heap_file *file, struct error *error);
// For one that is only in the spool: adds an output that is named after the application.
bool heap_file_keep(struct heap_file *file, const char *application, struct error *error);
