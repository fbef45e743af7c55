// `dnprof watch`: keeps a process's recent past, and writes it out when something happens.
#include "cli/verb_watch.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/verb_watch_files.h"
#include "watch/retry.h"

#define DEFAULT_LAST (60 * SECOND)
#define DEFAULT_AFTER (5 * SECOND)
#define DEFAULT_COOL_DOWN (60 * SECOND)
// A trigger is noticed, and its files are begun, a little late; on a busy machine much later.
#define KEEP_MARGIN (5 * SECOND)
#define SEARCH_INTERVAL SECOND
#define NAP (100 * MILLISECOND)

// The watch of one process after another.
struct session {
    const struct watch_settings *settings;
    struct watch_files files;
    uint64_t cool_until;
    struct error said; // the last reason for not watching

    const struct target *target;
    bool has_ended;
    uint64_t pushed_ns;
    bool has_said_shortage;
    bool is_pending; // a trigger has fired, and the time after it is being recorded
    struct profile_trigger trigger;
    struct error finding; // the trigger's
    struct watch_naming naming;
};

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
           (settings->count && settings->quota->written >= settings->count) ||
           (settings->push && push_is_refused(settings->push) && settings->only_pushes);
}

pid_t watch_fork(void)
{
    pid_t parent = getpid();
    fflush(stdout);
    pid_t child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)) {
        _exit(EXIT_STATUS_FAILED);
    }
    return child;
}

static void say(void *context, const char *text)
{
    const struct target *target = ((struct session *)context)->target;
    console_say("%s (%d): %s", target->name, target->pid, text);
}

static bool fire(struct session *session, const struct profile_trigger *trigger)
{
    session->is_pending = !session->settings->only_pushes &&
                          watch_files_reserve(&session->files, session->target, &session->naming);
    if (session->is_pending) {
        error_set(&session->finding, "%s", trigger->finding);
        session->trigger = *trigger;
        session->trigger.finding = session->finding.message;
        struct error line;
        error_set(&line, "trigger %s%s%s", trigger->condition, *trigger->finding ? ": " : "",
                  trigger->finding);
        say(session, line.message);
    }
    return session->is_pending;
}

static void write_pending(struct session *session, const struct watch *watch)
{
    if (session->is_pending) {
        watch_files_write(&session->files, &session->naming, watch_history(watch),
                          &session->trigger);
        session->is_pending = false;
        session->cool_until = clock_now() + session->settings->cool_down_ns;
    }
}

static void say_shortage(struct session *session, const struct history *history)
{
    if (session->has_said_shortage) {
        return;
    }
    const struct watch_settings *settings = session->settings;
    struct history_span span = history_last(history, settings->last_ns + settings->after_ns);
    if (span.missing_ns > 0) {
        struct error line;
        error_set(&line, "--max-memory holds only the last %.1f s; raise it, or -i, to keep %g s",
                  (double)(span.end_ns - span.start_ns) / SECOND,
                  (double)(settings->last_ns + settings->after_ns) / SECOND);
        say(session, line.message);
        session->has_said_shortage = true;
    }
}

static void tend_triggers(struct session *session, struct watch *watch)
{
    watch_files_reap(&session->files);
    bool is_free = !session->is_pending && watch_files_have_room(&session->files);
    struct profile_trigger trigger = {"SIGUSR1", "", watch_now(watch)};
    bool may_fire = is_free && clock_now() >= session->cool_until;
    if ((watch_check(watch, may_fire, &trigger) || (is_free && watch_take_signal())) &&
        fire(session, &trigger)) {
        watch_files_start_steps(&session->files, &session->naming);
    }
    const struct history *history = watch_history(watch);
    // A sample that was still in the ring when one chunk ended is in the next.
    if (session->is_pending && history_last(history, 1).start_ns >
                                   session->trigger.time_ns + session->settings->after_ns) {
        watch_sum_up(watch);
        write_pending(session, watch);
    }
    say_shortage(session, history);
}

static void tend_push(struct session *session, struct watch *watch)
{
    const struct watch_settings *settings = session->settings;
    if (settings->push && push_is_due(settings->push, watch_history(watch), session->pushed_ns)) {
        if (settings->answer.recorded_kinds & PROFILE_KINDS(LIVE)) {
            watch_sum_up(watch);
        }
        push_feed(settings->push, watch_history(watch), &session->pushed_ns);
    }
}

