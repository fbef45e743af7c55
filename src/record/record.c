// One recording, from attach to unload.
#include "record/record.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "record/agent.h"
#include "record/cgroup.h"
#include "record/launch.h"
#include "record/samples.h"

#define DRAIN_INTERVAL (25 * MILLISECOND)
#define PROGRESS_INTERVAL (100 * MILLISECOND)
#define STATUS_INTERVAL (250 * MILLISECOND)
#define LAST_DRAIN_TIME (3 * SECOND)
#define TIMER_INTERVAL (4 * MILLISECOND)
#define PERF_INTERVAL MILLISECOND

enum {
    PLACEHOLDER_LIMIT = 8
};

static const char *const engine_names[] = {
    [WIRE_ENGINE_TIMER] = "timer", [WIRE_ENGINE_PERF] = "perf"};

struct record {
    struct record_options options;
    struct target launched;
    const struct target *target;
    pid_t child;
    struct link *link;
    struct event_source source;
    uint32_t sampler_provider;
    uint32_t code_provider;
    struct wire_sampler sampler; // as it started
    uint64_t began;              // by our own clock
    struct wire_agent_status status;
    int throttling_file;
    struct throttling throttling_at_start;
    struct recorder *recorder;
    struct samples samples;
    unsigned placeholders;
    bool is_exiting;
    bool is_corrupt;
    bool lost_a_library;
    uint32_t departure; // the answer to WIRE_LEAVE
};

PRINTF_LIKE(2) static void warn(struct record *record, const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_append_format_list(&text, format, arguments);
    va_end(arguments);
    recorder_warning(record->recorder, buffer_text(&text));
}

static bool start_sampler(struct record *record, struct error *error)
{
    bool is_perf = record->options.engine == RECORD_ENGINE_PERF;
    struct wire_start_sampler wanted = {.engine = is_perf ? WIRE_ENGINE_PERF : WIRE_ENGINE_TIMER};
    wanted.interval_ns = record->options.interval_ns;
    if (wanted.interval_ns == 0) {
        wanted.interval_ns = is_perf ? PERF_INTERVAL : TIMER_INTERVAL;
    }
    uint32_t status = link_request(record->link, WIRE_START_SAMPLER, &wanted, sizeof wanted, NULL);
    record->began = clock_now();
    link_answer(record->link, &record->sampler);
    if (status == WIRE_OK && record->sampler.engine < COUNT_OF(engine_names) &&
        record->sampler.period_ns > 0) {
        record->status.time_ns = record->sampler.time_ns;
        record->status.cpu_ns = record->sampler.cpu_ns;
        return true;
    }
    link_explain(record->link, status, error);
    if (is_perf && status == WIRE_SYSTEM_ERROR) {
        return error_set(
            error,
            "the process may not sample the kernel with perf events (%s); leave out "
            "--engine perf, or set kernel.perf_event_paranoid to 1 and use no seccomp filter",
            error->message);
    }
    return error_prefix(error, "cannot start sampling");
}

static void start_recorder(struct record *record)
{
    const struct wire_sampler *sampler = &record->sampler;
    record->recorder = recorder_create(&(struct recorder_setup){
        .process_name = record->target->name,
        .runtime = record->target->runtime,
        .pid = (uint64_t)record->target->pid,
        .start_unix_ns = clock_read(CLOCK_REALTIME),
        .cpu_engine = engine_names[sampler->engine],
        .cpu_period_ns = sampler->period_ns,
        .sink = record->options.sink,
        .sink_context = record->options.context,
    });
    code_map_setup(&record->samples.sites.code, record->link, record->recorder);
    if ((sampler->engine == WIRE_ENGINE_PERF) != (record->options.engine == RECORD_ENGINE_PERF)) {
        warn(record, "another dnprof was sampling already, so its engine, %s, was used",
             engine_names[sampler->engine]);
    } else if (record->options.interval_ns && record->options.interval_ns < sampler->period_ns) {
        warn(record, "the %s engine cannot sample more often than every %g ms here%s",
             engine_names[sampler->engine], (double)sampler->period_ns / MILLISECOND,
             sampler->engine == WIRE_ENGINE_TIMER ? "; --engine perf can" : "");
    }
}

