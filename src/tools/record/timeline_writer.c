// Reads the payloads by position, as ClrEtwAll.man gives them for .NET 8 and later.
#include "tools/record/timeline_writer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "stacks/method_identity.h"

// Naming a method costs about a twentieth of this.
#define NAMED_COMPILATION MILLISECOND

struct timeline_thread {
    bool suspends_without_gc;
    struct compilations compilations;
};

static struct timeline_thread *thread_of(struct timeline_writer *writer, uint64_t tid)
{
    uint64_t *thread = map_insert(&writer->threads, tid);
    if (!*thread) {
        *thread = (uintptr_t)memory_allocate(1, sizeof(struct timeline_thread));
    }
    return (struct timeline_thread *)*thread;
}

// Only what is under way is kept, as threads come and go.
static void forget_if_idle(struct timeline_writer *writer, uint64_t tid,
                           struct timeline_thread *thread)
{
    if (!thread->suspends_without_gc && thread->compilations.count == 0) {
        map_remove(&writer->threads, tid);
        free(thread);
    }
}

static void end_compilation(struct timeline_writer *writer, struct collection *collection,
                            const struct agent_event *event, struct compilations *begun)
{
    struct wire_compilation ended;
    wire_read_struct(event->payload, &ended, sizeof ended);
    struct compilation compilation = compilations_end(
        begun, ended.method.id, collection_time(collection, event->header.time_ns));
    struct method_identity method = {0};
    if (ended.is_dynamic) {
        buffer_append_text(&method.name, JIT_DYNAMIC_METHOD);
    } else if (compilation.own_ns >= NAMED_COMPILATION ||
               activity_ranking_admits(&writer->slowest, compilation.own_ns)) {
        struct code_map *code = &collection->unwinder.code;
        code_map_note_epoch(code, event->header.epoch);
        method = method_identity_ask(code, ended.method);
        buffer_append_text(&method.name, method.name.size ? "" : FRAME_UNKNOWN_NAME);
    }
    activity_ranking_add(&writer->slowest,
                         (struct activity_episode){.duration_ns = compilation.own_ns});
    recorder_compilation(collection->recorder, event->header.tid, &compilation, method.name.data);
    buffer_free(&method.name);
}

static void write_heap_sizes(struct recorder *recorder, struct cursor payload)
{
    enum {
        FINALIZATION_AND_COUNTS = 30
    };
    uint64_t figures[TIMELINE_HEAP_FIGURES];
    for (size_t area = 0; area < GC_AREA_COUNT; area++) {
        cursor_bytes(&payload, area == GC_AREA_COUNT - 1 ? FINALIZATION_AND_COUNTS : 0);
        figures[area] = cursor_u64(&payload);
        uint64_t promoted = cursor_u64(&payload);
        if (GC_AREA_COUNT + area < TIMELINE_HEAP_FIGURES) {
            figures[GC_AREA_COUNT + area] = promoted;
        }
    }
    recorder_heap_sizes(recorder, figures);
}

static bool read_step(struct timeline_thread *thread, const struct agent_event *event,
                      struct gc_step *step)
{
    struct cursor payload = event->payload;
    uint32_t first = cursor_u32(&payload);
    uint32_t depth = cursor_u32(&payload);
    uint32_t reason = cursor_u32(&payload);
    bool suspended_without_gc = thread->suspends_without_gc;
    switch (event->header.id) {
    case WIRE_EVENT_RELAYED + WIRE_RELAYED_GC_START:
        *step = gc_step_start(first, depth, reason, cursor_u32(&payload));
        return true;
    case WIRE_EVENT_RELAYED + WIRE_RELAYED_GC_END:
        *step = (struct gc_step){.kind = GC_STEP_END, .number = first};
        return true;
    case WIRE_EVENT_SUSPEND:
    case WIRE_EVENT_RELAYED + WIRE_RELAYED_SUSPEND:
        *step = (struct gc_step){.kind = GC_STEP_SUSPEND};
        thread->suspends_without_gc = !gc_step_suspends_for_gc(first);
        return !thread->suspends_without_gc;
    case WIRE_EVENT_RESTART:
    case WIRE_EVENT_RELAYED + WIRE_RELAYED_RESTART:
        *step = (struct gc_step){.kind = GC_STEP_RESTART};
        thread->suspends_without_gc = false;
        return !suspended_without_gc;
    default:
        return false;
    }
}

// The callbacks neither number collections nor say which are in the background: those are the ones
// that have not ended when the threads run again.
static void follow_callbacks(struct timeline_writer *writer, struct recorder *recorder,
                             const struct agent_event *event, uint64_t time_ns)
{
    uint32_t id = event->header.id;
    struct gc_step end = {.time_ns = time_ns, .tid = event->header.tid, .kind = GC_STEP_END};
    if (id == WIRE_EVENT_COLLECTION_START && writer->begun_count < COUNT_OF(writer->begun)) {
        struct wire_collection started;
        wire_read_struct(event->payload, &started, sizeof started);
        struct gc_step *start = &writer->begun[writer->begun_count++];
        *start = gc_step_start(++writer->collections, started.generation,
                               started.is_induced ? GC_REASON_INDUCED : GC_REASON_OTHER, 0);
        start->time_ns = time_ns;
        start->tid = end.tid;
    } else if (id == WIRE_EVENT_COLLECTION_END && writer->begun_count > 0) {
        const struct gc_step *start = &writer->begun[--writer->begun_count];
        end.number = start->number;
        recorder_gc_step(recorder, start);
        recorder_gc_step(recorder, &end);
    } else if (id == WIRE_EVENT_COLLECTION_END && writer->background) {
        end.number = writer->background;
        writer->background = 0;
        recorder_gc_step(recorder, &end);
    } else if (id == WIRE_EVENT_RESTART && writer->begun_count > 0 &&
               writer->begun[0].generation == GC_GENERATION_COUNT - 1) {
        writer->begun_count = 0;
        writer->begun[0].is_background = true;
        writer->background = writer->begun[0].number;
        recorder_gc_step(recorder, &writer->begun[0]);
    }
}

bool timeline_writer_take(struct timeline_writer *writer, struct collection *collection,
                          const struct agent_event *event, struct gc_step *step)
{
    const struct wire_event *header = &event->header;
    struct timeline_thread *thread = thread_of(writer, header->tid);
    uint64_t time_ns = collection_time(collection, header->time_ns);
    struct cursor payload = event->payload;
    follow_callbacks(writer, collection->recorder, event, time_ns);
    bool is_step = read_step(thread, event, step);
    if (is_step) {
        step->time_ns = time_ns;
        step->tid = header->tid;
        recorder_gc_step(collection->recorder, step);
    } else if (header->id == WIRE_EVENT_COMPILATION_START) {
        compilations_begin(&thread->compilations, cursor_u64(&payload), time_ns);
    } else if (header->id == WIRE_EVENT_RELAYED + WIRE_RELAYED_HEAP_SIZES) {
        write_heap_sizes(collection->recorder, payload);
    } else if (header->id == WIRE_EVENT_COMPILATION_END) {
        end_compilation(writer, collection, event, &thread->compilations);
    }
    forget_if_idle(writer, header->tid, thread);
    return is_step;
}

void timeline_writer_free(struct timeline_writer *writer)
{
    map_for_each (entry, &writer->threads) {
        free((void *)entry->value);
    }
    map_free(&writer->threads);
}