static bool keep_going(void *context, struct watch *watch)
{
    struct session *session = context;
    tend_push(session, watch);
    if (!session->settings->only_pushes) {
        tend_triggers(session, watch);
    } else if (watch_take_signal()) {
        say(session, "SIGUSR1 writes nothing, since --push was given without -o");
    }
    return !watch_is_over(session->settings);
}

// A process that crashes may first be stopped for its dump, so losing it is a trigger as well.
static void note_loss(struct session *session, struct watch *watch, const char *cause)
{
    bool is_cool = clock_now() >= session->cool_until;
    bool has_ended = session->has_ended = strcmp(cause, "the process ended") == 0;
    struct profile_trigger trigger = {has_ended ? "exit" : "lost", cause, watch_now(watch)};
    if (session->is_pending || !(has_ended || is_cool) || !fire(session, &trigger)) {
        say(session, cause);
    }
}

// False, with the reason, if it could not begin.
static bool watch_one(struct session *session, const struct target *target, struct error *error)
{
    const struct watch_settings *settings = session->settings;
    uint32_t kinds = settings->answer.recorded_kinds;
    session->target = target;
    session->has_ended = session->has_said_shortage = false;
    session->pushed_ns = 0;
    uint64_t for_files = settings->only_pushes ? 0 : settings->last_ns + settings->after_ns;
    struct watch *watch = watch_start(
        &(struct watch_options){
            .target = target,
            .kinds = kinds ? kinds : PROFILE_KINDS(CPU),
            .interval_ns = settings->interval_ns,
            .keep_ns = MAXIMUM(for_files, settings->push_options.interval_ns) + KEEP_MARGIN,
            .memory_limit = settings->memory_limit,
            .conditions = settings->conditions,
            .warn = say,
            .keep_going = keep_going,
            .context = session,
        },
        error);
    if (!watch) {
        return error_prefix(error, "cannot watch %s (%d)", target->name, target->pid);
    }
    console_say("watching %s (%d)", target->name, target->pid);
    session->said.message[0] = '\0';
    if (!watch_run(watch, error)) {
        note_loss(session, watch, error->message);
    }
    write_pending(session, watch);
    if (settings->push) {
        push_feed(settings->push, watch_history(watch), &session->pushed_ns);
    }
    if (!watch_end(watch, error)) {
        say(session, error->message);
    }
    return true;
}

static void say_once(struct session *session, const struct error *error)
{
    if (strcmp(error->message, session->said.message) != 0) {
        session->said = *error;
        console_say("%s", error->message);
    }
}

static void wait_a_while(struct session *session)
{
    uint64_t end = clock_now() + SEARCH_INTERVAL;
    while (clock_now() < end && !watch_is_over(session->settings)) {
        clock_sleep(NAP);
        watch_files_reap(&session->files);
        if (watch_take_signal()) {
            console_say("SIGUSR1 came while no process is being watched, so nothing is written");
        }
    }
}

