// Brings a snapshot's bytes into memory, and drops them before the analysis needs the room.
#include "heap/snapshot.h"

#include <string.h>
#include <sys/stat.h>

#include "heap/gcdump.h"
#include "heap/gcdump_file.h"
#include "nettrace/format.h"
#include "nettrace/source.h"

static bool keep_start(void *start, const void *bytes, size_t size, struct error *error UNUSED)
{
    buffer_append(start, bytes, MINIMUM(size, GCDUMP_SIGNATURE_SIZE));
    return ((struct buffer *)start)->size < GCDUMP_SIGNATURE_SIZE;
}

enum heap_file_kind heap_snapshot_probe(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return HEAP_FILE_UNKNOWN;
    }
    CLEANUP(buffer_free) struct buffer start = {0};
    struct error ignored;
    nettrace_source_read(path, keep_start, &start, &ignored);
    if (gcdump_check_signature(start.data, start.size, &ignored)) {
        return HEAP_FILE_SNAPSHOT;
    }
    return strncmp(buffer_text(&start), NETTRACE_MAGIC, strlen(NETTRACE_MAGIC)) == 0
               ? HEAP_FILE_TRACE
               : HEAP_FILE_UNKNOWN;
}

static bool keep_all(void *context, const void *bytes, size_t size, struct error *error)
{
    struct buffer *file = context;
    if (file->size + size >= UINT32_MAX) {
        return error_set(error, "the file is larger than a .gcdump can be, which is 4 GiB");
    }
    buffer_append(file, bytes, size);
    return file->size < GCDUMP_SIGNATURE_SIZE ||
           gcdump_check_signature(file->data, file->size, error);
}

static bool read_graph(const char *path, struct heap_graph *graph, struct error *error)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    return nettrace_source_read(path, keep_all, &file, error) &&
           gcdump_read(file.data, file.size, graph, error);
}

bool heap_snapshot_load(const char *path, struct heap_analysis *analysis, struct error *error)
{
    if (!read_graph(path, &analysis->graph, error)) {
        return error_prefix(error, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
    }
    heap_analysis_run(analysis);
    return true;
}
