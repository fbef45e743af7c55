// The summary that the terminal shows: the run, the kinds of code, the hottest methods, the flaws.
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "export/formats.h"
#include "export/screen.h"
#include "export/wording.h"

enum {
    DEFAULT_ROWS = 15,
    SHARE_COLUMNS = 14,   // SELF and TOTAL, with their gaps
    GAP_COLUMNS = 2,      // between the method and its caller
    NAME_COLUMNS = 26,    // the least room for a name beside its file's
    CALLERS_MINIMUM = 60, // a narrower terminal gets no caller column
    MAIN_CALLER_PERCENT = 90,
};

static const char bold[] = "1";
static const char faint[] = "2";
static const char yellow[] = "33";
static const char method_heading[] = "METHOD";
static const char caller_heading[] = "YOUR NEAREST CALLER";

struct summary {
    const struct profile *profile;
    const struct profile_series *series;
    const struct tally *tally;
    struct screen screen;
    struct buffer phrase; // the text being put together
};

// A name and its source line.
struct cell {
    const char *name;
    const char *color;
    struct buffer place;
};

struct row {
    struct cell method;
    struct cell caller;
};

static void put_phrase(struct summary *summary, const char *gap, const char *color)
{
    screen_put_phrase(&summary->screen, gap, buffer_text(&summary->phrase), color);
    buffer_truncate(&summary->phrase, 0);
}

static void put_run(struct summary *summary)
{
    const struct profile *profile = summary->profile;
    const struct profile_series *series = summary->series;
    struct buffer *phrase = &summary->phrase;
    buffer_append_text(phrase, profile->process_name);
    put_phrase(summary, "", bold);
    if (profile->pid) {
        buffer_append_format(phrase, "pid %" PRIu64, profile->pid);
        put_phrase(summary, "  ", NULL);
    }
    if (*profile->runtime) {
        buffer_append_format(phrase, ".NET %s", profile->runtime);
        put_phrase(summary, "  ", NULL);
    }
    buffer_append_format(phrase, "%s, ", series->kind);
    wording_duration(phrase, profile->duration_ns);
    put_phrase(summary, "  ", NULL);
    if (*series->engine) {
        buffer_append_format(phrase, "%s engine ", series->engine);
    }
    if (wording_is_timed(series)) {
        buffer_append_format(phrase, "at %.6g Hz",
                             (double)(uint64_t)(10.0 * SECOND / (double)series->period_ns + 0.5) /
                                 10);
    }
    put_phrase(summary, "  ", NULL);
    screen_end_line(&summary->screen);
}

static void append_seconds(struct buffer *out, uint64_t nanoseconds)
{
    buffer_append_format(out, "%.*f", nanoseconds < 10 * SECOND ? 2 : 1,
                         (double)nanoseconds / SECOND);
}

static void put_totals(struct summary *summary)
{
    const struct profile *profile = summary->profile;
    const struct profile_series *series = summary->series;
    struct buffer *phrase = &summary->phrase;
    uint64_t recorded = summary->tally->total + series->filtered;
    wording_amount(phrase, series, recorded);
    if (wording_is_cpu_time(series)) {
        buffer_append_text(phrase, ": ");
        append_seconds(phrase, recorded * series->period_ns);
        buffer_append_text(phrase, " CPU-s sampled");
        if (profile->kernel_cpu_ns) {
            buffer_append_text(phrase, " (the kernel says ");
            append_seconds(phrase, profile->kernel_cpu_ns);
            buffer_append_text(phrase, ")");
        }
    }
    put_phrase(summary, "", NULL);
    if (profile->cgroup_throttled) {
        buffer_append_text(phrase, "throttled in ");
        wording_percent(phrase, profile->cgroup_throttled, profile->cgroup_periods);
        buffer_append_text(phrase, " of periods");
        put_phrase(summary, "  ", yellow);
    }
    screen_end_line(&summary->screen);

    if (series->filtered) {
        buffer_append_text(phrase, "filters keep ");
        wording_percent(phrase, summary->tally->total, recorded);
        buffer_append_text(phrase, "; the shares below are of those ");
        wording_amount(phrase, series, summary->tally->total);
        put_phrase(summary, "", yellow);
        screen_end_line(&summary->screen);
    }
}

