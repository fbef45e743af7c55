// Counts and prints the events of a live trace.
#include "tools/trace/watch.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/unicode.h"
#include "formats/nettrace/event_print.h"
#include "output/console.h"
#include "output/export/table.h"
#include "output/export/wording.h"
#include "process/own_memory.h"

enum {
    LARGEST_BACKLOG = 64 << 20,
    TABLE_ROWS = 15,
};

// A metadata's tag is the index of its kind.
static void take_metadata(void *context, struct nettrace_metadata *metadata)
{
    struct trace_watch *watch = context;
    CLEANUP(buffer_free) struct buffer provider = {0};
    CLEANUP(buffer_free) struct buffer name = {0};
    utf8_append_printable(&provider, metadata->provider);
    utf8_append_printable(&name, metadata->name);
    if (name.size == 0) {
        buffer_append_format(&name, "EventID(%" PRIu32 ")", metadata->id);
    }
    metadata->tag = watch->kinds.count;
    array_push(&watch->kinds,
               (struct trace_kind){
                   .provider = memory_copy_string(buffer_text(&provider)),
                   .name = memory_copy_string(buffer_text(&name)),
                   .is_rundown = metadata->known_provider == NETTRACE_RUNDOWN,
                   .may_stop = stopping_event_is_kind(watch->stopping_event, metadata),
               });
}

static bool take_event(void *context, const struct nettrace_event *event,
                       struct error *error UNUSED)
{
    struct trace_watch *watch = context;
    struct trace_kind *kind = &watch->kinds.items[event->metadata->tag];
    kind->count++;
    if (kind->may_stop && !watch->is_satisfied) {
        watch->is_satisfied = stopping_event_matches(watch->stopping_event, event);
    }
    if (!watch->text || watch->print_failure || kind->is_rundown) {
        return true;
    }
    if ((uint64_t)ftell(watch->text) < watch->largest_backlog) {
        nettrace_print_text(watch->text, nettrace_reader_header(watch->reader), event, NULL);
    } else {
        watch->unprinted++;
    }
    return true;
}

void trace_watch_start(struct trace_watch *watch)
{
    static const struct nettrace_handlers handlers = {.metadata = take_metadata,
                                                      .event = take_event};
    watch->reader = nettrace_reader_create(&handlers, watch);
    uint64_t share = own_memory_spare() / 8; // it is copied as it grows
    watch->largest_backlog = MINIMUM(share, LARGEST_BACKLOG);
    watch->text = watch->prints ? open_memstream(&watch->text_bytes, &watch->text_size) : NULL;
}

bool trace_watch_failed_to_print(const struct trace_watch *watch)
{
    return watch->print_failure && !console_reader_left(STDOUT_FILENO, watch->print_failure);
}

static void give_up_printing(struct trace_watch *watch, int cause)
{
    watch->print_failure = cause;
    if (trace_watch_failed_to_print(watch)) {
        console_say("cannot print the events: %s", strerror(cause));
    } else {
        watch->is_satisfied = true;
    }
}

// A pipe that is ready takes PIPE_BUF bytes without blocking.
static void print_backlog(struct trace_watch *watch, int patience_milliseconds)
{
    if (!watch->text || fflush(watch->text) != 0) {
        return;
    }
    while (!watch->print_failure && watch->text_written < watch->text_size) {
        if (poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, patience_milliseconds) == 0) {
            return;
        }
        size_t size = MINIMUM(watch->text_size - watch->text_written, PIPE_BUF);
        if (!file_write_sparing(STDOUT_FILENO, &watch->disk_reserve,
                                watch->text_bytes + watch->text_written, size)) {
            give_up_printing(watch, errno);
        }
        watch->text_written += size;
    }
    rewind(watch->text);
    watch->text_written = 0;
}

void trace_watch_feed(struct trace_watch *watch, const struct buffer *bytes)
{
    struct error told_at_the_end;
    nettrace_reader_feed(watch->reader, buffer_text(bytes), bytes->size, &told_at_the_end);
    print_backlog(watch, 0);
}

bool trace_watch_finish(struct trace_watch *watch, struct error *error)
{
    bool is_whole = nettrace_reader_finish(watch->reader, error);
    print_backlog(watch, -1);
    if (watch->unprinted > 0 && !trace_watch_failed_to_print(watch)) {
        console_say("%" PRIu64 " events came faster than stdout took them, and are only in the "
                    "file",
                    watch->unprinted);
    }
    return is_whole;
}

void trace_watch_describe(const struct trace_watch *watch, struct buffer *out)
{
    const struct nettrace_totals *totals = nettrace_reader_totals(watch->reader);
    wording_amount(out, &(struct profile_series){.unit = PROFILE_UNIT_BYTES}, totals->bytes);
    buffer_append_format(out, ", %" PRIu64 " events, %" PRIu64 " lost", totals->events,
                         totals->lost);
}

static int compare_names(const void *left_kind, const void *right_kind)
{
    const struct trace_kind *left = left_kind;
    const struct trace_kind *right = right_kind;
    int order = strcmp(left->provider, right->provider);
    return order ? order : strcmp(left->name, right->name);
}

static int compare_counts(const void *left_kind, const void *right_kind)
{
    uint64_t left = ((const struct trace_kind *)left_kind)->count;
    uint64_t right = ((const struct trace_kind *)right_kind)->count;
    return left == right ? compare_names(left_kind, right_kind) : left < right ? 1 : -1;
}

void trace_watch_print_table(struct trace_watch *watch, FILE *out)
{
    // The versions of an event are one row, and so is the whole rundown.
    CLEANUP(array_free) ARRAY(struct trace_kind) rows = {0};
    uint64_t rundown = 0;
    array_sort(&watch->kinds, compare_names);
    array_for_each (kind, &watch->kinds) {
        if (kind->is_rundown) {
            rundown += kind->count;
        } else if (rows.count > 0 && compare_names(&rows.items[rows.count - 1], kind) == 0) {
            rows.items[rows.count - 1].count += kind->count;
        } else if (kind->count > 0) {
            array_push(&rows, *kind);
        }
    }
    array_sort(&rows, compare_counts);
    static const struct table_column columns[] = {TABLE_RIGHT("EVENTS", 10),
                                                  TABLE_LAST("PROVIDER AND NAME")};
    CLEANUP(table_free) struct table table = {.screen.out = out};
    table_end_row(&table);
    table_begin(&table, columns);
    uint64_t others = 0;
    array_for_each (row, &rows) {
        if (row < rows.items + TABLE_ROWS) {
            table_put_format(&table, "%" PRIu64, row->count);
            table_put_format(&table, "%s  %s", row->provider, row->name);
        } else {
            others += row->count;
        }
    }
    if (others > 0) {
        table_put_format(&table, "%" PRIu64, others);
        table_put_format(&table, "of %zu other kinds", rows.count - TABLE_ROWS);
    }
    if (rundown > 0) {
        table_put_format(&table, "%" PRIu64, rundown);
        table_put_format(&table, "in the rundown");
    }
    fputc('\n', out);
}

bool trace_watch_has_provider(const struct trace_watch *watch, const char *provider)
{
    array_for_each (kind, &watch->kinds) {
        if (kind->count > 0 && strcasecmp(kind->provider, provider) == 0) {
            return true;
        }
    }
    return false;
}

void trace_watch_free(struct trace_watch *watch)
{
    array_for_each (kind, &watch->kinds) {
        free(kind->provider);
        free(kind->name);
    }
    array_free(&watch->kinds);
    if (watch->text) {
        fclose(watch->text);
    }
    free(watch->text_bytes);
    nettrace_reader_destroy(watch->reader);
}
