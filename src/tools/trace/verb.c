// `dnprof trace`: collects an EventPipe trace, as `dotnet-trace collect` does.
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/unicode.h"
#include "model/profile/loader.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "output/progress.h"
#include "tools/common/duration.h"
#include "tools/common/outputs.h"
#include "tools/trace/request.h"
#include "tools/trace/watch.h"

#define TICK (100 * MILLISECOND)

struct settings {
    const char *output;
    const struct export_format *format; // of the second file, or NULL
    uint64_t duration_ns;
    bool print;
    struct trace_request request;
    struct stopping_event stopping_event;
    struct port_choice target;
};

struct collection {
    const struct settings *settings;
    struct port port;
    struct eventpipe session;
    struct trace_watch watch;
    struct output_file file;
    FILE *screen;
    uint64_t planned_end;
    uint64_t elapsed_ns; // until the stop
    bool is_file_cut;
    bool is_dropped; // to keep an older file
    bool line_is_shown;
    struct error partial; // its message is empty if the trace is whole
};

static bool parse_format(void *field, const char *value, struct error *error)
{
    const struct export_format **format = field;
    *format = export_format_by_name(value);
    return *format || strcasecmp(value, "nettrace") == 0 ||
           error_set(error,
                     "unknown format '%s'; use NetTrace, Speedscope, Chromium, or another that "
                     "`dnprof report --help` lists",
                     value);
}

static const struct option_row rows[] = {
    {"o", "output", "FILE", "the trace (default: PROGRAM_DATE_TIME.nettrace), or - for stdout",
     option_set_text, offsetof(struct settings, output)},
    {"f", "format", "NAME", "also convert it: Speedscope, Chromium, html and others", parse_format,
     offsetof(struct settings, format)},
    {"d", "duration", "TIME", "how long (default: until Enter or Ctrl-C)", option_set_duration,
     offsetof(struct settings, duration_ns)},
    {"", "print", NULL, "show events as they arrive", option_set_flag,
     offsetof(struct settings, print)},
    {0},
};

static bool is_regular(const struct output_file *file)
{
    return file->place == OUTPUT_PLACE_REPLACED || file->place == OUTPUT_PLACE_OVERWRITTEN;
}

// The trace's path, with the format's extension in place of its own.
static void name_second_file(const struct collection *collection, struct buffer *path)
{
    const char *first = collection->file.path;
    const char *dot = strrchr(file_base_name(first), '.');
    buffer_append(path, first, dot ? (size_t)(dot - first) : strlen(first));
    buffer_append_text(path, collection->settings->format->extensions[0]);
    if (strcmp(buffer_text(path), first) == 0) {
        buffer_append_text(path, collection->settings->format->extensions[0]);
    }
}

static bool plan(struct settings *settings, const struct operands *operands,
                 struct output_file *file, struct error *error)
{
    // Until the file has its name, a stand-in shows whether the folder takes new files.
    output_file_locate(file, settings->output ? settings->output : ".dnprof-default");
    if (!settings->output) {
        snprintf(file->path, sizeof file->path, "to the working folder");
    }
    bool is_piped = file->place == OUTPUT_PLACE_STDOUT;
    if (is_piped && (settings->print || isatty(STDOUT_FILENO))) {
        return error_set(error, "the trace is binary, and stdout %s; use -o FILE",
                         settings->print ? "is taken by --print" : "is a terminal");
    }
    if (settings->format && !is_regular(file)) {
        return error_set(error, "--format converts the trace's file; give -o a regular file");
    }
    settings->target.stdout_is_taken = is_piped;
    settings->target.has_users_names = true;
    return port_choice_settle(&settings->target, operands, error) &&
           trace_request_settle(&settings->request, error) &&
           stopping_event_check(&settings->stopping_event, &settings->request.session.providers,
                                error);
}

