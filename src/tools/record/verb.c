// `dnprof record`: profiles a running process, or a command that it launches.
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "link/attach.h"
#include "link/malloc_hooks.h"
#include "model/profile/loader.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "output/progress.h"
#include "tools/common/answer.h"
#include "tools/common/child.h"
#include "tools/common/duration.h"
#include "tools/common/plugin_options.h"
#include "tools/common/port_choice.h"
#include "tools/record/command.h"
#include "tools/record/no_agent.h"

#define DEFAULT_DURATION (30 * SECOND)

struct settings {
    uint64_t duration_ns;
    uint64_t interval_ns;
    uint64_t wall_interval_ns;
    enum record_engine engine;
    provider_list providers;
    bool no_agent;
    uint32_t buffer_megabytes;
    bool no_children;
    struct option_switch child_status;
    word_list plugin_words;
    struct plugin_choice plugins;
    struct target_choice target;
    struct answer_settings answer;
};

// What the recorder's callbacks work on.
struct session {
    struct record_options options;
    struct outputs outputs;
    struct profile_loader *loader;
    bool loader_failed;
    bool bar_is_shown;
    bool ended_early;
    // For a recording without the agent; each message may be empty.
    const struct target *traced;
    struct error warning;
    struct error partial;
};

static bool parse_engine(void *field, const char *value, struct error *error)
{
    bool perf = strcmp(value, "perf") == 0;
    *(enum record_engine *)field = perf ? RECORD_ENGINE_PERF : RECORD_ENGINE_TIMER;
    return perf || strcmp(value, "timer") == 0 ||
           error_set(error, "unknown engine '%s'; use timer or perf", value);
}

static bool parse_providers(void *field, const char *value, struct error *error)
{
    provider_list *providers = field;
    if (!provider_list_parse(providers, value, error)) {
        return false;
    }
    array_for_each (provider, providers) {
        if (provider->arguments) {
            return error_set(error, "a plug-in's provider takes no arguments; write "
                                    "NAME[:KEYWORDS[:LEVEL]]");
        }
    }
    return true;
}

static const struct option_row rows[] = {
    {"d", "duration", "TIME", "how long (default: 30s, or until COMMAND ends)", option_set_duration,
     offsetof(struct settings, duration_ns)},
    {"i", "interval", "TIME", "CPU time between samples of a thread, such as 4ms",
     option_set_interval, offsetof(struct settings, interval_ns)},
    {"", "wall-interval", "TIME", "time between wall samples (default: 50ms; or -i, without cpu)",
     option_set_interval, offsetof(struct settings, wall_interval_ns)},
    {"", "engine", "NAME", "timer (default), or perf for shorter intervals", parse_engine,
     offsetof(struct settings, engine)},
    {"", "providers", "LIST", "record these events of plug-ins: NAME[:KEYWORDS[:LEVEL]],...",
     parse_providers, offsetof(struct settings, providers)},
    {"", "no-agent", NULL, "load no code into the target; gives thread time, not CPU time",
     option_set_flag, offsetof(struct settings, no_agent)},
    {"", "buffersize", "MB", "without the agent, the most that the target may buffer",
     option_set_megabytes, offsetof(struct settings, buffer_megabytes)},
    {"", "plugin", "LIB[=ARGS]", "load a plug-in while recording; may repeat", option_add_text,
     offsetof(struct settings, plugin_words)},
    {"", "main-slot", NULL, "take the main profiler slot, for good, if a plug-in needs it",
     option_set_flag, offsetof(struct settings, plugins.may_take_main_slot)},
    {"", "unsafe-exceptions", NULL, PLUGIN_OPTIONS_UNSAFE_HELP, option_set_flag,
     offsetof(struct settings, plugins.allows_unsafe_exceptions)},
    {"", "no-children", NULL, "record only the first .NET process of COMMAND", option_set_flag,
     offsetof(struct settings, no_children)},
    {"", "child-status", OPTION_BOOL, CHILD_STATUS_HELP, option_set_switch,
     offsetof(struct settings, child_status)},
    {0},
};

static void take_bytes(void *context, const void *bytes, size_t size)
{
    struct session *session = context;
    outputs_stream(&session->outputs, bytes, size);
    // The loader marks its profile partial, with the cause.
    struct error error;
    session->loader_failed =
        session->loader_failed || !profile_loader_feed(session->loader, bytes, size, &error);
}

