// The steps of a capture: read the live process, start the walker, mark, stream, end the walker,
// and name what was found.
#include "tools/heap/capture.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/given.h"
#include "link/agent.h"
#include "link/seccomp_trial.h"
#include "model/heap/dnheap_reader.h"
#include "process/own_memory.h"
#include "process/proc.h"
#include "tools/heap/route.h"
#include "tools/heap/walk.h"
#include "wire/runtime.h"

#define ANSWER_SLACK (5 * SECOND)

enum {
    INSPECTION_RATIO = 4, // of the walk's time, to that which an inspector may take
    CLAIM_ATTEMPTS = 3,
    TEXT_LIMIT = 64 * 1024 * 1024,
};

struct capture {
    struct link *link;
    const struct capture_options *options;
    struct walk walk;
    struct budget budget;
    struct route route;
    uint64_t unloads_before;
};

static uint64_t count_unloads(struct link *link)
{
    struct wire_activity activity;
    link_request(link, WIRE_ACTIVITY, NULL, 0, NULL);
    link_reply(link, &activity);
    return activity.unloads;
}

static bool read_layout(struct capture *capture, struct error *error)
{
    struct link *link = capture->link;
    struct process *live = &link->process;
    capture->unloads_before = count_unloads(link);
    if (!walk_prepare(&capture->walk, live, capture->options, error)) {
        return false;
    }
    return gc_layout_read_live(&capture->walk.layout, live) ||
           error_set(error,
                     "a long GC is under way, or the GC's lists are not as in " RUNTIME_VERSIONS
                     "; try again");
}

// Under strict overcommit a fork is charged for all writable memory at once. If it only just fits,
// the process's own next allocation fails.
static bool strains_commit_limit(uint64_t writable)
{
    CLEANUP(buffer_free) struct buffer mode = {0};
    CLEANUP(buffer_free) struct buffer machine = {0};
    if (!file_read_path("/proc/sys/vm/overcommit_memory", TEXT_LIMIT, &mode) ||
        buffer_text(&mode)[0] != '2' || !file_read_path("/proc/meminfo", TEXT_LIMIT, &machine)) {
        return false;
    }
    return proc_parse_size(buffer_text(&machine), "\nCommitted_AS:", 0) + 2 * writable >
           proc_parse_size(buffer_text(&machine), "\nCommitLimit:", UINT64_MAX);
}

static struct route_facts gather_facts(struct capture *capture)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    process_read_file(&capture->link->process, "/proc/self/status", TEXT_LIMIT, &text);
    const char *status = buffer_text(&text);
    uint64_t resident = proc_parse_size(status, "\nVmRSS:", 0);
    struct route_facts facts = {
        .anonymous = proc_parse_size(status, "\nRssAnon:", resident) +
                     proc_parse_size(status, "\nVmSwap:", 0),
        .resident = resident,
        .page_tables = proc_parse_size(status, "\nVmPTE:", 0),
        .is_limit_hidden = capture->budget.limits.is_hidden,
        .cannot_fork = strains_commit_limit(proc_parse_size(status, "\nVmData:", 0)),
        .is_shared = own_memory_is_under(&capture->budget),
    };
    array_for_each (range, &capture->walk.layout.ranges) {
        uint64_t size = range->part == GC_PART_FREE ? 0 : range->end - range->begin;
        facts.heap += size;
        facts.small_objects += range->part <= GC_PART_GEN2 ? size : 0;
    }
    return facts;
}

static bool refuse_walker(struct error *error)
{
    error_prefix(error, "it cannot start the process that walks its heap");
    error->number = CAPTURE_UNSUPPORTED;
    return false;
}

static bool explain_refusal(struct link *link, uint32_t status, struct error *error)
{
    if (status == WIRE_IN_USE) {
        error_set(error, "another dnprof is taking a snapshot of it; wait for that to end");
        error->number = EBUSY;
        return false;
    }
    if (status == WIRE_LATER || status == WIRE_NO_CALLBACKS) {
        return error_set(error, "the runtime could not be suspended: it is in a long GC, starting "
                                "or ending, or another profiler is in the way; try again");
    }
    if (status == WIRE_NOT_FOUND) {
        return walk_refuse_layout(error, "code for suspending threads");
    }
    if (status == WIRE_FILTERED) {
        error_set(error, "its seccomp filter may kill it for `clone`; dnprof can test that as root "
                         "on the host, or in the process's container");
        return refuse_walker(error);
    }
    link_explain(link, status, error);
    if (status == WIRE_SYSTEM_ERROR && error->number == EPERM) {
        error_set(error, "its seccomp filter forbids `clone`");
    }
    return status == WIRE_SYSTEM_ERROR && refuse_walker(error);
}

