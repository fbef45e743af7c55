// `dnprof watch`: keeps a process's recent past, and writes it out when something happens.
#include "tools/watch/verb.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "tools/common/duration.h"
#include "tools/watch/files.h"

#define DEFAULT_LAST (60 * SECOND)
#define DEFAULT_AFTER (5 * SECOND)
#define DEFAULT_COOL_DOWN (60 * SECOND)

static atomic_bool is_signalled;

static void on_signal(int number UNUSED)
{
    is_signalled = true;
}

bool watch_take_signal(void)
{
    return atomic_exchange(&is_signalled, false);
}

bool watch_is_over(const struct watch_settings *settings)
{
    return interrupt_requested() || clock_now() >= settings->deadline ||
           (settings->count && settings->ledger->written >= settings->count) ||
           (settings->push && push_is_refused(settings->push) && settings->only_pushes);
}

pid_t watch_fork(void)
{
    pid_t parent = getpid();
    fflush(stdout);
    pid_t child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) {
        _exit(EXIT_STATUS_FAILED);
    }
    return child;
}

void *watch_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        memory_give_up();
    }
    return memory;
}

static bool plan(struct watch_settings *settings, const struct operands *operands,
                 struct error *error)
{
    if (!target_choice_settle(&settings->target, operands, error) ||
        !push_options_settle(&settings->push_options, error)) {
        return false;
    }
    if (settings->all && (settings->target.pid || settings->target.name)) {
        return error_set(error, "--all watches every process; leave out it or the target");
    }
    uint32_t kinds = settings->answer.recorded_kinds;
    if (kinds & PROFILE_KINDS(NATIVE)) {
        return error_set(error, "a watch does not follow native memory; use `dnprof record -e "
                                "native`, with a long -d");
    }
    if (kinds & PROFILE_KINDS(PLUGIN)) {
        return error_set(error,
                         "a watch does not keep the events of plug-ins; use `dnprof record`");
    }
    if ((kinds & PROFILE_KINDS(WALL)) && !(kinds & PROFILE_KINDS(CPU)) && settings->interval_ns &&
        settings->interval_ns < MILLISECOND) {
        return error_set(error, "wall time cannot be sampled that often; give 1ms or more");
    }
    struct output_request *output = &settings->answer.output;
    if (output->paths.count == 0 && output->format) {
        return error_set(error, "--format needs files to apply to; add -o, as in -o 'spike-%%t'");
    }
    settings->only_pushes = push_options_given(&settings->push_options) && !output->paths.count &&
                            !settings->conditions.count && !settings->count && !settings->last_ns &&
                            !settings->after_ns && !settings->steps[WATCH_STEP_THREADS] &&
                            !settings->steps[WATCH_STEP_HEAP] &&
                            !settings->steps[WATCH_STEP_DIAGNOSE];
    if (output->paths.count == 0) {
        array_push(&output->paths, "%a-%t-%n.html");
        array_push(&output->paths, "%a-%t-%n.nettrace");
    }
    settings->last_ns = settings->last_ns ? settings->last_ns : DEFAULT_LAST;
    settings->after_ns = settings->after_ns ? settings->after_ns - 1 : DEFAULT_AFTER;
    settings->cool_down_ns =
        settings->cool_down_ns ? settings->cool_down_ns - 1 : DEFAULT_COOL_DOWN;
    settings->memory_limit = settings->memory_limit ? settings->memory_limit : WATCH_DEFAULT_MEMORY;
    settings->deadline = duration_end(clock_now(), settings->duration_ns);
    return true;
}

static int judge(const struct watch_ledger *ledger)
{
    if (!ledger->has_watched) {
        console_say("no process was watched; `dnprof ps` lists those that can be");
        return EXIT_STATUS_FAILED;
    }
    return ledger->has_failed ? EXIT_STATUS_PARTIAL : EXIT_STATUS_DONE;
}

// Unless -e says otherwise, the files of a slow request open on where it waited.
static void show_waits_for_latency(struct watch_settings *settings)
{
    if (!settings->answer.kind && conditions_have(&settings->conditions, CONDITION_LATENCY)) {
        settings->answer.kind = profile_kinds[PROFILE_KIND_AWAIT].name;
    }
}

static int run(void *settings_pointer, const struct operands *operands)
{
    struct watch_settings *settings = settings_pointer;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    struct error error;
    if (!plan(settings, operands, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    show_waits_for_latency(settings);
    int status = settings->only_pushes ? EXIT_STATUS_DONE : watch_files_check(settings);
    if (status != EXIT_STATUS_DONE) {
        return status;
    }
    settings->ledger = watch_share(sizeof *settings->ledger);
    if (push_options_given(&settings->push_options)) {
        settings->push_options.filter = &settings->answer.filter;
        settings->push = push_create(&settings->push_options, console_say, &error);
        if (!settings->push) {
            return console_fail(EXIT_STATUS_FAILED, &error);
        }
    }
    interrupt_install();
    status = settings->all ? watch_all(settings) : watch_follow(settings, &settings->target, NULL);
    status = status == EXIT_STATUS_DONE ? judge(settings->ledger) : status;
    return push_options_finish(settings->push, status);
}

static void print_details(FILE *out)
{
    fputs("TARGET is a pid, or a name, which is followed across restarts.\n"
          "SIGUSR1 and the target's end are always triggers. COND is one of:\n"
          "  'cpu>90%'         of one core, over the last second\n"
          "  'latency>500ms'   the age of one request, whether it has ended or not\n"
          "  'gc-pause>100ms'  one pause\n"
          "  'rss>1.5G'        resident memory\n"
          "  'queue>500'       work items that wait for the thread pool\n"
          "  'exception=TYPE'  one is thrown, caught or not\n"
          "In a FILE's name %a is the application, %p its pid, %t the time and %n the trigger's "
          "number. With no -o they are %a-%t-%n.html and .nettrace, in the working folder.\n",
          out);
    push_options_print_details(out);
    answer_print_details(out);
}

static void free_settings(void *settings)
{
    array_free(&((struct watch_settings *)settings)->conditions);
    free(((struct watch_settings *)settings)->disk_reserves);
    push_options_free(&((struct watch_settings *)settings)->push_options);
    answer_settings_free(&((struct watch_settings *)settings)->answer);
}

const struct verb verb_watch = {
    .name = "watch",
    .summary = "Keep a process's last minute, and write it out at a trigger",
    .examples = {{"--when 'cpu>90%' Shop", "write a profile of each spike"},
                 {"--when 'rss>2G' --then heap Shop", "take a heap snapshot when it grows large"},
                 {"--all --push http://localhost:4040", "send all profiles to Pyroscope"}},
    .takes = OPERAND_PROCESS,
    .forms = {"[OPTION]... [TARGET]", "[OPTION]... --all"},
    .groups =
        {
            {watch_rows, 0},
            {push_option_rows, offsetof(struct watch_settings, push_options)},
            {target_choice_rows, offsetof(struct watch_settings, target)},
            {output_request_rows, offsetof(struct watch_settings, answer.output)},
            {answer_rows, offsetof(struct watch_settings, answer)},
        },
    .print_details = print_details,
    .most_words = 1,
    .settings_size = sizeof(struct watch_settings),
    .run = run,
    .free_settings = free_settings,
};