static bool start_collecting(struct record *record, struct error *error)
{
    struct link *link = record->link;
    if (!event_source_open(&record->source, link, error) ||
        !event_source_enable(link, WIRE_CODE_PROVIDER, &record->code_provider, error) ||
        !event_source_enable(link, WIRE_SAMPLER_PROVIDER, &record->sampler_provider, error) ||
        !start_sampler(record, error)) {
        return false;
    }
    if (record->child) {
        link_request(link, WIRE_RESUME, NULL, 0, NULL);
    }
    record->throttling_file = cgroup_open_throttling(link);
    record->throttling_at_start = cgroup_read_throttling(record->throttling_file);
    start_recorder(record);
    return true;
}

// Returns whether it is worth asking the agent again.
static bool mend_hearing(struct record *record)
{
    struct error error;
    if (record->placeholders >= PLACEHOLDER_LIMIT) {
        return false;
    }
    if (!agent_mend_hearing(record->target, &error)) {
        record->placeholders = PLACEHOLDER_LIMIT;
        return false;
    }
    link_request(record->link, WIRE_CHECK_HEARING, NULL, 0, NULL);
    if (record->placeholders++ == 0 && record->recorder) {
        warn(record, AGENT_PLACEHOLDER_NOTICE);
    }
    return true;
}

static void leave(struct record *record)
{
    do {
        record->departure = link_request(record->link, WIRE_LEAVE, NULL, 0, NULL);
    } while (record->departure == WIRE_DEAF && mend_hearing(record));
}

struct record *record_start(const struct record_options *options, struct error *error)
{
    struct record *record = memory_allocate(1, sizeof *record);
    record->options = *options;
    record->throttling_file = -1;
    record->target = options->target ? options->target : &record->launched;
    record->link = options->target
                       ? agent_connect(options->target, error)
                       : launch_command(options, &record->launched, &record->child, error);
    if (record->link && start_collecting(record, error)) {
        return record;
    }
    if (record->child) {
        // Its runtime is still waiting for us, so none of its own code has run.
        kill(record->launched.pid, SIGKILL);
        kill(record->child, SIGTERM);
    } else if (record->link) {
        struct error ignored;
        leave(record);
        record_await_unload(record, &ignored);
    }
    record_destroy(record);
    return NULL;
}

static uint64_t since(uint64_t start, uint64_t now)
{
    return now > start ? now - start : 0;
}

static void update_status(struct record *record)
{
    uint64_t libraries_unloaded = record->status.libraries_unloaded;
    do {
        if (link_request(record->link, WIRE_STATUS, NULL, 0, NULL) != WIRE_OK) {
            return;
        }
        link_answer(record->link, &record->status);
    } while (record->status.deaf && mend_hearing(record));
    if (record->status.libraries_unloaded != libraries_unloaded) {
        record->lost_a_library |= code_map_check_libraries(&record->samples.sites.code);
    }
    struct throttling throttling = cgroup_read_throttling(record->throttling_file);
    const struct throttling *at_start = &record->throttling_at_start;
    recorder_status(record->recorder,
                    &(struct recorder_status){
                        .time_ns = since(record->sampler.time_ns, record->status.time_ns),
                        .kernel_cpu_ns = since(record->sampler.cpu_ns, record->status.cpu_ns),
                        .lost_samples = record->status.lost_samples,
                        .cgroup_periods = since(at_start->periods, throttling.periods),
                        .cgroup_throttled = since(at_start->throttled, throttling.throttled),
                    });
}

static void handle_event(struct record *record, const struct agent_event *event)
{
    const struct wire_event *header = &event->header;
    if (header->provider == record->code_provider) {
        struct wire_unload unload;
        wire_read_struct(event->payload, &unload, sizeof unload);
        code_map_note_unload(&record->samples.sites.code, header->id, header->epoch, unload.id);
    } else if (header->provider == record->sampler_provider && header->id == WIRE_EVENT_SAMPLE) {
        samples_add(&record->samples, event, since(record->sampler.time_ns, header->time_ns));
    } else if (header->provider == record->sampler_provider && header->id == WIRE_EVENT_EXIT) {
        record->is_exiting = true;
    }
}

// Returns whether the ring is empty.
static bool drain(struct record *record, uint64_t deadline)
{
    do {
        struct agent_event event;
        enum ring_result result = event_source_next(&record->source, &event);
        if (result != RING_RECORD) {
            record->is_corrupt |= result == RING_CORRUPT;
            return true;
        }
        handle_event(record, &event);
    } while (clock_now() < deadline);
    return false;
}