static void name_default_file(const struct port *port, const struct port_choice *choice,
                              struct output_file *file)
{
    const struct target *target = &port->target;
    CLEANUP(buffer_free) struct buffer stem = {0};
    outputs_append_application(&stem, choice->diagnostic_port ? file_base_name(port->path)
                                      : target->executable[0] ? target->executable
                                                              : target->name);
    char stamp[32];
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d_%H%M%S", localtime_r(&(time_t){time(NULL)}, &local));
    char path[NAME_MAX];
    snprintf(path, sizeof path, "%s_%s.nettrace", buffer_text(&stem), stamp);
    for (unsigned serial = 2; access(path, F_OK) == 0; serial++) {
        snprintf(path, sizeof path, "%s_%s_%u.nettrace", buffer_text(&stem), stamp, serial);
    }
    output_file_locate_chosen(file, path, ".nettrace");
}

// A job in the background must neither read the terminal nor write over the shell's prompt.
static bool owns_terminal(const struct collection *collection, int descriptor)
{
    return !collection->settings->target.show_child_io && tcgetpgrp(descriptor) == getpgrp();
}

static bool enter_was_pressed(const struct collection *collection)
{
    char typed[256];
    if (!owns_terminal(collection, STDIN_FILENO) ||
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0) {
        return false;
    }
    ssize_t size = read(STDIN_FILENO, typed, sizeof typed);
    return size > 0 && memchr(typed, '\n', (size_t)size);
}

static void draw_counts(struct collection *collection)
{
    if (!owns_terminal(collection, STDERR_FILENO) || !console_is_decorated(stderr) ||
        (collection->settings->print && isatty(STDOUT_FILENO))) {
        return;
    }
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_append_format(&line, "%.1f s  ", (double)collection->elapsed_ns / (double)SECOND);
    trace_watch_describe(&collection->watch, &line);
    buffer_append_text(&line, collection->session.stop_time ? "  finishing" : "");
    // The cursor goes back, so that a message takes the line's place.
    fprintf(stderr, "%.*s\033[K\r", (int)console_width(stderr) - 1, line.data);
    collection->line_is_shown = true;
}

static bool write_bytes(struct collection *collection, const struct buffer *bytes)
{
    struct output_file *file = &collection->file;
    collection->is_file_cut = !output_file_write(file, bytes->data, bytes->size);
    return !collection->is_file_cut || output_file_explain(file, &collection->partial);
}

static void collect(struct collection *collection)
{
    struct eventpipe *session = &collection->session;
    uint64_t start = clock_now();
    uint64_t duration = collection->settings->duration_ns;
    uint64_t end = collection->planned_end = duration_end(start, duration);
    CLEANUP(buffer_free) struct buffer bytes = {0};
    enum eventpipe_result result = EVENTPIPE_OPEN;
    for (uint64_t tick = start; result == EVENTPIPE_OPEN;) {
        uint64_t now = clock_now();
        collection->elapsed_ns = (session->stop_time ? session->stop_time : now) - start;
        if (now >= end || interrupt_requested() || collection->watch.is_satisfied ||
            (now >= tick && enter_was_pressed(collection))) {
            eventpipe_stop(session);
            end = UINT64_MAX;
        }
        if (now >= tick) {
            draw_counts(collection);
            tick = now + TICK;
        }
        result = eventpipe_read(session, MINIMUM(tick, end), &bytes, &collection->partial);
        if (!write_bytes(collection, &bytes)) {
            if (collection->partial.number == EPIPE) {
                collection->planned_end = 0;
            }
            break;
        }
        trace_watch_feed(&collection->watch, &bytes);
    }
    if (collection->line_is_shown) {
        progress_erase();
    }
}

static void note_ending(struct collection *collection)
{
    bool was_stopped = collection->session.stop_time != 0;
    bool has_ended = collection->session.ended;
    eventpipe_close(&collection->session);
    struct error cause;
    bool is_whole = trace_watch_finish(&collection->watch, &cause);
    if (!is_whole && !collection->partial.message[0]) {
        error_set(&collection->partial,
                  "the process ended before its rundown, so stacks may lack "
                  "names (%s)",
                  cause.message);
    } else if (is_whole && has_ended && !was_stopped && !collection->port.child) {
        console_say("the process has ended");
    }
    // What a full disk has cut is not worth an older trace.
    collection->is_dropped =
        output_file_is_pending(&collection->file) &&
        (collection->is_file_cut || nettrace_reader_totals(collection->watch.reader)->events == 0 ||
         !output_file_publish(&collection->file, &collection->partial));
    if (!output_file_close(&collection->file) && !collection->is_file_cut) {
        collection->is_file_cut = true;
        output_file_explain(&collection->file, &collection->partial);
    }
    if (collection->session.lacks_sampler && !collection->partial.message[0]) {
        error_set(&collection->partial, "it has no samples of thread time");
    }
}

