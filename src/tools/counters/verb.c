// `dnprof counters`: watches a process's Meters and EventCounters.
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "output/terminal.h"
#include "tools/common/agent_guard.h"
#include "tools/common/child.h"
#include "tools/common/duration.h"
#include "tools/common/port_choice.h"
#include "tools/common/spelling.h"
#include "tools/compat/commands.h"
#include "tools/counters/files.h"
#include "tools/counters/request.h"
#include "tools/counters/silence.h"
#include "tools/counters/table.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND) // the runtime's
#define LONGEST_INTERVAL (86400 * SECOND)
// The runtime sends its events in batches this far apart.
#define BATCH_TIME (100 * MILLISECOND)

enum {
    // Those of dotnet-counters, since the clients of a shared session must agree. They grow
    // when the process has more.
    DEFAULT_MOST_SERIES = 1000,
    DEFAULT_MOST_HISTOGRAMS = 10,
    GROWTH = 8,
    LARGEST_SERIES = 512000,
    LARGEST_HISTOGRAMS = 5120,
    BUFFER_MEGABYTES = 16,
    // What the runtime allocates to gather them, and for the code that does.
    BYTES_PER_SERIES = 1024,
    BYTES_PER_HISTOGRAM = 256 * 1024,
    GATHERING_BYTES = 4 << 20,
    MOST_ATTEMPTS = 3,
};

struct settings {
    struct counter_selection selection;
    uint64_t interval_ns;
    uint64_t duration_ns;
    uint32_t most_series;
    uint32_t most_histograms;
    struct option_switch child_status;
    struct port_choice target;
    struct output_request output;
};

struct watch {
    struct settings *settings;
    struct port port;
    struct eventpipe session;
    struct counter_terms terms;
    char client_id[48];
    struct counter_decoder *decoder;
    struct counter_findings findings;
    struct counter_process process;
    struct counters_files files;
    struct counters_table table;
    uint64_t started_at;
    bool has_samples;
    bool keeps_terms; // they are another tool's, or larger ones found no memory
    bool lacks_series;
    bool is_live;      // the table is on the terminal's alternate screen
    uint64_t show_at;  // when the board's news is to be shown; 0 if it has none
    uint64_t shown_at; // the last such time
    size_t warnings_said;
    bool stdout_failed;
    bool cut_short; // by the target, not by the user or the clock
};

static bool parse_counters(void *field, const char *value, struct error *error)
{
    return counter_selection_parse(field, value, error);
}

static bool parse_interval(void *field, const char *value, struct error *error)
{
    uint64_t *interval = field;
    return duration_parse(value, interval, error) &&
           ((*interval >= SHORTEST_INTERVAL && *interval <= LONGEST_INTERVAL) ||
            error_set(error, "'%s' is not a usable interval; give 100ms to 24h", value));
}

static bool parse_limit(void *field, const char *value, struct error *error)
{
    size_t digits = strspn(value, "0123456789");
    *(uint32_t *)field = digits <= 9 && !value[digits] ? (uint32_t)strtoul(value, NULL, 10) : 0;
    return *(uint32_t *)field > 0 ||
           error_set(error, "'%s' is not a usable limit; give a whole number from 1", value);
}

#define FIELD(name) offsetof(struct settings, name)

static const struct option_row rows[] = {
    {"", "counters", "LIST", "what to watch (default: System.Runtime); may repeat", parse_counters,
     FIELD(selection)},
    {"i", "refresh-interval", "T", "the time between readings (default: 1s)", parse_interval,
     FIELD(interval_ns)},
    {"d", "duration", "T", "how long (default: until Ctrl-C or q)", option_set_duration,
     FIELD(duration_ns)},
    {"", "maxTimeSeries", "N", "the most that the target tracks (default: all)", parse_limit,
     FIELD(most_series)},
    {"", "maxHistograms", "N", "the same for histograms (default: all)", parse_limit,
     FIELD(most_histograms)},
    {"", "child-status", OPTION_BOOL, CHILD_STATUS_HELP, option_set_switch, FIELD(child_status)},
    {"of", "output", "FILE", "write a .csv or .json, or stdout for -; may repeat", option_add_text,
     FIELD(output.paths)},
    {"", "format", "NAME", "csv or json, for -o; with no -o, for stdout", option_set_text,
     FIELD(output.format)},
    {"", "showDeltas", OPTION_BOOL, "changes nothing: the table has the change per second",
     compat_ignore_option, 0},
    {"", "abbreviateLargeNumbers", OPTION_BOOL, "changes nothing: the table has all digits",
     compat_ignore_option, 0},
    {0},
};

