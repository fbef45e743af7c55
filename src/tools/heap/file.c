// An output with no format is one that outputs_write() leaves alone.
#include "tools/heap/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/nettrace/source.h"

static bool explain_spool(struct error *error)
{
    error_set_errno(error, "cannot keep the snapshot in %s", file_temporary_folder());
    struct error cause = *error;
    return error_set(error, "%s; set TMPDIR to another folder, or add `-o FILE.dnheap`",
                     cause.message);
}

static bool open_output(struct heap_file *file, struct error *error)
{
    array_for_each (output, &file->outputs->list) {
        if (output->format == &outputs_dnheap) {
            output->format = NULL;
            file->output = output;
            return output_file_open(&output->file, error);
        }
    }
    return true;
}

bool heap_file_open(struct heap_file *file, bool is_read_back, struct error *error)
{
    if (!open_output(file, error)) {
        return false;
    }
    if (is_read_back && !(file->output && file->output->file.regular_path[0])) {
        snprintf(file->path, sizeof file->path, "%s/dnprof-XXXXXX", file_temporary_folder());
        file->spool = mkostemp(file->path, O_CLOEXEC);
        if (file->spool < 0) {
            return explain_spool(error);
        }
        unlink(file->path);
        snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->spool);
    }
    return true;
}

bool heap_file_is_in_ram(const struct heap_file *file)
{
    return file_is_in_memory(file->spool) ||
           (file->output && file_is_in_memory(fileno(file->output->file.stream)));
}

static bool write_output(void *output_pointer, const void *bytes, size_t size, struct error *error)
{
    struct output *output = output_pointer;
    return output_file_write(&output->file, bytes, size) ||
           output_file_explain(&output->file, error);
}

bool heap_file_write(void *context, const void *bytes, size_t size, struct error *error)
{
    struct heap_file *file = context;
    return (!file->output || write_output(file->output, bytes, size, error)) &&
           (file->spool < 0 || file_write_sparing(file->spool, &file->spool_reserve, bytes, size) ||
            explain_spool(error));
}

bool heap_file_publish(struct heap_file *file, struct error *error)
{
    if (file->output) {
        file->output->written = output_file_publish(&file->output->file, error);
    }
    if (file->output && file->output->file.regular_path[0]) {
        snprintf(file->path, sizeof file->path, "%s", file->output->file.regular_path);
    }
    return !file->output || file->output->written;
}

bool heap_file_keep(struct heap_file *file, const char *application, struct error *error)
{
    outputs_add_named(file->outputs, &outputs_dnheap, application);
    return open_output(file, error) &&
           nettrace_source_read(file->path, write_output, file->output, error) &&
           heap_file_publish(file, error);
}
