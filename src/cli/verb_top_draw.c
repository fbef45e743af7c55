// Lays out the screen of `dnprof top`. No line wraps: what does not fit is left out or shortened.
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/console.h"
#include "cli/verb_top_view.h"
#include "export/screen.h"
#include "export/wording.h"

#define BOLD "1"
#define FAINT "2"
#define REVERSE "7"
#define YELLOW "33"

enum {
    PRINTED_ROWS = 15,
    FIGURE_LINES = 5, // with the empty one after them
    MOST_CAVEAT_LINES = 2,
    LEAST_NAME_COLUMNS = 20,
    LABEL_COLUMNS = 5,
};

static const struct {
    const char *title;
    size_t width;
} columns[] = {
    [TOP_COLUMN_SELF] = {"SELF", 6},
    [TOP_COLUMN_TOTAL] = {"TOTAL", 7},
    [TOP_COLUMN_ALLOC] = {"ALLOC/s", 11},
    [TOP_COLUMN_METHOD] = {"METHOD", 0},
};

static const char *const help_lines[] = {
    "Up, Down, j, k      select a method; also Page Up, Page Down, Home, End",
    "Enter, Right        open its callers, and then theirs",
    "Esc, Left           go back",
    "s, t, a, m          sort by SELF, TOTAL, ALLOC/s or METHOD",
    "p, Space            pause the view, or resume it",
    "q                   quit",
    "",
    "SELF      the share of all CPU time that was spent in the method itself",
    "TOTAL     the same, with all that it called",
    "ALLOC/s   what the method itself allocated, estimated from samples",
    "",
    "Among callers, each row is the part of the opened method's figures that came",
    "through that caller.",
};

struct page {
    const struct top_view *view;
    struct screen screen;
    struct buffer phrase; // the text being put together
    size_t lines;
    bool is_line_full;
};

static size_t room(const struct page *page)
{
    return page->screen.width - MINIMUM(page->screen.column, page->screen.width);
}

static void end_line(struct page *page)
{
    screen_end_line(&page->screen);
    page->is_line_full = false;
    page->lines++;
}

// Puts the phrase and empties it. The first of a line is cut to fit; a later one is left out.
static void put_phrase(struct page *page, const char *gap, const char *color)
{
    const char *text = buffer_text(&page->phrase);
    if (page->screen.column == 0) {
        screen_put_within(&page->screen, text, room(page), color);
    } else if (!page->is_line_full && strlen(gap) + screen_columns(text) <= room(page)) {
        screen_put(&page->screen, gap, NULL);
        screen_put(&page->screen, text, color);
    } else {
        page->is_line_full = true;
    }
    buffer_truncate(&page->phrase, 0);
}

static void put_text(struct page *page, const char *gap, const char *text, const char *color)
{
    buffer_append_text(&page->phrase, text);
    put_phrase(page, gap, color);
}

static void put_label(struct page *page, const char *label)
{
    buffer_append_format(&page->phrase, "%-*s", LABEL_COLUMNS, label);
    put_phrase(page, "", NULL);
}

static uint64_t per_second(const struct profile *profile, uint64_t amount)
{
    return (uint64_t)((double)amount * SECOND / (double)MAXIMUM(profile->duration_ns, MILLISECOND));
}

static void put_title(struct page *page)
{
    const struct top_view *view = page->view;
    put_text(page, "", view->process_name, BOLD);
    buffer_append_format(&page->phrase, "pid %d", view->pid);
    put_phrase(page, "  ", NULL);
    if (view->profile) {
        buffer_append_text(&page->phrase, "last ");
        wording_duration(&page->phrase, view->profile->duration_ns);
        put_phrase(page, "  ", NULL);
        time_t end = (time_t)((view->profile->start_unix_ns + view->profile->duration_ns) / SECOND);
        char time[16];
        strftime(time, sizeof time, "%T", localtime_r(&end, &(struct tm){0}));
        put_text(page, " to ", time, NULL);
        buffer_append_format(&page->phrase, ".NET %s", view->profile->runtime);
        put_phrase(page, "  ", FAINT);
    }
    end_line(page);
}

static void put_cpu(struct page *page)
{
    const struct profile *profile = page->view->profile;
    const struct tally *tally = &page->view->cpu;
    uint64_t time = tally->total * top_series(profile, PROFILE_KIND_CPU)->period_ns;
    put_label(page, "CPU");
    buffer_append_format(&page->phrase, "%.2f cores", (double)per_second(profile, time) / SECOND);
    put_phrase(page, "  ", BOLD);
    if (profile->cgroup_throttled) {
        buffer_append_text(&page->phrase, "throttled ");
        wording_percent(&page->phrase, profile->cgroup_throttled, profile->cgroup_periods);
        put_phrase(page, "   ", YELLOW);
    }
    for (size_t kind = 0; kind < CODE_KIND_COUNT; kind++) {
        if (tally->by_kind[kind] * 100 > tally->total) {
            buffer_append_format(&page->phrase, "%s ", wording_kinds[kind].label);
            wording_percent(&page->phrase, tally->by_kind[kind], tally->total);
            put_phrase(page, "   ", wording_kinds[kind].color);
        }
    }
    end_line(page);
}