// It is attached again only if it was lost while it lived, as when it is stopped for a time.
static int follow_process(struct session *session, const struct target_choice *choice)
{
    CLEANUP(target_close) struct target target = {.temp_folder = -1};
    struct error error;
    struct retry retry = {0};
    retry_begin(&retry);
    if (!target_choice_open(choice, &target, &error) || !watch_one(session, &target, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    retry_end(&retry);
    while (target_is_alive(&target) && !watch_is_over(session->settings)) {
        if (retry_is_due(&retry) && !target_is_stopped(&target)) {
            retry_begin(&retry);
            if (!watch_one(session, &target, &error)) {
                say_once(session, &error);
            }
            retry_end(&retry);
        } else {
            wait_a_while(session);
        }
    }
    return !session->has_ended && target_is_alive(&target) ? EXIT_STATUS_DONE : EXIT_STATUS_PARTIAL;
}

static int follow_name(struct session *session, const struct target_choice *choice)
{
    struct retry retry = {0};
    struct target tried = {0};
    for (bool is_first = true; !watch_is_over(session->settings); is_first = false) {
        CLEANUP(target_close) struct target target = {.temp_folder = -1};
        struct error error;
        bool is_open = target_choice_open(choice, &target, &error);
        if (!is_open && error.number == ESRCH) {
            error_set(&error, "waiting for a .NET process named '%s'", choice->name);
        } else if (!is_open && is_first && !target.pid) {
            return console_fail(EXIT_STATUS_FAILED, &error); // there are several
        }
        if (target.pid != tried.pid || target.start_time != tried.start_time) {
            retry = (struct retry){0};
            tried = target;
        }
        if (is_open && retry_is_due(&retry)) {
            retry_begin(&retry);
            is_open = watch_one(session, &target, &error);
            retry_end(&retry);
        }
        if (!is_open) {
            say_once(session, &error);
        }
        wait_a_while(session);
    }
    return EXIT_STATUS_DONE;
}

int watch_follow(const struct watch_settings *settings, const struct target_choice *choice)
{
    struct session session = {.settings = settings, .files.settings = settings};
    struct error error;
    if (settings->push && !push_begin(settings->push, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    int status = choice->name ? follow_name(&session, choice) : follow_process(&session, choice);
    if (settings->push) {
        push_end(settings->push);
    }
    watch_files_finish(&session.files);
    return status;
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
                            !settings->steps[WATCH_STEP_HEAP];
    if (output->paths.count == 0) {
        array_push(&output->paths, "%a-%t-%n.html");
        array_push(&output->paths, "%a-%t-%n.nettrace");
    }
    settings->last_ns = settings->last_ns ? settings->last_ns : DEFAULT_LAST;
    settings->after_ns = settings->after_ns ? settings->after_ns - 1 : DEFAULT_AFTER;
    settings->cool_down_ns =
        settings->cool_down_ns ? settings->cool_down_ns - 1 : DEFAULT_COOL_DOWN;
    settings->memory_limit = settings->memory_limit ? settings->memory_limit : WATCH_DEFAULT_MEMORY;
    settings->deadline = settings->duration_ns ? clock_now() + settings->duration_ns : UINT64_MAX;
    return true;
}

static int run(void *settings_pointer, const struct operands *operands)
{
    struct watch_settings *settings = settings_pointer;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    struct error error;
    if (!plan(settings, operands, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    int status = settings->only_pushes ? EXIT_STATUS_DONE : watch_files_check(settings);
    if (status != EXIT_STATUS_DONE) {
        return status;
    }
    settings->quota = mmap(NULL, sizeof *settings->quota, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (settings->quota == MAP_FAILED) {
        memory_give_up();
    }
    if (push_options_given(&settings->push_options)) {
        settings->push_options.filter = &settings->answer.filter;
        settings->push = push_create(&settings->push_options, console_say, &error);
        if (!settings->push) {
            return console_fail(EXIT_STATUS_FAILED, &error);
        }
    }
    interrupt_install();
    status = settings->all ? watch_all(settings) : watch_follow(settings, &settings->target);
    return push_options_finish(settings->push, status);
}

static void print_details(FILE *out)
{
    fputs("TARGET is a pid, or a name, which is followed across restarts.\n"
          "SIGUSR1 and the target's end are always triggers. COND is one of:\n"
          "  'cpu>90%'         of one core, over the last second\n"
          "  'gc-pause>100ms'  one pause\n"
          "  'rss>1.5G'        resident memory\n"
          "  'queue>500'       work items that wait for the thread pool\n"
          "  'exception=TYPE'  one is thrown, caught or not\n"
          "In a FILE's name %a is the application, %p its pid, %t the time and %n the trigger's\n"
          "number. With no -o they are %a-%t-%n.html and .nettrace, in the working folder.\n",
          out);
    push_options_print_details(out);
    answer_print_details(out);
}

static void free_settings(void *settings)
{
    array_free(&((struct watch_settings *)settings)->conditions);
    push_options_free(&((struct watch_settings *)settings)->push_options);
    answer_settings_free(&((struct watch_settings *)settings)->answer);
}

const struct verb verb_watch = {
    .name = "watch",
    .summary = "Keep the last minute of a process, and write it out when something happens",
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