static uint32_t request_walker(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    if (capture->route.notice[0] && options->announce) {
        options->announce(options->context, capture->route.notice);
    }
    return link_request(capture->link, WIRE_START_WALKER, &capture->route.walker,
                        sizeof capture->route.walker, budget_details_path(&capture->budget));
}

// Another dnprof may claim the memory between our look and our claim.
static bool choose_route(struct capture *capture, struct route_facts *facts, struct error *error)
{
    for (unsigned attempts = 0; attempts < CLAIM_ATTEMPTS; attempts++) {
        facts->spare = budget_spare(&capture->budget);
        if (!route_choose(facts, capture->options, &capture->route, error)) {
            return false;
        }
        if (budget_claim(&capture->budget, capture->route.claim)) {
            return true;
        }
    }
    return budget_refuse(&capture->budget, "a snapshot", capture->route.claim, error);
}

// Returns its socket, or -1.
static int start_walker(struct capture *capture, struct error *error)
{
    struct link *link = capture->link;
    const char *call = NULL;
    enum seccomp_verdict verdict = seccomp_trial_of_snapshot(link->target, &call);
    if (verdict == SECCOMP_KILLS) {
        error_set(error, "its seccomp filter kills for `%s`", call);
        refuse_walker(error);
        return -1;
    }
    budget_open(&capture->budget, &link->process);
    struct route_facts facts = gather_facts(capture);
    while (choose_route(capture, &facts, error)) {
        capture->route.walker.filter_spares_clone = verdict == SECCOMP_SPARES;
        uint32_t status = request_walker(capture);
        struct wire_failure failure;
        link_reply(link, &failure);
        if (status == WIRE_OK && link->descriptor >= 0) {
            int socket = link->descriptor;
            link->descriptor = -1;
            return socket;
        }
        if (status != WIRE_SYSTEM_ERROR || failure.error_number != ENOMEM ||
            capture->route.walker.in_place) {
            explain_refusal(link, status, error);
            break;
        }
        facts.cannot_fork = true;
    }
    return -1;
}

static bool explain_break(const struct capture *capture, const struct walker *walker, uint32_t fate,
                          struct error *error)
{
    const struct wire_start_walker *limits = &capture->route.walker;
    if (walker->was_interrupted) {
        error_set(error, "interrupted");
        error->number = EINTR;
    } else if (capture->link->is_broken) {
        *error = capture->link->failure;
    } else if (walker->has_outgrown) {
        error_set(error,
                  "the snapshot was given up, as it does not fit under dnprof's memory "
                  "limit; raise that, or %s",
                  given_option("no-report")
                      ? "write to a file on a disk"
                      : "use `dnprof heap --no-report` with a file on a disk");
    } else if (fate == WIRE_WALKER_OUT_OF_MEMORY) {
        error_set(error,
                  "the snapshot was given up to keep the process under its memory limit, "
                  "which came too near during the walk; try %sa quieter moment",
                  limits->in_place ? "" : "--in-place, or ");
    } else if (fate == WIRE_WALKER_ABANDONED) {
        error_set(error,
                  "the snapshot was given up, as dnprof was stopped or its output was not read for "
                  "%" PRIu64 " ms of a walk in place; the process runs again",
                  limits->patience_ns / MILLISECOND);
    } else if (fate == WIRE_WALKER_OUT_OF_TIME) {
        error_set(error, "the snapshot was given up after %" PRIu64 " ms; %s",
                  limits->time_limit_ns / MILLISECOND,
                  limits->in_place
                      ? "the process runs again; a longer --max-pause allows more"
                      : "see that the output is read, and the process has CPU to spare");
    } else {
        error_set(error, "the process that walks the heap was killed or met memory that had been "
                         "freed; the target is unharmed; try again");
    }
    return false;
}