static void put_allocation(struct page *page)
{
    const struct profile *profile = page->view->profile;
    const struct tally *tally = &page->view->alloc;
    put_label(page, "Alloc");
    wording_bytes(&page->phrase, per_second(profile, tally->total));
    buffer_append_text(&page->phrase, "/s");
    put_phrase(page, "  ", BOLD);
    if (profile->gc.has_sizes) {
        buffer_append_text(&page->phrase, "heap ");
        wording_bytes(&page->phrase, profile->gc.heap_bytes);
        put_phrase(page, "   ", NULL);
    }
    if (tally->types.count && !page->is_line_full && room(page) > LEAST_NAME_COLUMNS) {
        wording_percent(&page->phrase, tally->types.items[0].self, tally->total);
        buffer_append_text(&page->phrase, " ");
        put_phrase(page, "   ", NULL);
        screen_put_name(&page->screen, tally->types.items[0].function->name, room(page),
                        wording_kinds[CODE_KIND_TYPE].color);
    }
    end_line(page);
}

static void put_collector(struct page *page)
{
    const struct profile *profile = page->view->profile;
    const struct gc_activity *gc = &profile->gc;
    put_label(page, "GC");
    wording_count(&page->phrase, gc->pauses, "pause");
    put_phrase(page, "  ", BOLD);
    if (gc->longest_pauses.count) {
        wording_percent(&page->phrase, MINIMUM(gc->pause_ns, profile->duration_ns),
                        profile->duration_ns);
        buffer_append_text(&page->phrase, " of the time");
        put_phrase(page, "   ", NULL);
        buffer_append_text(&page->phrase, "longest ");
        wording_duration(&page->phrase, gc->longest_pauses.items[0].duration_ns);
        put_phrase(page, "   ", NULL);
        buffer_append_text(&page->phrase, "gen 0/1/2: ");
        for (size_t generation = 0; generation < GC_GENERATION_COUNT; generation++) {
            buffer_append_text(&page->phrase, generation ? "/" : "");
            wording_count(&page->phrase, gc->by_generation[generation], NULL);
        }
        put_phrase(page, "   ", NULL);
    }
    end_line(page);
}

static void put_figures(struct page *page)
{
    put_title(page);
    put_cpu(page);
    put_allocation(page);
    put_collector(page);
}

static void put_name(struct page *page, const char *name, const char *color)
{
    if (room(page)) {
        screen_put_name(&page->screen, name, room(page), color);
    }
}

// The opened method, and the last of the callers that lead to it.
static void put_path(struct page *page, size_t most_lines)
{
    const top_path *path = &page->view->path;
    size_t count = MINIMUM(path->count, most_lines);
    for (size_t line = 0; line < count; line++) {
        size_t index = line ? path->count - count + line : 0;
        bool skips = line == 1 && index > 1;
        put_text(page, "",
                 line == 0 ? "Callers of "
                 : skips   ? "   \u2026 up to "
                           : " called by ",
                 NULL);
        put_name(page, path->items[index], BOLD);
        end_line(page);
    }
}

// A narrow screen keeps only the column that it is sorted by.
static bool shows_column(const struct page *page, enum top_column column)
{
    size_t needed = LEAST_NAME_COLUMNS;
    for (size_t index = 0; index < COUNT_OF(columns); index++) {
        needed += columns[index].width;
    }
    return page->screen.width >= needed || column == page->view->order % TOP_COLUMN_METHOD;
}

static void put_cell(struct page *page, enum top_column column, const char *color)
{
    CLEANUP(buffer_free) struct buffer cell = {0};
    const char *text = buffer_text(&page->phrase);
    size_t width = columns[column].width;
    buffer_append_format(&cell, "%*s%s", (int)(width - MINIMUM(width, screen_columns(text))), "",
                         text);
    if (shows_column(page, column) && width <= room(page)) {
        screen_put(&page->screen, cell.data, color);
    }
    buffer_truncate(&page->phrase, 0);
}

static void put_heading(struct page *page)
{
    for (enum top_column column = 0; column < COUNT_OF(columns); column++) {
        buffer_append_format(&page->phrase, "%s%s", column == page->view->order ? "\u25be" : "",
                             columns[column].title);
        if (column == TOP_COLUMN_METHOD) {
            put_phrase(page, "  ", BOLD);
        } else {
            put_cell(page, column, BOLD);
        }
    }
    end_line(page);
}

static void put_row(struct page *page, const struct top_row *row, bool is_selected)
{
    const char *color = is_selected ? REVERSE : NULL;
    for (enum top_column column = 0; column < TOP_COLUMN_METHOD; column++) {
        if (row->weights[column] && column == TOP_COLUMN_ALLOC) {
            wording_bytes(&page->phrase, per_second(page->view->profile, row->weights[column]));
        } else if (row->weights[column]) {
            wording_percent(&page->phrase, row->weights[column], page->view->cpu.total);
        }
        put_cell(page, column, color);
    }
    // The mark is for terminals that are asked for no colour.
    screen_put_within(&page->screen, is_selected && !page->screen.color ? " >" : "  ", room(page),
                      color);
    put_name(page, row->name, is_selected ? REVERSE : wording_kinds[row->kind].color);
    while (is_selected && room(page)) {
        screen_put(&page->screen, " ", color);
    }
    end_line(page);
}