static void put_kinds(struct summary *summary)
{
    for (size_t kind = 0; kind < CODE_KIND_COUNT; kind++) {
        if (summary->tally->by_kind[kind] || kind == CODE_KIND_USER) {
            buffer_append_format(&summary->phrase, "%s ", wording_kinds[kind].label);
            wording_percent(&summary->phrase, summary->tally->by_kind[kind], summary->tally->total);
            put_phrase(summary, "   ", wording_kinds[kind].color);
        }
    }
    screen_end_line(&summary->screen);
}

static struct cell make_cell(const struct profile_function *function, uint32_t line)
{
    struct cell cell = {.name = function->name, .color = wording_kinds[function->kind].color};
    if (*function->file && line) {
        // An assembly that was built on Windows has Windows paths.
        const char *file = file_base_name(function->file);
        const char *backslash = strrchr(file, '\\');
        buffer_append_format(&cell.place, "  %s:%" PRIu32, backslash ? backslash + 1 : file, line);
    }
    return cell;
}

static struct row make_row(const struct profile *profile, const struct tally_method *method)
{
    struct row row = {.method = make_cell(method->function, method->line), .caller.name = ""};
    if (method->caller != TALLY_NO_CALLER) {
        row.caller = make_cell(tally_function_at(profile, method->caller),
                               profile->locations.items[method->caller].line);
        if ((double)method->caller_weight * 100 < (double)method->self * MAIN_CALLER_PERCENT) {
            buffer_append_text(&row.caller.place, " (");
            wording_percent(&row.caller.place, method->caller_weight, method->self);
            buffer_append_text(&row.caller.place, ")");
        }
    }
    return row;
}

static size_t cell_columns(const struct cell *cell)
{
    return screen_columns(cell->name) + screen_columns(buffer_text(&cell->place));
}

static void put_cell(struct screen *screen, const struct cell *cell, size_t columns)
{
    const char *place = buffer_text(&cell->place);
    size_t name_columns = screen_columns(cell->name);
    if (screen_columns(place) + MINIMUM(name_columns, NAME_COLUMNS) > columns) {
        // The type's name usually tells the file, so the line's number goes last.
        const char *line = strrchr(place, ':');
        place = line && 2 * screen_columns(line) <= columns ? line : "";
    }
    screen_put_name(screen, cell->name, columns - screen_columns(place), cell->color);
    screen_put(screen, place, faint);
}

// Where both columns are too wide, each gets half; what one does not need goes to the other.
static void fit_columns(size_t width, size_t *method, size_t *caller)
{
    if (width < CALLERS_MINIMUM) {
        *caller = 0;
    }
    size_t taken = SHARE_COLUMNS + (*caller ? GAP_COLUMNS : 0);
    size_t room = MAXIMUM(width, taken + sizeof method_heading) - taken;
    *method = MINIMUM(*method, room - MINIMUM(*caller, room / 2));
    *caller = MINIMUM(*caller, room - *method);
}

static void put_share(struct summary *summary, uint64_t weight, size_t end, const char *color)
{
    wording_percent(&summary->phrase, weight, summary->tally->total);
    screen_move_to(&summary->screen, end - summary->phrase.size);
    screen_put(&summary->screen, buffer_text(&summary->phrase), color);
    buffer_truncate(&summary->phrase, 0);
}