// A terminal that hangs up sends SIGHUP instead, which nohup may have turned off.
static bool stdout_reader_left(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) == POLLERR;
}

static void show_progress(struct session *session, const struct record_progress *progress)
{
    // A launched command shares the terminal, and a bar would garble its output.
    const struct target *target = session->options.target;
    if (target) {
        session->bar_is_shown = progress_draw(&(struct progress){
            .name = target->name,
            .elapsed_ns = progress->elapsed_ns,
            .duration_ns = session->options.duration_ns,
            .samples = progress->samples,
            .lost = progress->lost,
        });
    }
    if (!session->bar_is_shown && !session->outputs.streaming && isatty(STDERR_FILENO)) {
        console_say("recording %s; Ctrl-C ends early", progress->process_name);
    }
}

static bool keep_going(void *context, const struct record_progress *progress)
{
    struct session *session = context;
    if (progress) {
        show_progress(session, progress);
        outputs_begin_stream(&session->outputs, progress->process_name);
    }
    // A pipe may be closed from the start, and the files should still get a profile.
    bool unheard = progress && progress->elapsed_ns >= SECOND &&
                   (session->outputs.reader_left || stdout_reader_left());
    session->ended_early |= interrupt_requested() || session->loader_failed || unheard;
    return !session->ended_early;
}

static int give_answer(const struct settings *settings, struct session *session)
{
    if (session->bar_is_shown) {
        progress_erase();
    }
    struct error error;
    struct profile *profile = profile_loader_finish(session->loader, &error);
    if (!profile) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    if (session->traced) {
        no_agent_complete(profile, session->options.kinds, session->traced, &session->warning,
                          &session->partial);
    }
    outputs_begin_stream(&session->outputs, profile->process_name);
    int status = answer_give(&settings->answer, profile, &session->outputs);
    profile_destroy(profile);
    return status;
}