// Waits a little, so that Meters and EventCounters of one moment make one table.
static void note_news(struct watch *watch)
{
    uint64_t interval = watch->settings->interval_ns;
    if (watch->show_at == 0) {
        watch->show_at = MAXIMUM(clock_now() + MINIMUM(interval / 2, BATCH_TIME * 3 / 2),
                                 watch->shown_at + interval);
    }
}

static void take_sample(void *context, const struct counter_sample *sample)
{
    struct watch *watch = context;
    watch->has_samples = true;
    counter_board_add(&watch->table.board, sample);
    counters_files_add(&watch->files, &watch->process, sample);
    note_news(watch);
}

static void end_round(void *context)
{
    struct watch *watch = context;
    struct counter_board *board = &watch->table.board;
    size_t rows_before = board->shown.count;
    bool has_news = board->next_round.count > 0;
    counter_board_end_round(board);
    if (has_news || board->shown.count != rows_before) {
        note_news(watch);
    }
}

static bool start_session(struct watch *watch, bool is_first, struct error *error)
{
    struct settings *settings = watch->settings;
    eventpipe_close(&watch->session);
    counter_decoder_destroy(watch->decoder);
    snprintf(watch->client_id, sizeof watch->client_id, "dnprof-%d-%" PRIu64, getpid(),
             clock_now());
    watch->decoder = counter_decoder_create(&(struct counter_decoder_options){
        &settings->selection, &watch->findings, watch->client_id, take_sample, end_round, watch});
    counter_decoder_expect_interval(watch->decoder, settings->interval_ns);
    struct eventpipe_request request = {
        .usual_megabytes = BUFFER_MEGABYTES,
        .guard = &agent_guard,
        .extra_bytes = GATHERING_BYTES +
                       strtoull(watch->terms.most_series, NULL, 10) * BYTES_PER_SERIES +
                       strtoull(watch->terms.most_histograms, NULL, 10) * BYTES_PER_HISTOGRAM,
    };
    bool started = counter_request_providers(&settings->selection, &watch->terms, watch->client_id,
                                             &request.providers, error);
    if (started && !is_first) {
        spelling_correct(&request.providers, &watch->port);
    }
    started =
        started && (is_first ? port_choice_start(&settings->target, &request, &watch->port,
                                                 &watch->session, error)
                             : eventpipe_start(&watch->session, &watch->port, &request, error));
    provider_list_free(&request.providers);
    watch->started_at = clock_now();
    const struct target *target = &watch->port.target;
    watch->process = (struct counter_process){target->name, (uint64_t)target->pid, target->runtime,
                                              target->executable, clock_read(CLOCK_REALTIME)};
    return started;
}

static bool adopt_running_terms(struct watch *watch, struct error *error)
{
    watch->findings.terms_refused = false;
    watch->keeps_terms = true;
    watch->terms = watch->findings.running_terms;
    watch->settings->interval_ns =
        MAXIMUM(counter_terms_interval_ns(&watch->terms), SHORTEST_INTERVAL);
    counter_findings_warn(&watch->findings,
                          "another tool is reading the Meters, so its settings hold: every %s s, "
                          "%s time series, %s histograms",
                          watch->terms.interval, watch->terms.most_series,
                          watch->terms.most_histograms);
    return start_session(watch, false, error);
}

static void note_missing_series(struct watch *watch)
{
    struct counter_findings *findings = &watch->findings;
    if (findings->has_too_many_series) {
        counter_findings_warn(findings, "some time series are left out; raise --maxTimeSeries, "
                                        "or name fewer counters");
    }
    if (findings->has_too_many_histograms) {
        counter_findings_warn(findings, "some histograms are left out; raise --maxHistograms, "
                                        "or name fewer counters");
    }
    watch->lacks_series |= findings->has_too_many_series || findings->has_too_many_histograms;
    findings->has_too_many_series = findings->has_too_many_histograms = false;
}

