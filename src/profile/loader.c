// Turns a recording's events, or the Universal ones of another writer, into a profile, and passes
// all others to runtime_loader.c.
#include "profile/loader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/unicode.h"
#include "nettrace/source.h"
#include "profile/recording.h"
#include "profile/runtime_loader.h"

// What PerfView takes a sample's unit of weight to be.
#define ASSUMED_PERIOD_NS MILLISECOND
#define FIRST_RUNTIME_TAG ((uint64_t)RECORDING_EVENT_COUNT + 1)

typedef void event_handler(struct profile_loader *loader, const struct nettrace_event *event,
                           const struct recording_value *values);

#define HANDLER(name)                                                                              \
    static void name(struct profile_loader *loader,                                                \
                     __attribute__((unused)) const struct nettrace_event *event,                   \
                     const struct recording_value *values)

static struct profile_series *series_of(struct profile_loader *loader, enum profile_kind kind)
{
    struct profile *profile = loader->profile;
    if (!loader->series_plus_one[kind]) {
        enum profile_unit unit = profile_kinds[kind].unit;
        uint32_t series = profile_add_series(profile, profile_kinds[kind].name, unit);
        profile->series.items[series].period_ns =
            unit == PROFILE_UNIT_SAMPLES ? ASSUMED_PERIOD_NS : 0;
        loader->series_plus_one[kind] = series + 1;
    }
    return &profile->series.items[loader->series_plus_one[kind] - 1];
}

// NULL for a kind that is newer than this reader.
static struct profile_series *series_named(struct profile_loader *loader, const char *name)
{
    enum profile_kind kind = profile_kind_named(name, strlen(name));
    return kind < PROFILE_KIND_COUNT ? series_of(loader, kind) : NULL;
}

static void extend_duration(struct profile *profile, uint64_t time_ns)
{
    profile->duration_ns = MAXIMUM(profile->duration_ns, time_ns);
}

HANDLER(on_sample)
{
    struct profile *profile = loader->profile;
    enum profile_kind kind = (enum profile_kind)(event->metadata->tag - 1 - RECORDING_CPU);
    struct profile_series *series = series_of(loader, kind);
    uint64_t time_ns = nettrace_time_ns(loader->header, event->timestamp);
    extend_duration(profile, time_ns);
    if (kind != PROFILE_KIND_CPU) {
        series->count += values[1].number;
        time_ns = MINIMUM(time_ns, values[2].number);
    }
    (kind == PROFILE_KIND_WALL ? profile_add_lasting_sample : profile_add_sample)(
        profile, (uint32_t)(series - profile->series.items),
        address_stacks_add(&loader->stacks, event, false), loader_thread(loader, event), time_ns,
        values[0].number);
}

HANDLER(on_process)
{
    map_put_pointer(&loader->process_names, event->thread->pid, values[1].text);
}

HANDLER(on_mapping)
{
    struct address_range mapping = {
        .owner = event->thread->pid,
        .id = values[0].number,
        .start = values[1].number,
        .last = values[2].number - 1,
        .file_offset = values[3].number,
        .name = values[4].text,
    };
    array_push(&loader->stacks.mappings, mapping);
}

HANDLER(on_symbol)
{
    struct address_range symbol = {
        .id = values[0].number,
        .owner = values[1].number,
        .start = values[2].number,
        .last = values[3].number,
        .name = values[4].text,
    };
    array_push(&loader->stacks.symbols, symbol);
}

HANDLER(on_runtime)
{
    loader->profile->runtime = values[0].text;
}

HANDLER(on_series)
{
    struct profile_series *series = series_named(loader, values[0].text);
    if (series) {
        series->period_ns = values[1].number ? values[1].number : series->period_ns;
        series->engine = values[2].text;
    }
}

HANDLER(on_series_status)
{
    struct profile_series *series = series_named(loader, values[0].text);
    if (series) {
        series->lost = values[1].number;
        series->note = *values[2].text ? values[2].text : NULL;
    }
}