// Shows what `report` would, and writes the second file. False if that was wanted and failed.
static bool convert(const struct collection *collection)
{
    const struct export_format *format = collection->settings->format;
    if (!is_regular(&collection->file)) {
        return true;
    }
    struct error error;
    struct profile_loader_options needs = {.timeline =
                                               format && format->need == EXPORT_NEEDS_TIMELINE};
    struct profile *profile = profile_load_with(collection->file.regular_path, needs, &error);
    CLEANUP(outputs_free) struct outputs outputs = {0};
    bool succeeded = profile != NULL;
    if (profile) {
        struct export_options options = {.color = console_is_decorated(collection->screen),
                                         .width = console_width(collection->screen)};
        export_write(export_format_by_path(".txt"), profile, &options, collection->screen, &error);
    }
    if (profile && format) {
        CLEANUP(buffer_free) struct buffer path = {0};
        name_second_file(collection, &path);
        array_push(&outputs.list, (struct output){.format = format});
        output_file_locate(&outputs.list.items[0].file, path.data);
        outputs.list.items[0].file.naming = OUTPUT_NAME_CONVENTIONAL;
        outputs_write(&outputs, outputs_profile_writer, profile);
        succeeded = outputs_report(&outputs, collection->screen);
    } else if (format) {
        console_say("cannot convert the trace: %s", error.message);
    }
    profile_destroy(profile);
    return succeeded || !format;
}

static void say_what_is_missing(const struct collection *collection)
{
    uint64_t lost = nettrace_reader_totals(collection->watch.reader)->lost;
    const struct eventpipe *session = &collection->session;
    uint32_t asked = collection->settings->request.session.buffer_megabytes;
    uint32_t given = session->memory.buffer_megabytes;
    if (session->has_dropped) {
        console_say("%" PRIu64 " events were lost, as dnprof was stopped or its output was not "
                    "written in time",
                    lost);
    } else if (lost > 0) {
        console_say("%" PRIu64 " events were lost in the target's full buffer of %" PRIu32
                    " MB; raise %s, or enable fewer",
                    lost, given, session->memory.is_reduced ? "its memory limit" : "--buffersize");
    } else if (given < asked) {
        console_say("the buffer had %" PRIu32 " MB, as no more fits under the memory limit", given);
    }
    if (collection->partial.message[0]) {
        console_say("the trace is partial: %s", collection->partial.message);
        return;
    }
    array_for_each (provider, &collection->settings->request.session.providers) {
        if (!trace_watch_has_provider(&collection->watch, provider->name)) {
            console_say("no event came from %s, with keywords 0x%" PRIX64 " at level %d%s",
                        provider->name, provider->keywords, provider->level,
                        provider->keywords ? "" : "; NAME:*:5 enables all that a provider has");
        }
    }
}

static int answer(struct collection *collection)
{
    if (collection->is_dropped) {
        console_say("the older %s is kept, as there is no trace to replace it: %s",
                    collection->file.path,
                    collection->partial.message[0] ? collection->partial.message : "no event came");
        return EXIT_STATUS_FAILED;
    }
    const struct target *target = &collection->port.target;
    CLEANUP(buffer_free) struct buffer line = {0};
    utf8_append_printable(&line, target->name);
    buffer_append_format(&line, "  trace, %.1f s: ", (double)collection->elapsed_ns / SECOND);
    trace_watch_describe(&collection->watch, &line);
    fprintf(collection->screen, "%s\n", line.data);
    trace_watch_print_table(&collection->watch, collection->screen);
    bool converted = collection->is_file_cut || convert(collection);
    if (collection->file.place != OUTPUT_PLACE_STDOUT) {
        buffer_truncate(&line, 0);
        utf8_append_printable(&line, collection->file.path);
        fprintf(collection->screen, "wrote %s%s\n", collection->is_file_cut ? "a part of " : "",
                line.data);
    }
    converted &=
        console_flush() == EXIT_STATUS_DONE && !trace_watch_failed_to_print(&collection->watch);
    say_what_is_missing(collection);
    if (collection->partial.message[0]) {
        return EXIT_STATUS_PARTIAL;
    }
    return converted ? EXIT_STATUS_DONE : EXIT_STATUS_FAILED;
}