// `chosen` is the user's limit, or 0.
static bool raise_limit(char *limit, size_t size, uint32_t chosen, uint64_t largest)
{
    uint64_t raised = strtoull(limit, NULL, 10) * GROWTH;
    return !chosen && raised <= largest && snprintf(limit, size, "%" PRIu64, raised) > 0;
}

// The limits of a session are fixed, so larger ones take a new session.
static bool make_room_for_series(struct watch *watch, struct error *error)
{
    struct counter_findings *findings = &watch->findings;
    struct counter_terms former = watch->terms;
    struct counter_terms raised = former;
    bool can_grow = !watch->keeps_terms &&
                    (!findings->has_too_many_series ||
                     raise_limit(raised.most_series, sizeof raised.most_series,
                                 watch->settings->most_series, LARGEST_SERIES)) &&
                    (!findings->has_too_many_histograms ||
                     raise_limit(raised.most_histograms, sizeof raised.most_histograms,
                                 watch->settings->most_histograms, LARGEST_HISTOGRAMS));
    if (!can_grow) {
        note_missing_series(watch);
        return true;
    }
    findings->has_too_many_series = findings->has_too_many_histograms = false;
    if (watch->has_samples) {
        counter_findings_warn(findings, "the Meters were started again with room for more series, "
                                        "so part of an interval is missing, and totals start anew");
    }
    watch->terms = raised;
    if (start_session(watch, false, error)) {
        return true;
    }
    counter_findings_warn(findings, "no room for more series: %s", error->message);
    watch->terms = former;
    watch->keeps_terms = true;
    return start_session(watch, false, error);
}

static void say_warnings(struct watch *watch)
{
    const struct warnings *warnings = &watch->findings.warnings;
    while (watch->warnings_said < warnings->count) {
        console_say("%s", warnings->items[watch->warnings_said++]);
    }
}

// False when there is no more to do: the user has quit, or nobody reads.
static bool show(struct watch *watch, bool draw)
{
    bool is_due = watch->show_at != 0 && clock_now() >= watch->show_at;
    if (is_due) {
        watch->shown_at = watch->show_at;
        watch->show_at = 0;
        counters_table_update(&watch->table);
    }
    for (int key; (key = terminal_read_key()) != TERMINAL_KEY_NONE; draw = true) {
        if (!counters_table_press(&watch->table, key)) {
            return false;
        }
    }
    // A launched command's own output would be drawn over.
    if ((draw || is_due || terminal_needs_drawing()) && !watch->settings->target.show_child_io &&
        !counters_files_use_stdout(&watch->files)) {
        watch->is_live = counters_table_draw(&watch->table);
    }
    if (!watch->is_live) {
        say_warnings(watch);
    }
    if (is_due && !watch->is_live && watch->files.list.count == 0) {
        counters_table_print(&watch->table, stdout);
        watch->stdout_failed = console_flush() != EXIT_STATUS_DONE;
        return !ferror(stdout);
    }
    return true;
}

// Waits for the stream or a key, and takes in what the stream has.
static enum eventpipe_result take_news(struct watch *watch, struct buffer *bytes,
                                       struct error *error)
{
    struct pollfd waits[] = {{watch->session.stream, POLLIN, 0}, {terminal_keyboard(), POLLIN, 0}};
    poll(waits, COUNT_OF(waits), BATCH_TIME / 2 / MILLISECOND);
    enum eventpipe_result result = eventpipe_read(&watch->session, 0, bytes, error);
    if (bytes->size > 0 && !counter_decoder_feed(watch->decoder, bytes->data, bytes->size, error)) {
        return EVENTPIPE_FAILED;
    }
    return result;
}