static bool take_graph(struct capture *capture, struct capture_result *result, struct error *error)
{
    CLEANUP(walker_close)
    struct walker walker = {.socket = start_walker(capture, error), .options = capture->options};
    if (walker.socket < 0) {
        return false;
    }
    walker.deadline = clock_now() + capture->route.walker.time_limit_ns + ANSWER_SLACK;
    walker.most_held = own_memory_held() + own_memory_spare() +
                       MAXIMUM(capture->route.own_claim, BUDGET_LEAST_RESERVE / 2);
    result->was_in_place = capture->route.walker.in_place;

    capture->walk.inspection_ns = capture->route.walker.time_limit_ns / INSPECTION_RATIO;

    // In place the agent answers nothing meanwhile.
    bool is_whole = walk_write_graph(&capture->walk, &walker, error);
    walker_close(&walker);
    struct wire_walker_end end;
    link_request(capture->link, WIRE_STOP_WALKER, NULL, 0, NULL);
    link_reply(capture->link, &end);
    result->pause_ns = end.pause_ns;
    budget_claim(&capture->budget, 0);
    return walker.is_broken ? explain_break(capture, &walker, end.fate, error) : is_whole;
}

static bool write_names(struct capture *capture, struct error *error)
{
    struct walk *walk = &capture->walk;
    runtime_change_count(walk->runtime); // so that it forgets the types that have been unloaded
    size_t unnamed = walk_write_names(walk);
    uint64_t unloads = count_unloads(capture->link) - capture->unloads_before;
    CLEANUP(buffer_free) struct buffer warning = {0};
    if (!runtime_check(walk->runtime, error) ||
        (!unloads && !walk_judge(walk, unnamed, &warning, error))) {
        return false;
    }
    if (unloads) {
        buffer_append_format(&warning,
                             "%" PRIu64 " assembl%s unloaded while it was taken; objects "
                             "of their types, garbage by now, may be missing or misnamed",
                             unloads, unloads == 1 ? "y was" : "ies were");
    }
    if (warning.size) {
        dnheap_write_warning(walk->stream.writer, warning.data);
    }
    return true;
}

static void free_capture(struct capture *capture)
{
    budget_close(&capture->budget);
    walk_free(&capture->walk);
}

bool capture_heap(struct link *link, const struct capture_options *options,
                  struct dnheap_writer *writer, struct capture_result *result, struct error *error)
{
    *result = (struct capture_result){0};
    CLEANUP(free_capture)
    struct capture capture = {
        .link = link,
        .options = options,
        .walk = {runtime_open_with_agent(link, error), .stream = {writer, result},
                 .inspector = options->inspector},
    };
    struct dnheap_facts facts = {
        .process_name = link->target->name,
        .runtime_version = link->target->runtime,
        .pid = (uint64_t)link->target->pid,
        .unix_time_ns = clock_read(CLOCK_REALTIME),
    };
    bool is_whole = capture.walk.runtime && read_layout(&capture, error) &&
                    take_graph(&capture, result, error) && write_names(&capture, error);
    if (!is_whole && link->is_broken) {
        *error = link->failure;
    } else if (!capture.walk.runtime) {
        error->number = CAPTURE_UNSUPPORTED;
    }
    if (options->announce && agent_owes_placeholder_notice(link)) {
        options->announce(options->context, AGENT_PLACEHOLDER_NOTICE);
    }
    facts.route = result->was_in_place ? "in-place" : "fork";
    facts.pause_ns = result->pause_ns;
    return (is_whole || dnheap_writer_has_failed(writer)) &&
           dnheap_writer_finish(writer, &facts, error);
}

bool capture_graph(struct link *link, struct process *process,
                   const struct capture_options *options, struct heap_graph *graph,
                   struct capture_result *result, struct error *error)
{
    struct dnheap_reader *reader = dnheap_reader_create(graph, own_memory_spare());
    struct dnheap_writer *writer = dnheap_writer_open(stream_feed_reader, reader);
    bool is_taken = (link ? capture_heap(link, options, writer, result, error)
                          : capture_heap_from_core(process, options, writer, result, error)) &&
                    dnheap_reader_finish(reader, error);
    dnheap_writer_close(writer);
    dnheap_reader_destroy(reader);
    return is_taken;
}
