// Chooses, fills and closes the files of `dnprof counters`.
#include "tools/counters/files.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/unicode.h"
#include "output/console.h"

// COUNTER_FORMAT_COUNT if there is none.
static enum counter_format find_format(const char *name)
{
    enum counter_format format = 0;
    while (format < COUNTER_FORMAT_COUNT && strcasecmp(name, counter_format_names[format]) != 0) {
        format++;
    }
    return format;
}

static bool plan_file(struct counters_files *files, const char *path, const char *format_name,
                      bool as_collect, struct error *error)
{
    struct counters_file planned = {.log.is_dotnet_counters = as_collect};
    output_file_locate(&planned.file, path);
    bool is_stream =
        planned.file.place == OUTPUT_PLACE_STDOUT || planned.file.place == OUTPUT_PLACE_SPECIAL;
    const char *dot = strrchr(path, '.');
    enum counter_format implied = find_format(dot ? dot + 1 : "");
    enum counter_format format = format_name ? find_format(format_name) : implied;
    if (format == COUNTER_FORMAT_COUNT && format_name) {
        return error_set(error, "unknown format '%s'; use csv or json", format_name);
    }
    if (format == COUNTER_FORMAT_COUNT && !as_collect && !is_stream) {
        return error_set(error,
                         "cannot tell the format of %s; end it in .csv or .json, or give "
                         "--format",
                         path);
    }
    planned.log.format = format == COUNTER_FORMAT_COUNT ? COUNTER_FORMAT_CSV : format;
    if (as_collect && implied != planned.log.format && !is_stream) {
        CLEANUP(buffer_free) struct buffer extended = {0};
        buffer_append_format(&extended, "%s.%s", path, counter_format_names[planned.log.format]);
        output_file_locate(&planned.file, extended.data);
        planned.file.naming = OUTPUT_NAME_CONVENTIONAL;
    }
    array_for_each (other, &files->list) {
        if (output_file_is_same(&other->file, &planned.file)) {
            return error_set(error, "%s is given twice; give each output its own place", path);
        }
    }
    array_push(&files->list, planned);
    return true;
}

bool counters_files_plan(struct counters_files *files, const struct output_request *request,
                         bool as_collect, struct error *error)
{
    if (request->paths.count == 0 && (as_collect || request->format)) {
        return plan_file(files, as_collect ? "counter" : "-", request->format, as_collect, error);
    }
    array_for_each (path, &request->paths) {
        if (!plan_file(files, *path, request->format, as_collect, error)) {
            return false;
        }
    }
    return true;
}

bool counters_files_check(struct counters_files *files, struct error *error)
{
    array_for_each (entry, &files->list) {
        if (!output_file_check(&entry->file, error)) {
            return false;
        }
    }
    return true;
}

bool counters_files_use_stdout(const struct counters_files *files)
{
    array_for_each (entry, &files->list) {
        if (entry->file.place == OUTPUT_PLACE_STDOUT) {
            return true;
        }
    }
    return false;
}

static bool is_writable(const struct counters_files *files, const struct counters_file *entry)
{
    return files->begun && entry->file.stream && !entry->failure.message[0];
}

void counters_files_add(struct counters_files *files, const struct counter_process *process,
                        const struct counter_sample *sample)
{
    bool is_first = !files->begun;
    files->begun = true;
    array_for_each (entry, &files->list) {
        if (is_first && output_file_open(&entry->file, &entry->failure) &&
            output_file_publish(&entry->file, &entry->failure)) {
            counter_log_begin(&entry->log, entry->file.stream, process);
        }
        if (is_writable(files, entry)) {
            counter_log_add(&entry->log, sample);
        }
    }
}

static void flush_file(struct counters_files *files, struct counters_file *entry)
{
    FILE *stream = entry->file.stream;
    if (fflush(stream) == 0 && !ferror(stream)) {
        if (file_spare_room(fileno(stream), &entry->file.reserve) > 0) {
            return;
        }
        errno = ENOSPC;
    }
    if (console_reader_left(fileno(stream), errno)) {
        files->reader_left = true;
        output_file_close(&entry->file);
    } else {
        output_file_explain(&entry->file, &entry->failure);
    }
}

bool counters_files_flush(struct counters_files *files, const struct counter_findings *findings)
{
    bool all_written = true;
    array_for_each (entry, &files->list) {
        FILE *stream = entry->file.stream;
        if (is_writable(files, entry) && entry->file.regular_path[0]) {
            off_t end = ftello(stream);
            counter_log_write_ending(&entry->log, findings, true);
            fseeko(stream, end, SEEK_SET);
        }
        if (is_writable(files, entry)) {
            flush_file(files, entry);
        }
        all_written &= !entry->failure.message[0];
    }
    return all_written && !files->reader_left;
}

bool counters_files_finish(struct counters_files *files, const struct counter_findings *findings,
                           bool partial, FILE *out)
{
    bool all_written = true;
    array_for_each (entry, &files->list) {
        if (is_writable(files, entry)) {
            counter_log_write_ending(&entry->log, findings, partial);
            flush_file(files, entry);
        }
        if (!output_file_close(&entry->file) && !entry->failure.message[0]) {
            output_file_explain(&entry->file, &entry->failure);
        }
        if (entry->failure.message[0]) {
            console_say("%s", entry->failure.message);
            all_written = false;
        } else if (files->begun && entry->file.place != OUTPUT_PLACE_STDOUT) {
            CLEANUP(buffer_free) struct buffer path = {0};
            utf8_append_printable(&path, entry->file.path);
            fprintf(out, "wrote %s\n", buffer_text(&path));
        }
    }
    return all_written;
}

void counters_files_free(struct counters_files *files)
{
    array_for_each (entry, &files->list) {
        output_file_close(&entry->file);
    }
    array_free(&files->list);
}