// `cause` is why the agent cannot be used, or NULL if it is not wanted.
static int trace_and_answer(struct settings *settings, struct session *session, const char *cause)
{
    struct error error;
    uint32_t kinds = session->options.kinds;
    if (settings->plugin_words.count) {
        error_set(&error, "plug-ins need the agent, which cannot be loaded: %s", cause);
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    if (!no_agent_check_kinds(kinds, &error)) {
        error_prefix(&error, "the agent cannot be loaded (%s)", cause);
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    const struct target *target = session->options.target;
    const struct eventpipe_request *request = no_agent_request(kinds, settings->buffer_megabytes);
    if (cause && target && target->proc_hidden &&
        provider_list_find(&request->providers, PROVIDER_SAMPLER)) {
        error_set(&error,
                  "the agent cannot be loaded (%s); --no-agent gives thread time, but from here "
                  "cannot see whether a library such as Go's would crash the process, and may need "
                  "--buffersize",
                  cause);
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    if (cause) {
        error_set(&session->warning, "the agent could not be loaded, so this is %s: %s",
                  kinds & PROFILE_KINDS(CPU) ? "thread time from EventPipe, not CPU time"
                                             : "from EventPipe, with managed frames only",
                  cause);
        if (kinds & PROFILE_KINDS(CPU)) {
            error_set(&session->partial, "it has thread time in place of CPU time");
        }
        console_say("falling back to --no-agent: %s", cause);
    }
    if (!settings->answer.kind || strcmp(settings->answer.kind, "cpu") == 0) {
        settings->answer.kind = NULL;
        settings->answer.recorded_kinds = 0;
    }
    char pid[16];
    const struct record_options *options = &session->options;
    snprintf(pid, sizeof pid, "%d", target ? target->pid : 0);
    struct port_choice choice = {.target.pid = pid,
                                 .command = options->command,
                                 .show_child_io = true,
                                 .stdout_is_taken = options->command_output_to_stderr};
    if (target && target->is_outside) {
        choice.target = settings->target; // its pid may not be its alone
    }
    struct port port = PORT_CLOSED;
    struct eventpipe eventpipe = {0};
    int status;
    uint64_t end = 0;
    if (port_choice_start(&choice, request, &port, &eventpipe, &error)) {
        session->traced = &port.target;
        end = duration_end(clock_now(), options->duration_ns);
        no_agent_run(&eventpipe, options, &session->warning, &session->partial);
        eventpipe.is_abandoned = session->loader_failed;
        if (port.others && *port.others && !settings->no_children && !session->partial.message[0]) {
            error_set(&session->partial,
                      "without the agent only the first .NET process is recorded, and the command "
                      "started %u more; give --no-children if that one is enough",
                      *port.others);
        }
        status = give_answer(settings, session);
        session->traced = NULL;
    } else {
        status = console_fail(EXIT_STATUS_FAILED, &error);
    }
    int child_status = port_choice_finish(&port, &eventpipe, end);
    return child_choose_status(settings->child_status, child_status, status);
}

static int fall_back(struct settings *settings, struct session *session, const struct error *error)
{
    return error->number == ATTACH_IMPOSSIBLE ? trace_and_answer(settings, session, error->message)
                                              : console_fail(EXIT_STATUS_FAILED, error);
}

static int record_and_answer(struct settings *settings, struct session *session)
{
    struct error error;
    struct record *record = record_start(&session->options, &error);
    if (!record) {
        return fall_back(settings, session, &error);
    }
    record_run(record);
    int status = give_answer(settings, session);
    if (!record_await_unload(record, &error)) {
        console_say("%s", error.message);
    }
    record_destroy(record);
    return status;
}

static int launch_and_answer(struct settings *settings, struct session *session)
{
    struct error error;
    uint64_t start = clock_now();
    struct command *command = command_start(&session->options, &error);
    if (!command) {
        return fall_back(settings, session, &error);
    }
    command_run(command);
    uint64_t end = duration_end(start, settings->duration_ns);
    end = session->ended_early && !session->loader_failed ? 0 : end;
    int status = give_answer(settings, session);
    if (!command_await_unload(command, &error)) {
        console_say("%s", error.message);
    }
    int child_status = child_finish(command_pid(command), end, false);
    command_destroy(command);
    return child_choose_status(settings->child_status, child_status, status);
}

static uint32_t choose_kinds(const struct settings *settings)
{
    uint32_t named = settings->answer.recorded_kinds;
    return (named ? named : PROFILE_KINDS(CPU)) |
           (settings->providers.count || settings->plugin_words.count ? PROFILE_KINDS(PLUGIN) : 0);
}

static bool plan(struct settings *settings, const struct operands *operands,
                 struct outputs *outputs, struct error *error)
{
    if (!target_choice_settle(&settings->target, operands, error) ||
        !outputs_plan(outputs, &settings->answer.output, error)) {
        return false;
    }
    if ((settings->child_status.given || settings->no_children) && !operands->command) {
        return error_set(error, "%s needs a command to launch: `-- COMMAND`",
                         settings->no_children ? "--no-children" : "--child-status");
    }
    if (settings->no_agent && settings->plugin_words.count) {
        return error_set(error, "plug-ins run in the agent; leave out --no-agent or --plugin");
    }
    if (settings->plugins.may_take_main_slot && !settings->plugin_words.count) {
        return error_set(error, "only a plug-in can need the main slot; leave out --main-slot");
    }
    if (settings->plugins.allows_unsafe_exceptions && !settings->plugin_words.count) {
        return error_set(error, "--unsafe-exceptions is for plug-ins only; leave it out");
    }
    settings->plugins.may_take_main_slot |= operands->command != NULL;
    if (settings->no_agent && (settings->interval_ns || settings->engine == RECORD_ENGINE_PERF)) {
        return error_set(error, "with --no-agent the runtime does the sampling, every millisecond; "
                                "leave out -i and --engine");
    }
    if (settings->no_agent && (settings->answer.recorded_kinds & PROFILE_KINDS(CPU))) {
        return error_set(error, "--no-agent gives thread time, not CPU time; leave out one of "
                                "--no-agent and -e cpu");
    }
    if (settings->no_agent && !no_agent_check_kinds(choose_kinds(settings), error)) {
        return false;
    }
    uint32_t timed = settings->answer.recorded_kinds & (PROFILE_KINDS(CPU) | PROFILE_KINDS(WALL));
    if (settings->wall_interval_ns && (settings->no_agent || !(timed & PROFILE_KINDS(WALL)))) {
        return error_set(error, "--wall-interval needs -e wall, and the agent");
    }
    if (timed == PROFILE_KINDS(WALL) && settings->wall_interval_ns == 0) {
        settings->wall_interval_ns = settings->interval_ns;
    }
    if (settings->wall_interval_ns && settings->wall_interval_ns < MILLISECOND) {
        return error_set(error, "wall time cannot be sampled that often; give 1ms or more");
    }
    if (settings->answer.output.paths.count == 0) {
        outputs_add_defaults(outputs);
    }
    if (settings->duration_ns == 0 && !operands->command) {
        settings->duration_ns = DEFAULT_DURATION;
    }
    return true;
}

static void session_free(struct session *session)
{
    outputs_free(&session->outputs);
    profile_loader_destroy(session->loader);
}

// A process that refuses the agent may still have a diagnostics socket.
static bool open_target(const struct settings *settings, struct target *target, struct error *error)
{
    struct error cause;
    return target_choice_open(&settings->target, target, error) ||
           (target->temp_folder >= 0 && no_agent_is_only_way(target, &cause));
}

static int run(void *settings_pointer, const struct operands *operands)
{
    struct settings *settings = settings_pointer;
    CLEANUP(session_free) struct session session = {.loader = profile_loader_create()};
    CLEANUP(target_close) struct target target = {.temp_folder = -1};
    struct error error;
    if (!plan(settings, operands, &session.outputs, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    if (!plugin_options_read(&settings->plugins, &settings->plugin_words, &error) ||
        (!operands->command && !open_target(settings, &target, &error)) ||
        !outputs_check(&session.outputs, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    profile_loader_configure(session.loader,
                             answer_loader_options(&settings->answer, &session.outputs));
    session.options = (struct record_options){
        .target = operands->command ? NULL : &target,
        .command = operands->command,
        .command_output_to_stderr = outputs_on_stdout(&session.outputs) != NULL,
        .leaves_out_children = settings->no_children,
        .kinds = choose_kinds(settings),
        .providers = settings->providers,
        .duration_ns = settings->duration_ns,
        .interval_ns = settings->interval_ns,
        .wall_interval_ns = settings->wall_interval_ns,
        .engine = settings->engine,
        .plugins = settings->plugins,
        .sink = take_bytes,
        .keep_going = keep_going,
        .context = &session,
    };
    interrupt_install();
    if (!operands->command) {
        target_choice_announce(&target);
    }
    if (settings->no_agent) {
        return trace_and_answer(settings, &session, NULL);
    }
    if (no_agent_is_only_way(session.options.target, &error)) {
        return trace_and_answer(settings, &session, error.message);
    }
    if (session.options.kinds & PROFILE_KINDS(NATIVE)) {
        console_say(MALLOC_HOOKS_NOTICE);
    }
    return operands->command ? launch_and_answer(settings, &session)
                             : record_and_answer(settings, &session);
}

static void print_details(FILE *out)
{
    fputs("TARGET is a pid or a name; leave it out if there is just one .NET process.\n"
          "TIME is like 30, 30s, 5m, 250ms or hh:mm:ss.\n"
          "Ctrl-C ends early, with a full result.\n"
          "With no -o, an .html page and a .nettrace are written to the working "
          "folder.\n" MALLOC_HOOKS_NOTICE ".\n",
          out);
    answer_print_details(out);
}

static void free_settings(void *settings)
{
    provider_list_free(&((struct settings *)settings)->providers);
    answer_settings_free(&((struct settings *)settings)->answer);
    plugin_choice_free(&((struct settings *)settings)->plugins);
    array_free(&((struct settings *)settings)->plugin_words);
}

const struct verb verb_record = {
    .name = "record",
    .summary = "Show where a .NET process runs, waits, allocates, leaks or throws",
    .examples = {{"-d 10 PID", "where the CPU time goes"},
                 {"-e wall,lock PID", "where threads wait"},
                 {"-e alloc Shop", "what allocates, by the process's name"},
                 {"-e await PID", "where requests spend their time"},
                 {"-- dotnet app.dll", "a program from its start"}},
    .takes = OPERAND_PROCESS,
    .forms = {"[OPTION]... [TARGET]", "[OPTION]... -- COMMAND [ARGUMENT]..."},
    .groups =
        {
            {rows, 0},
            {target_choice_rows, offsetof(struct settings, target)},
            {output_request_rows, offsetof(struct settings, answer.output)},
            {answer_rows, offsetof(struct settings, answer)},
        },
    .print_details = print_details,
    .most_words = 1,
    .takes_command = true,
    .settings_size = sizeof(struct settings),
    .run = run,
    .free_settings = free_settings,
};