static bool follow(struct watch *watch, struct error *error)
{
    const struct settings *settings = watch->settings;
    // The reading that is due at the very end still counts.
    uint64_t end = watch->started_at + settings->duration_ns + BATCH_TIME / 2;
    CLEANUP(buffer_free) struct buffer bytes = {0};
    enum eventpipe_result result = EVENTPIPE_OPEN;
    bool going = show(watch, true);
    for (unsigned attempts = 1; going && result == EVENTPIPE_OPEN;) {
        result = take_news(watch, &bytes, error);
        if (watch->findings.terms_refused) {
            if (attempts++ == MOST_ATTEMPTS) {
                return error_set(error, "another tool is reading the Meters, and the runtime "
                                        "refuses to share them; stop that tool");
            }
            if (!adopt_running_terms(watch, error)) {
                return false;
            }
        }
        if (result == EVENTPIPE_OPEN &&
            (watch->findings.has_too_many_series || watch->findings.has_too_many_histograms)) {
            uint64_t started_at = watch->started_at;
            if (!make_room_for_series(watch, error)) {
                return false;
            }
            end += watch->has_samples ? 0 : watch->started_at - started_at;
        }
        bool is_written = bytes.size == 0 || counters_files_flush(&watch->files, &watch->findings);
        if (!is_written && !watch->files.reader_left) {
            terminal_give_back();
            return true; // with no stop, which would end a launched command
        }
        going = is_written && show(watch, bytes.size > 0) && !interrupt_requested() &&
                (settings->duration_ns == 0 || clock_now() < end);
    }
    terminal_give_back();
    watch->cut_short = going && !watch->port.child;
    if (!going) {
        eventpipe_stop(&watch->session);
    }
    while (result == EVENTPIPE_OPEN) {
        result = take_news(watch, &bytes, error);
        counters_files_flush(&watch->files, &watch->findings);
    }
    return result == EVENTPIPE_ENDED;
}

static void warn_of_gaps(struct watch *watch)
{
    const struct settings *settings = watch->settings;
    bool was_brief =
        clock_now() - watch->started_at < MAXIMUM(settings->interval_ns, COUNTER_SHORTEST_POLL);
    array_for_each (wish, &settings->selection.wishes) {
        if (!wish->granted) {
            const char *hint = was_brief ? " in so short a time; watch for longer"
                                         : counter_silence_explain(wish, &watch->port.target);
            counter_findings_warn(
                &watch->findings, "nothing came from %s%s%s%s%s", wish->provider,
                wish->name ? "[" : "", wish->name ? wish->name : "", wish->name ? "]" : "",
                hint ? hint : "; check its spelling and case, and that the process has used it");
        }
    }
    if (watch->findings.lost > 0) {
        counter_findings_warn(
            &watch->findings, "%" PRIu64 " events were %s, so readings are missing",
            watch->findings.lost,
            watch->session.has_dropped ? "lost while dnprof was stopped or its output was not read"
                                       : "dropped by the runtime");
    }
}

static int conclude(struct watch *watch, const struct error *failure)
{
    terminal_give_back();
    if (failure) {
        counter_findings_warn(&watch->findings, "%s", failure->message);
    } else if (watch->cut_short) {
        counter_findings_warn(&watch->findings, "%s ended while it was being watched",
                              watch->process.name);
    }
    note_missing_series(watch);
    bool partial = failure || watch->cut_short || watch->findings.broken || watch->lacks_series;
    warn_of_gaps(watch);
    bool stdout_is_free = !counters_files_use_stdout(&watch->files);
    bool is_printed = !watch->is_live && watch->files.list.count == 0 && watch->show_at == 0;
    bool stdout_is_over = ferror(stdout);
    if (watch->has_samples && stdout_is_free && !is_printed && !stdout_is_over) {
        counters_table_update(&watch->table);
        counters_table_print(&watch->table, stdout);
    }
    bool written = counters_files_finish(&watch->files, &watch->findings, partial,
                                         stdout_is_free ? stdout : stderr);
    written &= stdout_is_over ? !watch->stdout_failed : console_flush() == EXIT_STATUS_DONE;
    say_warnings(watch);
    return !written || !watch->has_samples ? EXIT_STATUS_FAILED
           : partial                       ? EXIT_STATUS_PARTIAL
                                           : EXIT_STATUS_DONE;
}

// Before it had --counters, dotnet-counters took its lists as arguments.
static bool take_lists(struct settings *settings, struct operands *operands, struct error *error)
{
    const struct port_choice *choice = &settings->target;
    bool has_target =
        choice->target.pid || choice->target.name || choice->diagnostic_port || operands->command;
    for (; has_target && operands->words.count > 0; operands->words.count--) {
        if (!counter_selection_parse(&settings->selection, *operands->words.items++, error)) {
            return false;
        }
    }
    return true;
}