HANDLER(on_function)
{
    uint64_t kind = values[1].number < CODE_KIND_COUNT ? values[1].number : CODE_KIND_UNKNOWN;
    address_stacks_describe(&loader->stacks, values[0].number,
                            (struct address_function){kind, values[2].text});
}

static void name_thread(struct profile_loader *loader, uint64_t tid, const char *name)
{
    if (*name) {
        map_put_pointer(&loader->thread_names, tid, profile_string(loader->profile, name));
    }
}

HANDLER(on_thread_name)
{
    name_thread(loader, event->thread->tid, values[0].text);
}

HANDLER(on_status)
{
    struct profile *profile = loader->profile;
    extend_duration(profile, values[0].number);
    profile->kernel_cpu_ns = values[1].number;
    if (loader->series_plus_one[PROFILE_KIND_CPU]) {
        series_of(loader, PROFILE_KIND_CPU)->lost = values[2].number;
    }
    profile->cgroup_periods = values[3].number;
    profile->cgroup_throttled = values[4].number;
}

HANDLER(on_warning)
{
    array_push(&loader->profile->warnings, values[0].text);
}

HANDLER(on_extent)
{
    loader->profile->extent = values[0].number ? PROFILE_EXTENT_RUN : PROFILE_EXTENT_WINDOW;
}

HANDLER(on_end)
{
    loader->has_end = true;
    loader->profile->partial = *values[0].text ? values[0].text : NULL;
    extend_duration(loader->profile, nettrace_time_ns(loader->header, event->timestamp));
}

static event_handler *const handlers[RECORDING_EVENT_COUNT] = {
    [RECORDING_CPU] = on_sample,
    [RECORDING_WALL] = on_sample,
    [RECORDING_ALLOC] = on_sample,
    [RECORDING_LIVE] = on_sample,
    [RECORDING_LOCK] = on_sample,
    [RECORDING_EXCEPTION] = on_sample,
    [RECORDING_EXISTING_PROCESS] = on_process,
    [RECORDING_NEW_PROCESS] = on_process,
    [RECORDING_MAPPING] = on_mapping,
    [RECORDING_SYMBOL] = on_symbol,
    [RECORDING_RUNTIME] = on_runtime,
    [RECORDING_SERIES] = on_series,
    [RECORDING_FUNCTION] = on_function,
    [RECORDING_THREAD_NAME] = on_thread_name,
    [RECORDING_STATUS] = on_status,
    [RECORDING_WARNING] = on_warning,
    [RECORDING_EXTENT] = on_extent,
    [RECORDING_END] = on_end,
    [RECORDING_SERIES_STATUS] = on_series_status,
};

static bool read_header(void *context, const struct nettrace_header *header, struct error *error)
{
    struct profile_loader *loader = context;
    const char *format = nettrace_property(header, RECORDING_FORMAT_KEY);
    if (format && strcmp(format, RECORDING_FORMAT_VERSION) != 0) {
        const char *writer = nettrace_property(header, RECORDING_WRITER_KEY);
        CLEANUP(buffer_free) struct buffer names = {0};
        utf8_append_printable(&names, format);
        buffer_append_text(&names, ", from dnprof ");
        utf8_append_printable(&names, writer ? writer : "?");
        return error_set(error,
                         "this recording is in format %.80s, and this dnprof reads only format "
                         "%s; use a newer dnprof",
                         buffer_text(&names), RECORDING_FORMAT_VERSION);
    }
    loader->header = header;
    loader->is_recording = format != NULL;
    loader->profile->pid = header->pid;
    loader->profile->start_unix_ns = format ? header->start_ticks : header->start_unix_ns;
    loader->runtime = format ? NULL : runtime_loader_create(loader);
    return true;
}

