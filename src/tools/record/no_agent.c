// Decides when EventPipe must stand in for the agent, and runs such a recording.
#include "tools/record/no_agent.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "formats/nettrace/reader.h"
#include "process/proc.h"
#include "tools/common/duration.h"
#include "tools/record/aot_names.h"
#include "tools/record/redaction.h"

#define PROGRESS_INTERVAL (100 * MILLISECOND)
#define GC_LOADER_AND_JIT UINT64_C(0x19)
// With the waits on handles, which alone tell when a System.Threading.Lock has timed out.
#define CONTENTION UINT64_C(0x40000004000)
#define SAMPLED_ALLOCATIONS UINT64_C(0x80000000000)

bool no_agent_check_kinds(uint32_t kinds, struct error *error)
{
    if (kinds & PROFILE_KINDS(NATIVE)) {
        return error_set(error, "-e native needs the agent; without it, `dnprof mem` shows which "
                                "part of the memory grows");
    }
    if (kinds & PROFILE_KINDS(LIVE)) {
        return error_set(error,
                         "-e live needs the agent, as EventPipe does not tell which objects "
                         "are freed; without it, see what is kept with `dnprof heap --no-agent`");
    }
    if (kinds & PROFILE_KINDS(AWAIT)) {
        return error_set(error, "-e await needs the agent; without it, `dnprof counters` has the "
                                "durations of requests");
    }
    if (kinds & PROFILE_KINDS(PLUGIN)) {
        return error_set(error, "the events of plug-ins need the agent; for an EventSource, use "
                                "`dnprof trace --providers`");
    }
    return !(kinds & PROFILE_KINDS(EXCEPTION)) ||
           error_set(error, "-e exception needs the agent, as EventPipe would put the messages in "
                            "the recording; if they may be there, use `dnprof trace --clrevents "
                            "exception`");
}

static uint32_t kinds_given(uint32_t kinds)
{
    return kinds & PROFILE_KINDS(CPU) ? (kinds | PROFILE_KINDS(WALL)) & ~PROFILE_KINDS(CPU) : kinds;
}

// Only the verbose method events have names. They cover code that is gone by the rundown.
const struct eventpipe_request *no_agent_request(uint32_t kinds, uint32_t buffer_megabytes)
{
    static struct provider providers[] = {
        {PROVIDER_RUNTIME, 0, PROVIDER_LEVEL_VERBOSE, NULL},
        {PROVIDER_SAMPLER, 0, PROVIDER_LEVEL_INFORMATIONAL, NULL},
    };
    static struct eventpipe_request request = {.rundown_keywords = EVENTPIPE_DEFAULT_RUNDOWN};
    providers[0].keywords = GC_LOADER_AND_JIT | (kinds & PROFILE_KINDS(LOCK) ? CONTENTION : 0) |
                            (kinds & PROFILE_KINDS(ALLOC) ? SAMPLED_ALLOCATIONS : 0);
    request.buffer_megabytes = buffer_megabytes;
    request.providers.items = providers;
    request.providers.count = kinds_given(kinds) & PROFILE_KINDS(WALL) ? 2 : 1;
    return &request;
}

bool no_agent_is_only_way(const struct target *target, struct error *cause)
{
    if (target) {
        *cause = target->reason;
        return !target->attachable && target->socket_name[0] && !target_is_stopped(target);
    }
    CLEANUP(buffer_free) struct buffer environment = {0};
    proc_read(getpid(), "environ", &environment);
    return !target_check_switches(&environment, cause) &&
           cause->number == TARGET_PROFILER_FORBIDDEN;
}

struct relay {
    const struct record_options *options;
    const struct eventpipe *session;
    struct nettrace_reader *reader;
    struct buffer held; // the start of a block
    struct record_progress progress;
    struct aot_names names;
    struct trailer trailer;
    struct error *warning;
    const struct error *partial;
};

// A result can be partial for two reasons.
static void add_reason(struct error *partial, const char *reason)
{
    struct error first = *partial;
    error_set(partial, "%s%s%s", reason, first.message[0] ? "; also, " : "", first.message);
}

static bool take_event(void *context, const struct nettrace_event *event,
                       struct error *error UNUSED)
{
    struct relay *relay = context;
    relay->trailer.timestamp = MAXIMUM(relay->trailer.timestamp, event->timestamp);
    if (event->metadata->known_provider == NETTRACE_SAMPLER) {
        relay->progress.samples++;
    }
    aot_names_note(&relay->names, event->stack);
    redaction_apply(&relay->held, event, relay->progress.process_name);
    return true;
}