static bool plan(struct watch *watch, const struct operands *operands, struct error *error)
{
    struct settings *settings = watch->settings;
    struct operands rest = *operands;
    const char *first = rest.words.count > 0 ? rest.words.items[0] : "";
    bool as_collect = strcasecmp(first, "collect") == 0;
    if (as_collect || strcasecmp(first, "monitor") == 0) {
        rest.words.items++;
        rest.words.count--;
        if (!take_lists(settings, &rest, error)) {
            return false;
        }
    }
    if (!port_choice_settle(&settings->target, &rest, error) ||
        !counters_files_plan(&watch->files, &settings->output, as_collect, error)) {
        return false;
    }
    settings->target.least_age_ns = PORT_CHOICE_AGE_FOR_METRICS;
    settings->target.has_users_names = true;
    settings->target.stdout_is_taken = counters_files_use_stdout(&watch->files);
    settings->interval_ns = settings->interval_ns ? settings->interval_ns : SECOND;
    if (settings->duration_ns > 0 && settings->duration_ns < settings->interval_ns) {
        return error_set(error, "--duration ends before the first reading; lengthen it, or "
                                "shorten --refresh-interval");
    }
    watch->terms = counter_terms_make(
        settings->interval_ns, settings->most_series ? settings->most_series : DEFAULT_MOST_SERIES,
        settings->most_histograms ? settings->most_histograms : DEFAULT_MOST_HISTOGRAMS);
    return settings->selection.wishes.count > 0 ||
           counter_selection_parse(&settings->selection, "System.Runtime", error);
}

static void watch_free(struct watch *watch)
{
    port_choice_finish(&watch->port, &watch->session, 0);
    counter_decoder_destroy(watch->decoder);
    warnings_free(&watch->findings.warnings);
    counters_files_free(&watch->files);
    counters_table_free(&watch->table);
}

static int run(void *settings, const struct operands *operands)
{
    CLEANUP(watch_free) struct watch watch = {.settings = settings, .port = PORT_CLOSED};
    watch.table = (struct counters_table){.process = &watch.process, .findings = &watch.findings};
    struct error error;
    if (!plan(&watch, operands, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    if (!counters_files_check(&watch.files, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    interrupt_install();
    if (!start_session(&watch, true, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    bool is_whole = follow(&watch, &error);
    int status = conclude(&watch, is_whole ? NULL : &error);
    if (!watch.port.child) {
        return status;
    }
    uint64_t duration = watch.settings->duration_ns;
    int child_status =
        port_choice_finish(&watch.port, &watch.session, duration_end(watch.started_at, duration));
    return child_choose_status(watch.settings->child_status, child_status, status);
}

static void print_details(FILE *out)
{
    fputs("LIST is like System.Runtime,Shop[orders,latency]: Meters or EventSources, each with all "
          "its counters or those in brackets. Of two with one name the Meter is taken, unless "
          "EventCounters\\ comes before the name. T is like 30, 5m, 250ms or hh:mm:ss.\n"
          "`monitor` changes nothing. `collect` writes dotnet-counters' own CSV or JSON, to "
          "counter.csv unless -o or --format differ. `dnprof counters ps` lists processes as it "
          "does.\n",
          out);
}

static void free_settings(void *settings_pointer)
{
    struct settings *settings = settings_pointer;
    counter_selection_free(&settings->selection);
    array_free(&settings->output.paths);
}

const struct verb verb_counters = {
    .name = "counters",
    .summary = "Watch the metrics and EventCounters of a .NET process",
    .examples = {{"PID", "the runtime's metrics, as a live table"},
                 {"-d 60 -o a.csv PID", "a minute of them, to a file"},
                 {"--counters Microsoft.AspNetCore.Hosting PID",
                  "ASP.NET Core's metrics of requests"}},
    .takes = OPERAND_PROCESS,
    .forms = {"[monitor|collect] [OPTION]... [TARGET]",
              "[monitor|collect] [OPTION]... -- COMMAND [ARGUMENT]..."},
    .groups = {{rows, 0}, {port_choice_rows, FIELD(target)}},
    .print_details = print_details,
    .most_words = SIZE_MAX,
    .takes_command = true,
    .settings_size = sizeof(struct settings),
    .run = run,
    .free_settings = free_settings,
};