static bool report_progress(struct record *record)
{
    struct record_progress progress = {record->target->name, clock_now() - record->began,
                                       record->samples.weight, record->status.lost_samples};
    return record->options.keep_going(record->options.context, &progress);
}

static void collect(struct record *record)
{
    uint64_t duration = record->options.duration_ns;
    uint64_t end = duration ? record->began + duration : UINT64_MAX;
    uint64_t next_progress = 0;
    uint64_t next_status = 0;
    bool is_empty = true;
    while (!record->link->is_broken && !record->is_exiting && !record->is_corrupt) {
        uint64_t now = clock_now();
        if (now >= end || (now >= next_progress && !report_progress(record))) {
            return;
        }
        next_progress = now >= next_progress ? now + PROGRESS_INTERVAL : next_progress;
        bool may_mend =
            record->samples.sites.code.is_deaf && record->placeholders < PLACEHOLDER_LIMIT;
        if (now >= next_status || may_mend) {
            record->samples.sites.code.is_deaf = false;
            update_status(record);
            recorder_flush(record->recorder);
            next_status = now + STATUS_INTERVAL;
        }
        if (is_empty) {
            link_wait(record->link, MINIMUM(end, now + DRAIN_INTERVAL));
        }
        is_empty = drain(record, MINIMUM(end, clock_now() + PROGRESS_INTERVAL));
    }
}

static void add_warnings(struct record *record, bool is_drained)
{
    const struct wire_agent_status *status = &record->status;
    if (status->unsampled_threads) {
        warn(record, "%u threads were not sampled (%s); raise the process's limit on %s",
             status->unsampled_threads, strerror(status->unsampled_error_number),
             record->sampler.engine == WIRE_ENGINE_PERF ? "open files" : "pending signals");
    }
    if (status->deaf) {
        warn(record, "another profiler's failure or detach stopped the runtime's notifications, so "
                     "managed code could not be named; restart the process");
    }
    uint64_t refusals = record->samples.sites.code.refusals;
    if (refusals) {
        warn(record,
             "%" PRIu64 " frames are [unknown] because code was unloaded before they "
             "could be named",
             refusals);
    }
    if (record->lost_a_library) {
        warn(record,
             "a native library was unloaded, so frames from about that moment may be misnamed");
    }
    if (!is_drained) {
        warn(record, "dnprof fell behind, and the last samples are missing");
    }
    // The bound leaves room for the sampling error of a short run.
    uint64_t kernel = since(record->sampler.cpu_ns, status->cpu_ns) / record->sampler.period_ns;
    uint64_t missing = since(record->samples.weight + status->lost_samples, kernel);
    if (missing > kernel / 10 && (double)missing * (double)missing > 16.0 * (double)kernel) {
        warn(record,
             "%" PRIu64 "%% of the CPU time has no samples: it went to threads that block "
             "signals or are too brief to be found",
             missing * 100 / kernel);
    }
}

// NULL if the recording is whole.
static const char *reason_for_partial(struct record *record, bool was_cut)
{
    if (record->is_corrupt) {
        return "the buffer shared with the process was overwritten";
    }
    if (record->is_exiting) {
        return record->child ? NULL : "the process ended";
    }
    // Ctrl-C reaches a launched command too.
    bool was_interrupted = record->child && !report_progress(record);
    return was_cut && !was_interrupted ? record->link->failure.message : NULL;
}

void record_run(struct record *record)
{
    collect(record);
    bool was_cut = record->link->is_broken;
    link_request(record->link, WIRE_STOP_SAMPLER, NULL, 0, NULL);
    update_status(record);
    bool is_drained = drain(record, clock_now() + LAST_DRAIN_TIME);
    leave(record);
    add_warnings(record, is_drained);
    recorder_finish(record->recorder, reason_for_partial(record, was_cut));
}

bool record_await_unload(struct record *record, struct error *notice)
{
    return record->is_exiting || agent_confirm_departure(record->link, record->departure, notice);
}

pid_t record_child(const struct record *record)
{
    return record->child;
}

void record_destroy(struct record *record)
{
    if (!record) {
        return;
    }
    sites_free(&record->samples.sites);
    recorder_destroy(record->recorder);
    event_source_close(&record->source);
    cleanup_close(&record->throttling_file);
    link_close(record->link);
    if (record->child) {
        target_close(&record->launched);
    }
    free(record);
}
