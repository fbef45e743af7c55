// Matches output paths with formats, and writes a recording and a profile to them.
#include "tools/common/outputs.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/unicode.h"
#include "output/console.h"
#include "output/printer.h"

enum {
    LONGEST_APPLICATION_NAME = 100
};

const struct option_row output_request_rows[] = {
    {"of", "output", "FILE", "write this file, or stdout for -; may repeat", option_add_text,
     offsetof(struct output_request, paths)},
    {"", "format", "NAME", "the format for -o; with no -o, for stdout", output_format_parse,
     offsetof(struct output_request, format)},
    {0},
};

static struct output *add_output(struct outputs *outputs, const char *path)
{
    array_push(&outputs->list, (struct output){0});
    struct output *output = &outputs->list.items[outputs->list.count - 1];
    output_file_locate(&output->file, path);
    return output;
}

// `format` is NULL if neither the extension nor --format gave one.
static bool plan_output(struct outputs *outputs, const char *path,
                        const struct export_format *format, struct error *error)
{
    struct output *output = add_output(outputs, path);
    enum output_place place = output->file.place;
    if (!format && place != OUTPUT_PLACE_STDOUT && place != OUTPUT_PLACE_SPECIAL) {
        return error_set(error,
                         "the name '%s' does not tell a format; end it in an extension such "
                         "as .html, or add --format",
                         path);
    }
    format = format ? format : export_format_by_path(".txt");
    if (output_format_is_for_heaps(format) && !outputs->of_heap) {
        return error_set(error, "%s is a format for heap snapshots only; choose another",
                         format->name);
    }
    if (format->binary && place == OUTPUT_PLACE_STDOUT && isatty(STDOUT_FILENO)) {
        return error_set(error,
                         "%s is a binary format and stdout is a terminal; redirect it, or "
                         "use -o FILE",
                         format->name);
    }
    output->format = format == &output_format_recording ? NULL : format;
    for (const struct output *other = outputs->list.items; other < output; other++) {
        if (output_file_is_same(&output->file, &other->file)) {
            return error_set(error, "two outputs go to '%s'; give each its own place", path);
        }
    }
    return true;
}

bool outputs_plan(struct outputs *outputs, const struct output_request *request,
                  struct error *error)
{
    const struct export_format *chosen =
        request->format ? output_format_by_name(request->format) : NULL;
    if (request->paths.count == 0) {
        return !chosen || plan_output(outputs, "-", chosen, error);
    }
    bool chosen_is_used = false;
    for (size_t index = 0; index < request->paths.count; index++) {
        const char *path = request->paths.items[index];
        const struct export_format *format = output_format_by_path(path);
        if (!format || (chosen && request->paths.count == 1)) {
            format = chosen;
        }
        chosen_is_used |= format == chosen;
        if (!plan_output(outputs, path, format, error)) {
            return false;
        }
    }
    return !chosen || chosen_is_used ||
           error_set(error,
                     "--format %s applies to no output, as each has a known extension; add "
                     "`-o -` to print it",
                     chosen->name);
}

void outputs_add_defaults(struct outputs *outputs)
{
    const struct export_format *formats[] = {export_format_by_path(".html"), NULL};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        // Until it has its name, a stand-in shows whether the folder takes new files.
        struct output *output = add_output(outputs, ".dnprof-default");
        snprintf(output->file.path, sizeof output->file.path, "to the working folder");
        output->format = formats[index];
        output->awaits_name = true;
    }
}

// Returns false if one of the names is taken.
static bool name_defaults(struct outputs *outputs, const char *stem)
{
    bool all_free = true;
    array_for_each (output, &outputs->list) {
        if (output->awaits_name) {
            CLEANUP(buffer_free) struct buffer path = {0};
            const char *extension =
                (output->format ? output->format : &output_format_recording)->extensions[0];
            buffer_append_format(&path, "%s%s", stem, extension);
            output_file_locate_chosen(&output->file, path.data, extension);
            all_free &= access(path.data, F_OK) != 0;
        }
    }
    return all_free;
}