static void write_trailer(struct relay *relay, uint64_t offset, struct buffer *out)
{
    relay->trailer.pid = nettrace_reader_header(relay->reader)->pid;
    aot_names_write(&relay->names, &relay->trailer);
    bool is_whole_run = relay->options->command && !relay->session->stop_time;
    trailer_add(&relay->trailer, RECORDING_EXTENT,
                &(struct recording_value){.number = is_whole_run});
    if (relay->warning->message[0]) {
        trailer_add(&relay->trailer, RECORDING_WARNING,
                    &(struct recording_value){.text = relay->warning->message});
        relay->warning->message[0] = '\0';
    }
    struct error partial = *relay->partial;
    if (relay->session->stop_reason.message[0]) {
        add_reason(&partial, relay->session->stop_reason.message);
    }
    if (partial.message[0]) {
        trailer_add(&relay->trailer, RECORDING_END,
                    &(struct recording_value){.text = partial.message});
    }
    trailer_finish(&relay->trailer, offset, out);
}

// Only blocks that have been read go on, since any other may hold the command line.
static bool pass_on(struct relay *relay, const struct buffer *bytes, struct error *error)
{
    const struct record_options *options = relay->options;
    const struct nettrace_totals *totals = nettrace_reader_totals(relay->reader);
    if (totals->ended) {
        return true;
    }
    uint64_t passed = totals->read_bytes;
    struct buffer *held = &relay->held;
    buffer_append(held, bytes->data, bytes->size);
    if (!nettrace_reader_feed(relay->reader, bytes->data, bytes->size, error)) {
        return false;
    }
    size_t size = totals->read_bytes - passed;
    CLEANUP(buffer_free) struct buffer ending = {0};
    if (totals->ended && nettrace_reader_header(relay->reader)->version == 4) {
        size--; // the end marker
        write_trailer(relay, passed + size, &ending);
    }
    options->sink(options->context, held->data, size);
    options->sink(options->context, buffer_text(&ending), ending.size);
    memmove(held->data, held->data + size, held->size - size);
    buffer_truncate(held, held->size - size);
    return true;
}

void no_agent_run(struct eventpipe *session, const struct record_options *options,
                  struct error *warning, struct error *partial)
{
    static const struct nettrace_handlers handlers = {.event = take_event};
    struct relay relay = {
        .options = options,
        .session = session,
        .progress.process_name = session->port->target.name,
        .warning = warning,
        .partial = partial,
    };
    struct nettrace_reader *reader = relay.reader = nettrace_reader_create(&handlers, &relay);
    aot_names_open(&relay.names, &session->port->target);
    uint64_t start = clock_now();
    uint64_t end = duration_end(start, options->duration_ns);
    CLEANUP(buffer_free) struct buffer bytes = {0};
    enum eventpipe_result result = EVENTPIPE_OPEN;
    struct error failure = {0};
    for (uint64_t next_progress = start; result == EVENTPIPE_OPEN;) {
        uint64_t now = clock_now();
        if (!session->stop_time && now >= MINIMUM(next_progress, end)) {
            relay.progress.elapsed_ns = now - start;
            relay.progress.lost = nettrace_reader_totals(reader)->lost;
            next_progress = now + PROGRESS_INTERVAL;
            if (!options->keep_going(options->context, &relay.progress) || now >= end) {
                eventpipe_stop(session);
            }
        }
        uint64_t wake = session->stop_time ? UINT64_MAX : MINIMUM(next_progress, end);
        result = eventpipe_read(session, wake, &bytes, &failure);
        if (bytes.size > 0 && !pass_on(&relay, &bytes, &failure)) {
            break;
        }
    }
    if (failure.message[0]) {
        add_reason(partial, failure.message);
    } else if (result == EVENTPIPE_ENDED && !nettrace_reader_totals(reader)->ended) {
        add_reason(partial, "the process ended before it had listed its methods");
    } else if (result == EVENTPIPE_ENDED && !session->stop_time && !options->command) {
        add_reason(partial, "the process ended");
    }
    buffer_free(&relay.held);
    aot_names_free(&relay.names);
    nettrace_reader_destroy(reader);
}

// The collector's verbose events include allocations, wanted or not.
static void keep_series(struct profile *profile, uint32_t kinds)
{
    for (uint32_t index = (uint32_t)profile->series.count; index-- > 0;) {
        const char *name = profile->series.items[index].kind;
        if (!(kinds & 1U << profile_kind_named(name, strlen(name)))) {
            profile_remove_series(profile, index);
        }
    }
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (kinds & 1U << kind) {
            profile_add_series(profile, profile_kinds[kind].name, profile_kinds[kind].unit);
        }
    }
}

void no_agent_complete(struct profile *profile, uint32_t kinds, const struct target *target,
                       const struct error *warning, const struct error *partial)
{
    keep_series(profile, kinds_given(kinds));
    profile->process_name = profile_string(profile, target->name);
    profile->pid = (uint64_t)target->pid;
    if (target->runtime[0]) {
        profile->runtime = profile_string(profile, target->runtime);
    }
    if (warning->message[0]) {
        warnings_add(&profile->warnings, "%s", warning->message);
    }
    if (partial->message[0]) {
        profile->partial = profile_string(profile, partial->message);
    }
}