static void put_table(struct page *page, size_t first, size_t count, size_t selected)
{
    const top_rows *rows = &page->view->rows;
    put_heading(page);
    for (size_t index = first; index < MINIMUM(first + count, rows->count); index++) {
        put_row(page, &rows->items[index], index == selected);
    }
    if (rows->count == 0 && count) {
        put_text(page, "",
                 page->view->path.count ? "No sample has this now." : "No samples: it is idle.",
                 FAINT);
        end_line(page);
    }
}

// Returns how many lines there are.
static size_t word_caveats(const struct top_view *view, struct buffer *out)
{
    wording_caveats(out, view->profile, top_series(view->profile, PROFILE_KIND_CPU), &view->cpu);
    uint64_t lost = top_series(view->profile, PROFILE_KIND_ALLOC)->lost;
    if (lost) {
        buffer_append_text(out, "lost: allocations of ");
        wording_bytes(out, lost);
        buffer_append_text(out, "\n");
    }
    size_t lines = 0;
    for (size_t index = 0; index < out->size; index++) {
        lines += out->data[index] == '\n';
    }
    return lines;
}

static void put_keys(struct page *page)
{
    const struct top_view *view = page->view;
    if (view->is_paused) {
        put_text(page, "", "PAUSED", YELLOW ";" REVERSE);
    }
    const char *const keys[] = {
        "q quit",        "? help",       view->path.count ? "Esc back" : NULL,
        "Enter callers", "s t a m sort", view->is_paused ? "p resume" : "p pause"};
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        if (keys[index]) {
            put_text(page, "   ", keys[index], FAINT);
        }
    }
}

// The table has the first claim on a low screen.
static void put_live_view(struct page *page, struct top_view *view, size_t height)
{
    CLEANUP(buffer_free) struct buffer caveats = {0};
    size_t caveat_lines = word_caveats(view, &caveats);
    caveat_lines = MINIMUM(caveat_lines, MINIMUM(MOST_CAVEAT_LINES, height / 6));
    if (height >= 2 * FIGURE_LINES) {
        put_figures(page);
        end_line(page);
    } else if (height > 3) {
        put_cpu(page);
    }
    put_path(page, height / 4);
    size_t taken = page->lines + 1 + caveat_lines;
    view->page_rows = height > taken ? height - taken : 1;
    view->first_row =
        MINIMUM(view->first_row, view->rows.count - MINIMUM(view->rows.count, view->page_rows));
    view->first_row = MINIMUM(view->first_row, view->selected);
    if (view->selected >= view->first_row + view->page_rows) {
        view->first_row = view->selected + 1 - view->page_rows;
    }
    put_table(page, view->first_row, view->page_rows, view->selected);
    while (page->lines + caveat_lines < height) {
        end_line(page);
    }
    for (char *rest = caveats.data; caveat_lines > 0; caveat_lines--) {
        put_text(page, "", strsep(&rest, "\n"), YELLOW);
        end_line(page);
    }
}

void top_view_paint(struct screen *screen, size_t rows, void *context)
{
    struct top_view *view = context;
    struct page page = {.view = view, .screen = *screen};
    size_t height = rows - 1; // the last line is for the keys
    if (view->profile && !view->shows_help) {
        put_live_view(&page, view, height);
    } else {
        put_title(&page);
        end_line(&page);
        for (size_t index = 0; view->shows_help && index < COUNT_OF(help_lines); index++) {
            put_text(&page, "", help_lines[index], NULL);
            end_line(&page);
        }
        put_text(&page, "", view->shows_help ? "" : "Sampling\u2026", FAINT);
    }
    while (page.lines < height) {
        end_line(&page);
    }
    if (view->shows_help) {
        put_text(&page, "", "Any key goes back.", FAINT);
    } else {
        put_keys(&page);
    }
    buffer_free(&page.phrase);
}

void top_view_print(const struct top_view *view, FILE *out)
{
    unsigned width = console_width(out);
    struct page page = {.view = view,
                        .screen = {out, console_is_decorated(out), width ? width : SIZE_MAX, 0}};
    CLEANUP(buffer_free) struct buffer caveats = {0};
    size_t caveat_lines = word_caveats(view, &caveats);
    put_figures(&page);
    put_path(&page, SIZE_MAX);
    put_table(&page, 0, PRINTED_ROWS, SIZE_MAX);
    for (char *rest = caveats.data; caveat_lines > 0; caveat_lines--) {
        screen_put_phrase(&page.screen, "", strsep(&rest, "\n"), YELLOW);
        end_line(&page);
    }
    end_line(&page);
    buffer_free(&page.phrase);
}
