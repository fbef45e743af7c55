// Reads a trace as it is collected: counts its events, prints them, and looks for the last one.
#pragma once

#include "base/buffer.h"
#include "formats/nettrace/reader.h"
#include "tools/trace/stop.h"

struct trace_kind {
    char *provider;
    char *name;
    uint64_t count;
    bool is_rundown;
    bool may_stop;
};

// Set the first two in a zeroed one, then start it. It must not move after that.
struct trace_watch {
    struct stopping_event *stopping_event;
    bool prints;

    struct nettrace_reader *reader;
    ARRAY(struct trace_kind) kinds;
    bool is_satisfied; // the stopping event came, or nobody reads what is printed

    FILE *text; // printed, but not yet taken by stdout
    char *text_bytes;
    size_t text_size;
    size_t text_written;
    uint64_t largest_backlog;
    uint64_t unprinted;
    int print_failure; // an errno
    uint64_t disk_reserve;
};

void trace_watch_start(struct trace_watch *watch);
// Never waits for stdout: a runtime whose stream is not read loses events, or stalls in a rundown.
// Call it also when nothing has come. Damage is left for trace_watch_finish to tell.
void trace_watch_feed(struct trace_watch *watch, const struct buffer *bytes);
// Prints what is left. Fails, with the cause, unless the trace is whole.
bool trace_watch_finish(struct trace_watch *watch, struct error *error);
// Such a failure leaves the trace running. A reader that has had enough ends it, and is no failure.
bool trace_watch_failed_to_print(const struct trace_watch *watch);

// "1.20 MiB, 3456 events, 0 lost"
void trace_watch_describe(const struct trace_watch *watch, struct buffer *out);
// The commonest events. Nothing can be fed after this.
void trace_watch_print_table(struct trace_watch *watch, FILE *out);
bool trace_watch_has_provider(const struct trace_watch *watch, const char *provider);
// Accepts one that was not started. Fits CLEANUP().
void trace_watch_free(struct trace_watch *watch);
