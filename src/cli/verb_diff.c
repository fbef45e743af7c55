// `dnprof diff`: ranks what grew between two heap snapshots by who holds it.
#include <string.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/heap_answer.h"
#include "heap/snapshot.h"

static bool plan(const struct output_request *request, const word_list *inputs,
                 struct outputs *outputs, struct error *error)
{
    if (inputs->count < 2) {
        return error_set(error, "two snapshots are needed; write `dnprof diff OLD NEW`");
    }
    if (!outputs_plan(outputs, request, error)) {
        return false;
    }
    bool stdin_is_usable = !isatty(STDIN_FILENO);
    array_for_each (input, inputs) {
        if (strcmp(*input, "-") == 0) {
            if (!stdin_is_usable) {
                return error_set(error, "stdin has no snapshot for '-'; give a file's name");
            }
            stdin_is_usable = false;
        }
        if (heap_snapshot_probe(*input) == HEAP_FILE_TRACE) {
            return error_set(error,
                             "%s is a trace, and comparing profiles is not in this version; give "
                             "two heap snapshots",
                             *input);
        }
        if (!outputs_spare_input(outputs, *input, "snapshot", error)) {
            return false;
        }
    }
    return true;
}

static int run(void *settings, const struct operands *operands)
{
    CLEANUP(outputs_free) struct outputs outputs = {.of_heap = true};
    struct error error;
    if (!plan(settings, &operands->words, &outputs, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    CLEANUP(heap_analysis_free) struct heap_analysis before = {0};
    CLEANUP(heap_analysis_free) struct heap_analysis after = {0};
    int status = heap_answer_check(&outputs, true);
    status = status ? status : heap_answer_load(operands->words.items[0], &before);
    status = status ? status : heap_answer_load(operands->words.items[1], &after);
    if (status) {
        return status;
    }
    CLEANUP(heap_growth_free) struct heap_growth growth = heap_growth_find(&before, &after);
    return heap_answer_give(&(struct heap_report){.analysis = &after, .growth = &growth}, &outputs);
}

static void print_details(FILE *out)
{
    fputs(
        "OLD and NEW are .dnheap or .gcdump files, gzipped or not. The formats are txt and json.\n",
        out);
}

static void free_settings(void *settings)
{
    array_free(&((struct output_request *)settings)->paths);
}

const struct verb verb_diff = {
    .name = "diff",
    .summary = "Show what grew between two heap snapshots, and who holds it",
    .forms = {"[OPTION]... OLD NEW"},
    .groups = {{output_request_rows, 0}},
    .print_details = print_details,
    .most_words = 2,
    .settings_size = sizeof(struct output_request),
    .run = run,
    .free_settings = free_settings,
};