static bool start(struct collection *collection, struct error *error)
{
    const struct settings *settings = collection->settings;
    struct output_file *file = &collection->file;
    if (!output_file_check(file, error)) {
        return false;
    }
    interrupt_install();
    if (!port_choice_start(&settings->target, &settings->request.session, &collection->port,
                           &collection->session, error)) {
        return false;
    }
    if (!settings->output) {
        name_default_file(&collection->port, &settings->target, file);
    }
    if (!output_file_open(file, error) || !output_file_publish_early(file, error)) {
        return false;
    }
    if (collection->session.lacks_sampler) {
        console_say("leaving out the runtime's sampler: the agent is not there to guard it, and "
                    "the process's libraries cannot be seen, of which one such as Go's would make "
                    "it deadly; run dnprof in its container, or name a process that the agent can "
                    "load into");
    }
    console_say("tracing %s; %s stops", collection->port.target.name,
                owns_terminal(collection, STDIN_FILENO) ? "Enter or Ctrl-C" : "Ctrl-C");
    trace_watch_start(&collection->watch);
    return true;
}

static int run(void *settings_pointer, const struct operands *operands)
{
    struct settings *settings = settings_pointer;
    struct collection collection = {
        .settings = settings,
        .port = PORT_CLOSED,
        .watch = {.stopping_event = &settings->stopping_event, .prints = settings->print},
    };
    struct error error;
    if (!plan(settings, operands, &collection.file, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    if (provider_list_find(&settings->request.session.providers, PROVIDER_METRICS)) {
        settings->target.least_age_ns = PORT_CHOICE_AGE_FOR_METRICS;
    }
    collection.screen = settings->print || settings->target.stdout_is_taken ? stderr : stdout;
    int status;
    if (start(&collection, &error)) {
        collect(&collection);
        note_ending(&collection);
        status = answer(&collection);
    } else {
        status = console_fail(EXIT_STATUS_FAILED, &error);
    }
    trace_watch_free(&collection.watch);
    output_file_close(&collection.file);
    int child_status =
        port_choice_finish(&collection.port, &collection.session, collection.planned_end);
    return child_status != 0 ? child_status : status;
}

static void print_details(FILE *out)
{
    fputs("TARGET is a pid or a name; leave it out if there is just one .NET process.\n"
          "TIME is like 30, 5m or dd:hh:mm:ss. BOOL is true or false, and may be left out.\n"
          "COMMAND's exit status is passed on.\n"
          "`dnprof trace` also takes dotnet-trace's commands, each with its own --help: "
          "collect, which changes nothing, convert, report, list-profiles and ps.\n\n",
          out);
    trace_request_print_details(out);
}

static void free_settings(void *settings_pointer)
{
    struct settings *settings = settings_pointer;
    trace_request_free(&settings->request);
    stopping_event_free(&settings->stopping_event);
}

#define TRACE_VERB(its_name, its_summary)                                                          \
    {                                                                                              \
        .name = its_name, .summary = its_summary,                                                  \
        .examples = {{"-d 30 PID", "dotnet-trace's default events"},                               \
                     {"--profile gc-collect PID", "collections alone"},                            \
                     {"--providers Shop --print PID", "an EventSource, as it writes"}},            \
        .takes = OPERAND_PROCESS,                                                                  \
        .forms = {"[OPTION]... [TARGET]", "[OPTION]... -- COMMAND [ARGUMENT]..."},                 \
        .groups = {{trace_request_rows, offsetof(struct settings, request)},                       \
                   {rows, 0},                                                                      \
                   {port_choice_rows, offsetof(struct settings, target)},                          \
                   {stopping_event_rows, offsetof(struct settings, stopping_event)}},              \
        .print_details = print_details, .most_words = 1, .takes_command = true,                    \
        .settings_size = sizeof(struct settings), .run = run, .free_settings = free_settings,      \
    }

const struct verb verb_trace = TRACE_VERB("trace", "Collect events, with dotnet-trace's options");
const struct verb verb_collect = TRACE_VERB("collect", "The same as trace");