// The tag is the event's place in the table + 1, or follows on from those with the runtime loader's
// number. Universal.Events has stable names, but no ids.
static void read_metadata(void *context, struct nettrace_metadata *metadata)
{
    struct profile_loader *loader = context;
    for (size_t i = 0; i < RECORDING_EVENT_COUNT; i++) {
        const struct nettrace_metadata *known = &recording_events[i];
        bool same = i == RECORDING_CPU ? strcmp(metadata->name, known->name) == 0
                                       : metadata->id == known->id;
        if (same && strcmp(metadata->provider, known->provider) == 0) {
            metadata->tag = i + 1;
        }
    }
    if (!metadata->tag && loader->runtime) {
        metadata->tag = FIRST_RUNTIME_TAG + runtime_loader_describe(loader->runtime, metadata);
    }
}

static void read_sequence_point(void *context, uint64_t timestamp UNUSED)
{
    struct profile_loader *loader = context;
    if (loader->runtime) {
        runtime_loader_settle(loader->runtime);
    }
}

static void read_thread(void *context, struct nettrace_thread *thread)
{
    name_thread(context, thread->tid, thread->name);
}

static const char *read_text(struct profile_loader *loader, struct cursor *payload)
{
    struct cursor text = cursor_slice(payload, cursor_u16(payload));
    buffer_truncate(&loader->text, 0);
    buffer_append(&loader->text, text.data, text.size);
    return profile_string(loader->profile, buffer_text(&loader->text));
}

static bool read_event(void *context, const struct nettrace_event *event, struct error *error)
{
    struct profile_loader *loader = context;
    if (event->metadata->tag >= FIRST_RUNTIME_TAG) {
        runtime_loader_take(loader->runtime, (uint32_t)(event->metadata->tag - FIRST_RUNTIME_TAG),
                            event);
        return true;
    }
    if (!event->metadata->tag) {
        return true;
    }
    const struct nettrace_metadata *known = &recording_events[event->metadata->tag - 1];
    struct cursor payload = cursor_make(event->payload, event->payload_size);
    struct recording_value values[RECORDING_FIELD_LIMIT];
    for (size_t i = 0; i < known->field_count; i++) {
        if (known->fields[i].type == NETTRACE_VARUINT) {
            values[i].number = cursor_varint(&payload);
        } else {
            values[i].text = read_text(context, &payload);
        }
    }
    if (payload.failed) {
        return error_set(error, "the trace is damaged: a %s/%s event lacks some of its fields",
                         known->provider, known->name);
    }
    handlers[event->metadata->tag - 1](context, event, values);
    return true;
}

struct profile_loader *profile_loader_create(void)
{
    static const struct nettrace_handlers reader_handlers = {
        .header = read_header,
        .metadata = read_metadata,
        .thread = read_thread,
        .event = read_event,
        .sequence_point = read_sequence_point,
    };
    struct profile_loader *loader = memory_allocate(1, sizeof *loader);
    loader->reader = nettrace_reader_create(&reader_handlers, loader);
    loader->profile = profile_create();
    return loader;
}

void profile_loader_configure(struct profile_loader *loader, struct profile_loader_options options)
{
    loader->options = options;
    loader->profile->has_timeline = options.timeline;
}

void profile_loader_destroy(struct profile_loader *loader)
{
    if (!loader) {
        return;
    }
    runtime_loader_destroy(loader->runtime);
    buffer_free(&loader->text);
    map_free(&loader->sampled_pids);
    map_free(&loader->process_names);
    map_free(&loader->thread_names);
    address_stacks_free(&loader->stacks);
    profile_destroy(loader->profile);
    nettrace_reader_destroy(loader->reader);
    free(loader);
}

bool profile_loader_feed(struct profile_loader *loader, const void *bytes, size_t size,
                         struct error *error)
{
    return nettrace_reader_feed(loader->reader, bytes, size, error);
}

static void name_process_and_threads(struct profile_loader *loader)
{
    struct profile *profile = loader->profile;
    if (loader->sampled_pids.count == 1) {
        profile->pid = map_next(&loader->sampled_pids, NULL)->key;
    }
    const char *name = map_get_pointer(&loader->process_names, profile->pid);
    profile->process_name = name ? name : profile->process_name;
    array_for_each (thread, &profile->threads) {
        profile_add_thread(profile, thread->tid,
                           map_get_pointer(&loader->thread_names, thread->tid));
    }
}

