// A writer is a fork, which has the history as it stood. A step is dnprof itself, run again.
#include "tools/watch/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "output/printer.h"
#include "process/own_memory.h"
#include "tools/diagnose/diagnosis.h"
#include "tools/diagnose/gather.h"

#define SELF "/proc/self/exe"

enum {
    MOST_WRITERS = 2
};

static const char *const step_extensions[WATCH_STEP_COUNT] = {
    [WATCH_STEP_THREADS] = ".threads.txt",
    [WATCH_STEP_HEAP] = ".dnheap",
    [WATCH_STEP_DIAGNOSE] = ".diagnosis.txt",
};

static bool expand(const char *pattern, const struct watch_naming *naming, struct buffer *path)
{
    for (const char *next = pattern; *next; next++) {
        if (*next != '%' || *++next == '%') {
            buffer_append(path, next, 1);
        } else if (*next == 'p') {
            buffer_append_format(path, "%d", naming->pid);
        } else if (*next == 'n') {
            buffer_append_format(path, "%" PRIu64, naming->number);
        } else if (*next == 't') {
            outputs_append_time(path, naming->time);
        } else if (*next == 'a') {
            outputs_append_application(path, naming->application);
        } else {
            return false;
        }
    }
    return true;
}

// Whether it expands to a new name each time.
static bool is_serial(const char *pattern)
{
    for (const char *next = pattern; (next = strchr(next, '%')) && next[1]; next += 2) {
        if (next[1] == 't' || next[1] == 'n') {
            return true;
        }
    }
    return false;
}

// The extension of a known format that it ends in, or else "".
static const char *find_extension(const char *path)
{
    const struct export_format *format = output_format_by_path(path);
    size_t size = strlen(path);
    for (size_t i = 0; format && i < COUNT_OF(format->extensions) && format->extensions[i]; i++) {
        const char *ending = path + size - MINIMUM(strlen(format->extensions[i]), size);
        if (strcasecmp(ending, format->extensions[i]) == 0) {
            return ending;
        }
    }
    return "";
}

static bool plan(const struct watch_settings *settings, const struct watch_naming *naming,
                 struct outputs *outputs, struct error *error)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(array_free) word_list paths = {0};
    array_for_each (pattern, &settings->answer.output.paths) {
        CLEANUP(buffer_free) struct buffer path = {0};
        if (!expand(*pattern, naming, &path)) {
            return error_set(
                error, "the name '%s' has an unknown %%; use %%a, %%p, %%t, %%n or %%%%", *pattern);
        }
        array_push(&paths, arena_copy_string(&storage, buffer_text(&path)));
    }
    if (!outputs_plan(outputs, &(struct output_request){paths, settings->answer.output.format},
                      error)) {
        return false;
    }
    for (size_t i = 0; i < paths.count; i++) {
        if (is_serial(settings->answer.output.paths.items[i])) {
            output_file_locate_chosen(&outputs->list.items[i].file, paths.items[i],
                                      find_extension(paths.items[i]));
        }
    }
    return true;
}

static bool check_names(const struct watch_settings *settings, const struct outputs *outputs,
                        struct error *error)
{
    if (outputs_on_stdout(outputs)) {
        return error_set(error, "each trigger needs files of its own, not stdout; give -o a name "
                                "such as 'spike-%%t.html'");
    }
    array_for_each (pattern, &settings->answer.output.paths) {
        if (memchr(*pattern, '%', (size_t)(file_base_name(*pattern) - *pattern))) {
            return error_set(
                error, "'%s' has a %% in its folder; use those in the file's name only", *pattern);
        }
        if (settings->all && !strstr(*pattern, "%p") && !strstr(*pattern, "%n")) {
            return error_set(error,
                             "with --all, processes would overwrite each other's '%s'; put "
                             "%%p or %%n in the name",
                             *pattern);
        }
    }
    return true;
}

// By itself, each trigger's file could take half of what the earlier ones have left.
static bool check_disks(const struct watch_settings *settings, struct error *error)
{
    for (size_t i = 0; i < settings->answer.output.paths.count; i++) {
        const char *pattern = settings->answer.output.paths.items[i];
        CLEANUP(buffer_free) struct buffer path = {0};
        buffer_append_format(&path, "%.*s.", (int)(file_base_name(pattern) - pattern), pattern);
        CLEANUP(cleanup_close) int folder = open(path.data, O_PATH | O_CLOEXEC);
        if (file_spare_room(folder, &settings->disk_reserves[i]) == 0) {
            return error_set(error, "cannot write %s: its disk is nearly full; make room", pattern);
        }
    }
    return true;
}