void outputs_append_application(struct buffer *name, const char *application)
{
    size_t start = name->size;
    for (const char *next = application; *next && name->size - start < LONGEST_APPLICATION_NAME;) {
        uint32_t character = utf8_next(&next);
        bool is_plain =
            character > 0x7f
                ? !escape_is_invisible(character) && character != UNICODE_REPLACEMENT
                : isalnum((int)character) || (name->size > start && strchr(".-", (int)character));
        utf8_append(name, is_plain ? character : '_');
    }
    buffer_append_text(name, *application ? "" : "dotnet");
}

void outputs_append_time(struct buffer *name, time_t time)
{
    struct tm local;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&time, &local));
    buffer_append_text(name, stamp);
}

static void choose_default_names(struct outputs *outputs, const char *application)
{
    CLEANUP(buffer_free) struct buffer stem = {0};
    outputs_append_application(&stem, application);
    buffer_append_text(&stem, "-");
    outputs_append_time(&stem, time(NULL));
    size_t length = stem.size;
    for (unsigned serial = 2; !name_defaults(outputs, stem.data); serial++) {
        buffer_truncate(&stem, length);
        buffer_append_format(&stem, "-%u", serial);
    }
}

void outputs_add_named(struct outputs *outputs, const struct export_format *format,
                       const char *application)
{
    array_push(&outputs->list, (struct output){.format = format, .awaits_name = true});
    choose_default_names(outputs, application);
}

