// The outputs of a verb that makes a profile: what -o and --format ask for, and writing it.
#pragma once

#include <time.h>

#include "base/buffer.h"
#include "output/output_file.h"
#include "output/output_format.h"
#include "tools/common/verb.h"

struct output_request {
    word_list paths;
    const char *format;
};

// -o and --format, for a `struct output_request`.
extern const struct option_row output_request_rows[];

struct output {
    struct output_file file;
    const struct export_format *format; // NULL for the recording itself
    bool awaits_name;                   // it is to be named after the application
    bool is_dropped;
    bool written;
    struct error failure; // its message is empty unless writing failed
};

// A zeroed one is empty.
struct outputs {
    ARRAY(struct output) list;
    struct buffer early_bytes; // of the recording, from before outputs_begin_stream
    bool of_heap;              // set it before outputs_plan
    bool streaming;
    struct export_options summary_options; // of the one on the screen, which files follow
    bool reader_left;                      // of a pipe that the recording went to
};

// Decides each output's place and format. A failure is one of usage.
bool outputs_plan(struct outputs *outputs, const struct output_request *request,
                  struct error *error);
// Adds a page and a recording in the working folder, to be named by outputs_begin_stream.
void outputs_add_defaults(struct outputs *outputs);
// Adds one file in the working folder, named after the application and the time.
void outputs_add_named(struct outputs *outputs, const struct export_format *format,
                       const char *application);
// The parts of such a name. The target chose its own, so only plain characters of that are kept.
void outputs_append_application(struct buffer *name, const char *application);
void outputs_append_time(struct buffer *name, time_t time);
// Fails if an output is the file that is read, which the message calls a `noun`.
bool outputs_spare_input(const struct outputs *outputs, const char *input, const char *noun,
                         struct error *error);
bool outputs_check(struct outputs *outputs, struct error *error);
bool outputs_need_timeline(const struct outputs *outputs);
// The one that goes to stdout, or NULL.
const struct output *outputs_on_stdout(const struct outputs *outputs);

// Takes the next bytes of the recording. A failure is kept for outputs_report.
void outputs_stream(struct outputs *outputs, const void *bytes, size_t size);
// Opens the recording's files. Later calls do nothing.
void outputs_begin_stream(struct outputs *outputs, const char *application);
// For a run that has made no recording. It is a failure only for a file that the user named.
void outputs_drop_stream(struct outputs *outputs, const char *reason);
// Lets the recording replace an older file, as it holds a result. outputs_write does so too.
void outputs_keep_stream(struct outputs *outputs);
// Writes `subject` in a format and flushes, as export_write() does a profile.
typedef bool output_writer(const struct export_format *format, const void *subject,
                           const struct export_options *options, FILE *out, struct error *error);
// For a `struct profile`.
output_writer outputs_profile_writer;
// Writes all but the recording. A failure is kept for outputs_report.
void outputs_write(struct outputs *outputs, output_writer *writer, const void *subject);
// Closes the files, names on `out` those that were written, and says each failure. False if any.
bool outputs_report(struct outputs *outputs, FILE *out);
// Fits CLEANUP().
void outputs_free(struct outputs *outputs);