int watch_files_check(struct watch_settings *settings)
{
    CLEANUP(outputs_free) struct outputs outputs = {0};
    struct error error;
    if (!plan(settings, &(struct watch_naming){"NAME", 0, time(NULL), 1, false}, &outputs,
              &error) ||
        !check_names(settings, &outputs, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    settings->disk_reserves =
        memory_allocate(settings->answer.output.paths.count, sizeof(uint64_t));
    return outputs_check(&outputs, &error) && check_disks(settings, &error)
               ? EXIT_STATUS_DONE
               : console_fail(EXIT_STATUS_FAILED, &error);
}

static size_t count_jobs(const struct watch_files *files, enum watch_step step)
{
    size_t count = 0;
    array_for_each (job, &files->jobs) {
        count += job->step == step;
    }
    return count;
}

bool watch_files_have_room(const struct watch_files *files)
{
    const struct watch_settings *settings = files->settings;
    return count_jobs(files, WATCH_STEP_COUNT) < MOST_WRITERS &&
           (!settings->count || settings->ledger->reserved < settings->count);
}

bool watch_files_reserve(struct watch_files *files, const struct target *target,
                         struct watch_naming *naming)
{
    struct watch_ledger *ledger = files->settings->ledger;
    if (++ledger->reserved > files->settings->count && files->settings->count) {
        ledger->reserved--;
        return false;
    }
    if (files->unsettled) {
        ++*files->unsettled;
    }
    *naming = (struct watch_naming){target->name, target->pid, time(NULL), ++ledger->numbered,
                                    target->is_outside};
    return true;
}

static bool has_output(int exit_status)
{
    return exit_status == EXIT_STATUS_DONE || exit_status == EXIT_STATUS_PARTIAL;
}

// A trigger counts if any of its files was written. A step's partial result is a file too.
static void settle(struct watch_files *files, enum watch_step step, int exit_status)
{
    struct watch_ledger *ledger = files->settings->ledger;
    bool has_written = has_output(exit_status);
    if (step == WATCH_STEP_COUNT ? exit_status != EXIT_STATUS_DONE : !has_written) {
        ledger->has_failed = true;
    }
    if (step != WATCH_STEP_COUNT) {
        return;
    }
    if (files->unsettled) {
        --*files->unsettled;
    }
    if (has_written) {
        ledger->written++;
    } else {
        ledger->reserved--;
    }
}

static const char *job_name(enum watch_step step)
{
    return step == WATCH_STEP_COUNT ? "recording" : watch_step_names[step];
}

// From what waitpid gave.
static int exit_status_of(enum watch_step step, int status)
{
    if (WIFSIGNALED(status)) {
        console_say("the process that was writing the %s was ended: %s", job_name(step),
                    strsignal(WTERMSIG(status)));
        return EXIT_STATUS_FAILED;
    }
    return WEXITSTATUS(status);
}

// Returns true in the child.
static bool start_job(struct watch_files *files, enum watch_step step)
{
    pid_t pid = watch_fork();
    if (pid == 0) {
        own_memory_begin_fork(); // the agent must see the link end when the watch does
    } else if (pid > 0) {
        array_push(&files->jobs, (struct watch_job){pid, step});
    } else {
        console_say("cannot start a process to write the %s: %s", job_name(step), strerror(errno));
        settle(files, step, EXIT_STATUS_FAILED);
    }
    return pid == 0;
}

// The first output's name, with another extension.
static void name_step(const struct watch_settings *settings, const struct watch_naming *naming,
                      const char *extension, struct buffer *path)
{
    expand(settings->answer.output.paths.items[0], naming, path);
    buffer_truncate(path, path->size - strlen(find_extension(buffer_text(path))));
    buffer_append_text(path, extension);
}

static int explain_failed_start(enum watch_step step)
{
    struct error error;
    error_set_errno(&error, "cannot run `dnprof %s`", watch_step_names[step]);
    return console_fail(EXIT_STATUS_FAILED, &error);
}

// The result goes to stdout, so this process stays to give the file its name once it is whole.
static int write_step(enum watch_step step, const char *path, const char *target)
{
    CLEANUP(output_file_close) struct output_file file = {0};
    struct error error;
    output_file_locate_chosen(&file, path, step_extensions[step]);
    if (!output_file_open(&file, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    pid_t child = watch_fork();
    if (child == 0) {
        if (dup2(fileno(file.stream), STDOUT_FILENO) >= 0) {
            execl(SELF, "dnprof", watch_step_names[step], target,
                  step == WATCH_STEP_HEAP ? "--no-report" : NULL, "--format=dnheap", NULL);
        }
        _exit(explain_failed_start(step));
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        return explain_failed_start(step);
    }
    if (!has_output(exit_status_of(step, status))) {
        return EXIT_STATUS_FAILED;
    }
    if (!output_file_publish(&file, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    console_say("wrote %s", file.path);
    return EXIT_STATUS_DONE;
}

static int run_step(const struct watch_settings *settings, const struct watch_naming *naming,
                    enum watch_step step)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    name_step(settings, naming, step_extensions[step], &path);
    CLEANUP(buffer_free) struct buffer target = {0};
    if (naming->is_outside) {
        buffer_append_format(&target, "--name=%s", naming->application);
    } else {
        buffer_append_format(&target, "--pid=%d", naming->pid);
    }
    struct error error;
    if (!check_disks(settings, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    signal(SIGUSR1, SIG_IGN);
    setsid(); // Ctrl-C ends the watch, which then waits for its steps
    return write_step(step, path.data, target.data);
}

void watch_files_start_steps(struct watch_files *files, const struct watch_naming *naming)
{
    for (enum watch_step step = 0; step < WATCH_STEP_DIAGNOSE; step++) {
        if (count_jobs(files, step) > 0) {
            console_say("the step %s is left out, as the last one has not ended",
                        watch_step_names[step]);
            settle(files, step, EXIT_STATUS_FAILED);
        } else if (files->settings->steps[step] && start_job(files, step)) {
            _exit(run_step(files->settings, naming, step));
        }
    }
}

struct writing {
    struct outputs outputs;
    struct profile_loader *loader;
};

// A failure of the loader is in its profile.
static void take_bytes(void *context, const void *bytes, size_t size)
{
    struct writing *writing = context;
    struct error ignored;
    outputs_stream(&writing->outputs, bytes, size);
    profile_loader_feed(writing->loader, bytes, size, &ignored);
}

// A recording gets its name only when it is whole, since something may be waiting to collect it.
static void write_recordings(struct writing *writing, const struct history *history,
                             struct history_span span, const struct profile_trigger *trigger)
{
    writing->outputs.streaming = true;
    array_for_each (output, &writing->outputs.list) {
        output->written = !output->format && output_file_open(&output->file, &output->failure);
    }
    history_write(history, span, trigger, take_bytes, writing);
    array_for_each (output, &writing->outputs.list) {
        output->written = output->written && output_file_publish(&output->file, &output->failure);
    }
}

// The kind that -e names first, or else the first that has samples.
static uint32_t choose_series(const struct profile *profile, const char *kind)
{
    uint32_t chosen = 0;
    for (uint32_t i = (uint32_t)profile->series.count; i-- > 0;) {
        const struct profile_series *series = &profile->series.items[i];
        if (series->samples.count > 0 && kind && strcmp(series->kind, kind) == 0) {
            return i;
        }
        chosen = series->samples.count > 0 ? i : chosen;
    }
    return chosen;
}

// A snapshot's step is a sibling, which the watch reaps. An older file of that name is not its own,
// and gives it a number.
static bool await_snapshot(const struct watch_files *files, const struct watch_naming *naming,
                           struct buffer *path)
{
    array_for_each (job, &files->jobs) {
        while (job->step == WATCH_STEP_HEAP && kill(job->pid, 0) == 0) {
            clock_sleep(WATCH_REAP_INTERVAL);
        }
    }
    const char *extension = step_extensions[WATCH_STEP_HEAP];
    name_step(files->settings, naming, extension, path);
    size_t stem_size = path->size - strlen(extension);
    struct stat status;
    for (unsigned serial = 2;
         files->settings->steps[WATCH_STEP_HEAP] && stat(path->data, &status) == 0; serial++) {
        if (status.st_mtime >= naming->time) {
            return true;
        }
        buffer_truncate(path, stem_size);
        buffer_append_format(path, "-%u%s", serial, extension);
    }
    return false;
}

static bool print_diagnosis(const struct diagnosis *diagnosis, const struct output_file *file,
                            struct error *error)
{
    struct printer printer;
    bool is_made =
        diagnosis_write(export_format_by_path(".txt"), diagnosis, &(struct export_options){0},
                        printer_open(&printer, fileno(file->stream)), error);
    return printer_close(&printer) ? is_made : output_file_explain(file, error);
}

// Takes the profile.
static bool write_diagnosis(const struct watch_files *files, const struct watch_naming *naming,
                            struct profile *profile, const struct outputs *written)
{
    CLEANUP(facts_free) struct facts facts = {0};
    CLEANUP(buffer_free) struct buffer snapshot = {0};
    CLEANUP(buffer_free) struct buffer path = {0};
    CLEANUP(output_file_close) struct output_file file = {0};
    struct error error;
    facts_begin(&facts, FACTS_NOT_IN_FILES);
    facts_gather_profile(&facts, profile);
    array_for_each (output, &written->list) {
        facts.recording_path =
            !output->format && output->written ? output->file.path : facts.recording_path;
    }
    if (await_snapshot(files, naming, &snapshot) &&
        !facts_gather_file(&facts, snapshot.data, NULL, &error)) {
        facts_miss(&facts, SOURCE_SNAPSHOT, error.message);
    }
    CLEANUP(diagnosis_free) struct diagnosis diagnosis = diagnosis_make(&facts);
    const char *extension = step_extensions[WATCH_STEP_DIAGNOSE];
    name_step(files->settings, naming, extension, &path);
    output_file_locate_chosen(&file, path.data, extension);
    bool is_written = output_file_open(&file, &error) &&
                      print_diagnosis(&diagnosis, &file, &error) &&
                      output_file_publish(&file, &error);
    console_say(is_written ? "wrote %s" : "%s", is_written ? file.path : error.message);
    return is_written;
}

// For a process that then exits. Its result is partial if only some of the files were written.
static int run_writer(const struct watch_files *files, const struct watch_naming *naming,
                      const struct history *history, const struct profile_trigger *trigger)
{
    const struct watch_settings *settings = files->settings;
    struct writing writing = {0};
    struct outputs *outputs = &writing.outputs;
    struct error error;
    if (!plan(settings, naming, outputs, &error) || !check_disks(settings, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    writing.loader = profile_loader_create();
    profile_loader_configure(writing.loader, answer_loader_options(&settings->answer, outputs));
    uint64_t start_ns = trigger->time_ns - MINIMUM(settings->last_ns, trigger->time_ns);
    write_recordings(&writing, history, history_since(history, start_ns), trigger);
    struct profile *profile = profile_loader_finish(writing.loader, &error);
    if (!profile) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    profile_filter_apply(&settings->answer.filter, profile);
    outputs->summary_options.series = choose_series(profile, settings->answer.kind);
    answer_write(&(struct answer_screen){.stream = stdout, .notices_in_summary = true}, outputs,
                 outputs_profile_writer, profile);
    size_t written = 0;
    array_for_each (output, &outputs->list) {
        written += output->written;
    }
    if (written == 0) {
        return EXIT_STATUS_FAILED;
    }
    bool lacks_diagnosis =
        settings->steps[WATCH_STEP_DIAGNOSE] && !write_diagnosis(files, naming, profile, outputs);
    return written < outputs->list.count || lacks_diagnosis ? EXIT_STATUS_PARTIAL
                                                            : EXIT_STATUS_DONE;
}

void watch_files_write(struct watch_files *files, const struct watch_naming *naming,
                       const struct history *history, const struct profile_trigger *trigger)
{
    if (start_job(files, WATCH_STEP_COUNT)) {
        _exit(run_writer(files, naming, history, trigger));
    }
    if (count_jobs(files, WATCH_STEP_COUNT) == MOST_WRITERS) {
        console_say("earlier files are still being written; no trigger is heeded until some are");
    }
}

void watch_files_reap(struct watch_files *files)
{
    size_t kept = 0;
    array_for_each (job, &files->jobs) {
        int status = 0;
        if (waitpid(job->pid, &status, WNOHANG) == 0) {
            files->jobs.items[kept++] = *job;
        } else {
            settle(files, job->step, exit_status_of(job->step, status));
        }
    }
    files->jobs.count = kept;
}

void watch_files_finish(struct watch_files *files)
{
    for (watch_files_reap(files); files->jobs.count > 0; watch_files_reap(files)) {
        // A child of --all may get one signal twice, from the terminal and from its parent.
        if (interrupt_repeated() && !files->settings->all) {
            array_for_each (job, &files->jobs) {
                kill(job->pid, SIGKILL);
            }
        }
        clock_sleep(WATCH_REAP_INTERVAL);
    }
    array_free(&files->jobs);
}
