// `dnprof report`: makes the summary and the other outputs from a recording or anyone's trace.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/answer.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "profile/loader.h"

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

static bool plan(const struct answer_settings *settings, const char *input, struct outputs *outputs,
                 struct error *error)
{
    if (!input || (strcmp(input, "-") == 0 && isatty(STDIN_FILENO))) {
        return error_set(error, "no recording is given; write `dnprof report FILE.nettrace`");
    }
    if (!outputs_plan(outputs, &settings->output, error)) {
        return false;
    }
    array_for_each (output, &outputs->list) {
        if (is_input(&output->file, input)) {
            return error_set(error, "the output '%s' is the recording itself; choose another name",
                             output->file.path);
        }
        if (!output->format) {
            return error_set(error, "only `dnprof record` writes nettrace; choose another format, "
                                    "or copy the file");
        }
    }
    return true;
}

static int run(void *settings, const struct operands *operands)
{
    const char *input = operands->words.count ? operands->words.items[0] : NULL;
    CLEANUP(outputs_free) struct outputs outputs = {0};
    struct error error;
    if (!plan(settings, input, &outputs, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    if (!outputs_check(&outputs, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    struct profile *profile =
        profile_load_with(input, answer_loader_options(settings, &outputs), &error);
    if (!profile) {
        return console_fail(error.number == ENODATA ? EXIT_STATUS_PARTIAL : EXIT_STATUS_FAILED,
                            &error);
    }
    interrupt_install();
    int status = answer_give(settings, profile, &outputs);
    profile_destroy(profile);
    return status;
}

static void print_details(FILE *out)
{
    fputs("FILE is a .nettrace from dnprof or any other tool, gzipped or not; - is stdin.\n", out);
    answer_print_details(out);
}

static void free_settings(void *settings)
{
    answer_settings_free(settings);
}

const struct verb verb_report = {
    .name = "report",
    .summary = "Print or convert a recording or a trace",
    .forms = {"[OPTION]... FILE"},
    .groups = {{output_request_rows, offsetof(struct answer_settings, output)},
               {answer_file_rows, 0}},
    .print_details = print_details,
    .most_words = 1,
    .settings_size = sizeof(struct answer_settings),
    .run = run,
    .free_settings = free_settings,
};