static void add_warnings(struct profile_loader *loader)
{
    struct profile *profile = loader->profile;
    profile->lost_events = nettrace_reader_totals(loader->reader)->lost;
    if (profile->lost_events > 0) {
        profile_add_warning(
            profile, "the trace lacks %" PRIu64 " events, so its totals may be too low%s",
            profile->lost_events,
            loader->is_recording ? "" : "; record with a larger buffer or fewer events");
    }
    if (loader->sampled_pids.count > 1) {
        profile_add_warning(profile, "the samples of %zu processes are shown together",
                            loader->sampled_pids.count);
    }
    if (!loader->is_recording && loader->series_plus_one[PROFILE_KIND_CPU]) {
        profile_add_warning(
            profile, "the trace does not state its sampling period; %" PRIu64 " ms is assumed",
            ASSUMED_PERIOD_NS / MILLISECOND);
    }
}

static void explain_emptiness(const struct profile_loader *loader, struct error *error)
{
    CLEANUP(buffer_free) struct buffer providers = {0};
    runtime_loader_list_providers(loader->runtime, &providers);
    const char *has = providers.size ? "it has only events of " : "it has no events";
    if (loader->profile->partial) {
        error_set(error, "%s, before anything to report; %s%s", loader->profile->partial, has,
                  buffer_text(&providers));
        return;
    }
    error_set(
        error,
        "this trace has nothing to report: %s%s; turn on Microsoft-DotNETCore-SampleProfiler "
        "for thread time, or Microsoft-Windows-DotNETRuntime:0xC011:5 for allocations, locks, "
        "exceptions, GC and JIT",
        has, buffer_text(&providers));
}

// `stopped`, if not NULL, says why the bytes ran out early, which the reader cannot know.
static struct profile *finish(struct profile_loader *loader, const struct error *stopped,
                              struct error *error)
{
    struct error cause = {0};
    bool whole = nettrace_reader_finish(loader->reader, &cause) && !stopped;
    cause = stopped ? *stopped : cause;
    bool is_cut = nettrace_reader_totals(loader->reader)->is_cut;
    if (!loader->header) {
        *error = cause;
        error->number = is_cut ? ENODATA : error->number;
        return NULL;
    }
    struct profile *profile = loader->profile;
    if (!whole) {
        profile->partial = profile_string(profile, cause.message);
        profile->is_cut = is_cut;
    } else if (loader->is_recording && !loader->has_end) {
        profile->partial = "the recording lacks its end marker";
    }
    name_process_and_threads(loader);
    add_warnings(loader);
    if (loader->is_recording) {
        if (profile->series.count == 0) {
            series_of(loader, PROFILE_KIND_CPU);
        }
        address_stacks_resolve(&loader->stacks, profile);
    } else {
        runtime_loader_finish(loader->runtime);
    }
    if (profile->series.count == 0 && !profile_has_activity(profile)) {
        explain_emptiness(loader, error);
        error->number = is_cut ? ENODATA : 0;
        return NULL;
    }
    loader->profile = NULL;
    return profile;
}

struct profile *profile_loader_finish(struct profile_loader *loader, struct error *error)
{
    return finish(loader, NULL, error);
}

static bool consume(void *loader, const void *bytes, size_t size, struct error *error)
{
    return profile_loader_feed(loader, bytes, size, error);
}

struct profile *profile_load(const char *path, struct error *error)
{
    return profile_load_with(path, (struct profile_loader_options){0}, error);
}

struct profile *profile_load_with(const char *path, struct profile_loader_options options,
                                  struct error *error)
{
    struct profile_loader *loader = profile_loader_create();
    profile_loader_configure(loader, options);
    struct error stopped;
    bool read_all = nettrace_source_read(path, consume, loader, &stopped);
    struct profile *profile = finish(loader, read_all ? NULL : &stopped, error);
    profile_loader_destroy(loader);
    if (!profile) {
        error_prefix(error, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
    }
    return profile;
}