static void put_methods(struct summary *summary, size_t limit)
{
    const struct tally *tally = summary->tally;
    struct screen *screen = &summary->screen;
    CLEANUP(cleanup_free)
    struct row *rows = memory_allocate(MINIMUM(limit, tally->methods.count), sizeof *rows);
    size_t count = 0;
    size_t method_columns = strlen(method_heading);
    size_t caller_columns = 0;
    for (; count < MINIMUM(limit, tally->methods.count) && tally->methods.items[count].self;
         count++) {
        rows[count] = make_row(summary->profile, &tally->methods.items[count]);
        method_columns = MAXIMUM(method_columns, cell_columns(&rows[count].method));
        caller_columns = MAXIMUM(caller_columns, cell_columns(&rows[count].caller));
    }
    caller_columns = caller_columns ? MAXIMUM(caller_columns, strlen(caller_heading)) : 0;
    if (screen->width) {
        fit_columns(screen->width, &method_columns, &caller_columns);
    }
    size_t caller_start = SHARE_COLUMNS + method_columns + GAP_COLUMNS;

    screen_put(screen, " SELF  TOTAL  ", bold);
    screen_put(screen, method_heading, bold);
    if (caller_columns) {
        screen_move_to(screen, caller_start);
        screen_put(screen, caller_heading, bold);
    }
    screen_end_line(screen);
    for (size_t index = 0; index < count; index++) {
        struct row *row = &rows[index];
        put_share(summary, tally->methods.items[index].self, strlen(" SELF"), bold);
        put_share(summary, tally->methods.items[index].total, strlen(" SELF  TOTAL"), NULL);
        screen_move_to(screen, SHARE_COLUMNS);
        put_cell(screen, &row->method, method_columns);
        if (caller_columns && *row->caller.name) {
            screen_move_to(screen, caller_start);
            put_cell(screen, &row->caller, caller_columns);
        }
        screen_end_line(screen);
        buffer_free(&row->method.place);
        buffer_free(&row->caller.place);
    }
}

static void put_flaw(struct summary *summary, const char *label, uint64_t part, uint64_t whole)
{
    buffer_append_format(&summary->phrase, "%s ", label);
    if (part) {
        wording_amount(&summary->phrase, summary->series, part);
        buffer_append_text(&summary->phrase, " (");
        wording_percent(&summary->phrase, part, whole);
    }
    buffer_append_text(&summary->phrase, part ? ")" : "0");
    put_phrase(summary, "   ", part ? yellow : faint);
}

static void put_notice(struct summary *summary, const char *label, const char *text)
{
    buffer_append_format(&summary->phrase, "%s: %s", label, text);
    put_phrase(summary, "", yellow);
    screen_end_line(&summary->screen);
}

static void put_flaws(struct summary *summary)
{
    const struct profile_series *series = summary->series;
    const struct tally *tally = summary->tally;
    put_flaw(summary, "lost", series->lost, tally->total + series->filtered + series->lost);
    put_flaw(summary, "truncated", tally->truncated, tally->total);
    put_flaw(summary, "unnamed", tally->unnamed, tally->total);
    screen_end_line(&summary->screen);
    if (summary->profile->partial) {
        put_notice(summary, "partial", summary->profile->partial);
    }
    for (size_t index = 0; index < summary->profile->warnings.count; index++) {
        const char *warning = summary->profile->warnings.items[index];
        put_notice(summary, "warning", warning);
    }
}

void export_summary(const struct profile *profile, const struct export_options *options, FILE *out)
{
    const struct profile_series *series = &profile->series.items[options->series];
    CLEANUP(tally_free) struct tally tally = tally_series(profile, series);
    struct summary summary = {
        .profile = profile,
        .series = series,
        .tally = &tally,
        .screen = {.out = out, .color = options->color, .width = options->width},
    };
    put_run(&summary);
    put_totals(&summary);
    if (tally.total) {
        put_kinds(&summary);
        screen_end_line(&summary.screen);
        put_methods(&summary, options->rows ? options->rows : DEFAULT_ROWS);
        screen_end_line(&summary.screen);
    }
    put_flaws(&summary);
    buffer_free(&summary.phrase);
}
