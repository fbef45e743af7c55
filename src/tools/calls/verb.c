// `dnprof calls`: counts and times every call of the methods that the user names.
#include "tools/calls/verb.h"

#include <signal.h>
#include <stdlib.h>

#include "link/launch.h"
#include "link/main_slot.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "tools/calls/tracing.h"
#include "tools/common/child.h"
#include "tools/common/connection.h"
#include "tools/common/duration.h"

#define DEFAULT_DURATION (30 * SECOND)
#define LOOK_INTERVAL (100 * MILLISECOND)

enum {
    REFUSALS_SAID = 5
};

struct settings {
    struct target_choice target;
    word_list methods;
    uint64_t duration_ns;
    bool main_slot;
    bool all;
    bool json;
    struct option_switch child_status;
};

static const struct option_row rows[] = {
    {"m", "method", "PATTERN", "trace the methods that match; may repeat", option_add_text,
     offsetof(struct settings, methods)},
    {"d", "duration", "TIME", "how long; default 30s, or until a launched command ends",
     option_set_duration, offsetof(struct settings, duration_ns)},
    {"", "main-slot", NULL, "take a running process's main profiler slot, for good",
     option_set_flag, offsetof(struct settings, main_slot)},
    {"", "all", NULL, "show every method that was called, each with its histogram", option_set_flag,
     offsetof(struct settings, all)},
    {"", "format", "NAME", "txt (default) or json", option_set_json,
     offsetof(struct settings, json)},
    {"", "child-status", OPTION_BOOL, CHILD_STATUS_HELP, option_set_switch,
     offsetof(struct settings, child_status)},
    {0},
};

static void say_caveats(const struct settings *settings, const struct tracing *tracing)
{
    const struct figures *figures = &tracing->figures;
    size_t count = figures->refusals.count;
    size_t said = settings->all ? count : MINIMUM(count, REFUSALS_SAID);
    for (size_t i = 0; i < said; i++) {
        console_say("not traced: %s: %s", figures->refusals.items[i].name,
                    figures->refusals.items[i].reason);
    }
    if (said < count) {
        console_say("not traced: %zu more, which --all lists", count - said);
    }
    console_say_warnings(&figures->warnings);
    if (figures->partial) {
        console_say("the result is partial: %s", figures->partial);
    }
}

static void warn_of_idle_patterns(struct tracing *tracing)
{
    struct figures *figures = &tracing->figures;
    for (size_t i = 0; i < tracing->patterns.count; i++) {
        const char *pattern = tracing->patterns.items[i];
        bool has_match = false;
        array_for_each (method, &figures->methods) {
            has_match = has_match || matching_accepts(pattern, method->name);
        }
        if (!has_match) {
            warnings_add(&figures->warnings, "no traced method matches '%s'", pattern);
        }
    }
}