static bool is_input(const struct output_file *file, const char *input_path)
{
    struct stat input;
    struct stat output;
    return (strcmp(input_path, "-") == 0 ? fstat(STDIN_FILENO, &input)
                                         : stat(input_path, &input)) == 0 &&
           (file->place == OUTPUT_PLACE_STDOUT ? fstat(STDOUT_FILENO, &output)
                                               : stat(file->path, &output)) == 0 &&
           S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

bool outputs_spare_input(const struct outputs *outputs, const char *input, const char *noun,
                         struct error *error)
{
    array_for_each (output, &outputs->list) {
        if (is_input(&output->file, input)) {
            return error_set(error, "the output '%s' is the %s itself; choose another name",
                             output->file.path, noun);
        }
    }
    return true;
}

bool outputs_check(struct outputs *outputs, struct error *error)
{
    array_for_each (output, &outputs->list) {
        if (!output_file_check(&output->file, error)) {
            return false;
        }
    }
    return true;
}

bool outputs_need_timeline(const struct outputs *outputs)
{
    array_for_each (output, &outputs->list) {
        if (output->format && output->format->need == EXPORT_NEEDS_TIMELINE) {
            return true;
        }
    }
    return false;
}

const struct output *outputs_on_stdout(const struct outputs *outputs)
{
    for (size_t index = 0; index < outputs->list.count; index++) {
        const struct output *output = &outputs->list.items[index];
        if (output->file.place == OUTPUT_PLACE_STDOUT) {
            return output;
        }
    }
    return NULL;
}

// After a failed write, whose cause is in errno. A reader that has had enough is no failure.
static void give_up(struct outputs *outputs, struct output *output)
{
    int cause = errno;
    if (console_reader_left(fileno(output->file.stream), cause)) {
        outputs->reader_left = true;
    } else {
        errno = cause;
        output_file_explain(&output->file, &output->failure);
    }
    output->written = false;
    output_file_close(&output->file);
}

static void write_recording(struct outputs *outputs, struct output *output, const void *bytes,
                            size_t size)
{
    if (!output_file_write(&output->file, bytes, size)) {
        give_up(outputs, output);
    }
}

void outputs_stream(struct outputs *outputs, const void *bytes, size_t size)
{
    if (!outputs->streaming) {
        buffer_append(&outputs->early_bytes, bytes, size);
        return;
    }
    array_for_each (output, &outputs->list) {
        if (!output->format && output->written) {
            write_recording(outputs, output, bytes, size);
        }
    }
}

// Another dnprof may have taken the name meanwhile. The page then gets the recording's new one.
static void follow_name(struct outputs *outputs, struct output *recording)
{
    CLEANUP(buffer_free) struct buffer stem = {0};
    const struct output_file *file = &recording->file;
    buffer_append(&stem, file->path, strlen(file->path) - file->extension_size);
    recording->awaits_name = false;
    name_defaults(outputs, buffer_text(&stem));
}

void outputs_begin_stream(struct outputs *outputs, const char *application)
{
    if (outputs->streaming) {
        return;
    }
    outputs->streaming = true;
    choose_default_names(outputs, application);
    array_for_each (output, &outputs->list) {
        if (!output->format && !output->is_dropped &&
            output_file_open(&output->file, &output->failure)) {
            write_recording(outputs, output, outputs->early_bytes.data, outputs->early_bytes.size);
            output->written =
                output->file.stream && output_file_publish_early(&output->file, &output->failure);
        }
        if (output->written && output->awaits_name) {
            follow_name(outputs, output);
        }
    }
    buffer_free(&outputs->early_bytes);
}

void outputs_drop_stream(struct outputs *outputs, const char *reason)
{
    array_for_each (output, &outputs->list) {
        if (output->format) {
            continue;
        }
        output->is_dropped = true;
        output->written = false;
        output_file_close(&output->file);
        if (!output->awaits_name && output->file.naming != OUTPUT_NAME_CHOSEN) {
            error_set(&output->failure, "there is no recording for %s: %s", output->file.path,
                      reason);
        }
    }
}

void outputs_keep_stream(struct outputs *outputs)
{
    array_for_each (output, &outputs->list) {
        if (!output->format && output->written) {
            output->written = output_file_publish(&output->file, &output->failure);
        }
    }
}

bool outputs_profile_writer(const struct export_format *format, const void *profile,
                            const struct export_options *options, FILE *out, struct error *error)
{
    return export_write(format, profile, options, out, error);
}

void outputs_write(struct outputs *outputs, output_writer *writer, const void *subject)
{
    outputs_keep_stream(outputs);
    array_for_each (output, &outputs->list) {
        if (!output->format || !output_file_open(&output->file, &output->failure)) {
            continue;
        }
        FILE *stream = output->file.stream;
        struct export_options options = {
            .series = outputs->summary_options.series,
            .alone = outputs->summary_options.alone,
            .without_notices = outputs->summary_options.without_notices &&
                               output->file.place == OUTPUT_PLACE_STDOUT,
            .color = console_is_decorated(stream),
            .width = console_width(stream),
        };
        struct error error;
        struct printer printer;
        bool is_made = writer(output->format, subject, &options,
                              printer_open(&printer, fileno(stream)), &error);
        if (!printer_close(&printer)) {
            give_up(outputs, output);
        } else if (is_made) {
            output->written = output_file_publish(&output->file, &output->failure);
        } else {
            error_set(&output->failure, "cannot write %s: %s", output->file.path, error.message);
        }
    }
}

bool outputs_report(struct outputs *outputs, FILE *out)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    array_for_each (output, &outputs->list) {
        output->written &= !output_file_is_pending(&output->file);
        if (!output_file_close(&output->file) && output->written) {
            output->written = output_file_explain(&output->file, &output->failure);
        }
        if (output->written && output->file.place != OUTPUT_PLACE_STDOUT) {
            buffer_append_text(&names, names.size ? ", " : "");
            utf8_append_printable(&names, output->file.path);
        }
    }
    if (names.size > 0) {
        fprintf(out, "wrote %s\n", names.data);
        fflush(out);
    }
    bool all_written = true;
    array_for_each (output, &outputs->list) {
        if (output->failure.message[0]) {
            console_say("%s", output->failure.message);
            all_written = false;
        }
    }
    return all_written;
}

void outputs_free(struct outputs *outputs)
{
    array_for_each (output, &outputs->list) {
        output_file_close(&output->file);
    }
    array_free(&outputs->list);
    buffer_free(&outputs->early_bytes);
}