static int give_answer(const struct settings *settings, struct tracing *tracing)
{
    struct figures *figures = &tracing->figures;
    struct error error;
    if (figures->methods.count == 0 && !figures->partial) {
        tracing_explain_no_method(tracing, &error);
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    warn_of_idle_patterns(tracing);
    struct calls_answer answer = {tracing->link->target, figures, tracing->mode, settings->all};
    (settings->json ? calls_print_json : calls_print_text)(&answer);
    int status = console_flush();
    say_caveats(settings, tracing);
    if (status != EXIT_STATUS_DONE || figures->partial) {
        return status != EXIT_STATUS_DONE ? status : EXIT_STATUS_PARTIAL;
    }
    array_for_each (method, &figures->methods) {
        if (method->calls || method->steps) {
            return EXIT_STATUS_DONE;
        }
    }
    console_say("no traced method was called; trace for longer, or while the process is at work");
    return EXIT_STATUS_FAILED;
}

// Returns whether the time ran out.
static bool count_calls(const struct settings *settings, struct tracing *tracing)
{
    bool is_launched = tracing->mode == WIRE_CALLS_HOOKS;
    uint64_t duration = settings->duration_ns ? settings->duration_ns : DEFAULT_DURATION;
    uint64_t end = settings->duration_ns || !is_launched ? clock_now() + duration : UINT64_MAX;
    while (clock_now() < end && !interrupt_requested() &&
           tracing_wait(tracing, MINIMUM(end, clock_now() + LOOK_INTERVAL))) {
    }
    return clock_now() >= end;
}

static void finish(struct tracing *tracing)
{
    bool is_launched = tracing->mode == WIRE_CALLS_HOOKS;
    // Ctrl-C reaches a launched command too.
    bool is_cut = tracing->is_exiting ? !is_launched : tracing->link->is_broken;
    if (is_cut && !(is_launched && interrupt_requested())) {
        tracing->figures.partial =
            tracing->is_exiting ? "the process ended" : tracing->link->failure.message;
    }
    tracing_finish(tracing);
}

static bool start(struct tracing *tracing, struct error *error)
{
    bool rewrites = tracing->mode == WIRE_CALLS_REJIT;
    bool was_taken = false;
    bool has_slot =
        (!rewrites || tracing_survey(tracing, error)) &&
        main_slot_take(tracing->link, &(struct main_slot_options){0}, &was_taken, error);
    if (was_taken && rewrites) {
        console_say(MAIN_SLOT_NOTICE);
    }
    if (!has_slot || !tracing_start(tracing, error)) {
        const struct target *target = tracing->link->target;
        return error_prefix(error, "cannot trace %s (%d)", target->name, target->pid);
    }
    if (rewrites) {
        console_say("tracing %zu method%s; Ctrl-C ends early", tracing->method_count,
                    tracing->method_count == 1 ? "" : "s");
    }
    return true;
}

// Closes the connection. `child` is 0 for a running process.
static int trace(const struct settings *settings, struct connection *connection, pid_t child)
{
    struct link *link = connection->link;
    CLEANUP(tracing_free)
    struct tracing tracing = {
        .link = link,
        .patterns = {settings->methods.items, settings->methods.count},
        .mode = child ? WIRE_CALLS_HOOKS : WIRE_CALLS_REJIT,
        .jumps = {.assemblies.process = &link->process},
        .doorbell = -1,
        .rings = -1,
    };
    struct error error;
    bool has_started = start(&tracing, &error);
    uint64_t began = clock_now();
    bool is_time_up = has_started && count_calls(settings, &tracing);
    if (tracing.obstacle) {
        has_started =
            error_set(&error,
                      "cannot launch %s without the precompiled code of %s, " TRACING_TOO_HUGE
                      "; attach with --main-slot instead, or set DOTNET_ReadyToRun=0 if the "
                      "program runs well so",
                      link->target->name, tracing.obstacle);
    }
    if (has_started) {
        finish(&tracing);
    }
    bool is_killed = !has_started && child && launch_kill_if_held(link);
    connection_release(connection);
    int status =
        has_started ? give_answer(settings, &tracing) : console_fail(EXIT_STATUS_FAILED, &error);
    if (tracing.is_exiting) {
        link_close(link);
        connection->link = NULL;
    }
    connection_close(connection);
    uint64_t end = tracing.is_exiting ? UINT64_MAX : duration_end(began, settings->duration_ns);
    int child_status = child ? child_finish(child, is_killed || is_time_up ? 0 : end, false) : 0;
    return has_started ? child_choose_status(settings->child_status, child_status, status) : status;
}

static bool keep_waiting(void *context UNUSED)
{
    return !interrupt_requested();
}

static struct link *launch(const struct settings *settings, char *const *command,
                           struct target *target, pid_t *child, struct error *error)
{
    // The JIT would hide recursive tail calls from the hooks by making a loop of them.
    setenv("DOTNET_TailCallLoopOpt", "0", true);
    struct launch_options options = {
        .command = command, .output_to_stderr = settings->json, .keep_waiting = keep_waiting};
    return launch_command(&options, target, child, error);
}

static bool check_usage(struct settings *settings, const struct operands *operands,
                        struct error *error)
{
    if (!target_choice_settle(&settings->target, operands, error)) {
        return false;
    }
    bool has_patterns = settings->methods.count > 0;
    array_for_each (pattern, &settings->methods) {
        has_patterns &= **pattern != '\0';
    }
    if (!has_patterns) {
        return error_set(error, "say which methods to trace, like --method Shop.Cart.Add");
    }
    if (settings->child_status.given && !operands->command) {
        return error_set(error, "--child-status needs a command to launch: `-- COMMAND`");
    }
    return operands->command || settings->main_slot ||
           error_set(error, "tracing a running process takes its one main profiler slot until it "
                            "restarts; give --main-slot to agree, or launch it: `-- COMMAND`");
}

static int run(void *settings_pointer, const struct operands *operands)
{
    struct settings *settings = settings_pointer;
    struct error error;
    if (!check_usage(settings, operands, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    interrupt_install();
    CLEANUP(connection_close) struct connection connection = CONNECTION_CLOSED;
    pid_t child = 0;
    if (operands->command) {
        connection.link = launch(settings, operands->command, &connection.target, &child, &error);
    } else {
        connection_open(&connection, &settings->target, CONNECTION_AGENT, &error);
    }
    return connection.link ? trace(settings, &connection, child)
                           : console_fail(EXIT_STATUS_FAILED, &error);
}

static void print_details(FILE *out)
{
    fputs("PATTERN is a method as stacks show it. With * or ? it must match the whole name, and "
          "without them any part. A running process needs --main-slot; its code is rewritten, and "
          "reverted at the end.\n",
          out);
}

static void free_settings(void *settings)
{
    array_free(&((struct settings *)settings)->methods);
}

const struct verb verb_calls = {
    .name = "calls",
    .summary = "Count and time every call of chosen methods",
    .examples = {{"-m Cart.Add -- dotnet app.dll", "launch a program"},
                 {"-m 'Shop.*' --main-slot PID", "in a running process"}},
    .takes = OPERAND_PROCESS,
    .forms = {"--method PATTERN... --main-slot [OPTION]... [PID | NAME]",
              "--method PATTERN... [OPTION]... -- COMMAND [ARGUMENT]..."},
    .groups = {{rows, 0}, {target_choice_rows, offsetof(struct settings, target)}},
    .print_details = print_details,
    .most_words = 1,
    .takes_command = true,
    .settings_size = sizeof(struct settings),
    .run = run,
    .free_settings = free_settings,
};
