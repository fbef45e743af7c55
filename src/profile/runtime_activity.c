// The runtime's events on collections and compilations.
#include <string.h>

#include "profile/method_function.h"
#include "profile/runtime_state.h"

enum {
    SUSPEND_FOR_GC = 1,
    SUSPEND_FOR_GC_PREPARATION = 6, // a background collection's second pause
    GC_TYPE_BACKGROUND = 1,
    METHOD_IS_JITTED = 0x8,
    METHOD_IS_HELPER = 0x10,
    METHOD_TIER_SHIFT = 7,
};

static void add_step(struct runtime_loader *runtime, struct runtime_event at, struct gc_step step)
{
    step.time_ns = runtime_time_ns(runtime, at);
    step.tid = at.event->thread->tid;
    gc_tracker_add(&runtime->gc, step);
}

static void on_gc_start(struct runtime_loader *runtime, struct runtime_event at)
{
    add_step(runtime, at,
             (struct gc_step){
                 .kind = GC_STEP_START,
                 .number = (uint32_t)runtime_number(at, 0),
                 .generation = MINIMUM(runtime_number(at, 1), GC_GENERATION_COUNT - 1),
                 .reason = MINIMUM(runtime_number(at, 2), GC_REASON_COUNT - 1),
                 .is_background = runtime_number(at, 3) == GC_TYPE_BACKGROUND,
             });
}

static void on_gc_end(struct runtime_loader *runtime, struct runtime_event at)
{
    add_step(runtime, at,
             (struct gc_step){.kind = GC_STEP_END, .number = (uint32_t)runtime_number(at, 0)});
}

// The sampler suspends the runtime too, a thousand times a second.
static void on_suspend(struct runtime_loader *runtime, struct runtime_event at)
{
    uint64_t reason = runtime_number(at, 0);
    bool is_for_gc = reason == SUSPEND_FOR_GC || reason == SUSPEND_FOR_GC_PREPARATION;
    runtime_thread_of(runtime, at)->suspends_without_gc = !is_for_gc;
    if (is_for_gc) {
        add_step(runtime, at, (struct gc_step){.kind = GC_STEP_SUSPEND});
    }
}

static void on_restart(struct runtime_loader *runtime, struct runtime_event at)
{
    struct runtime_thread *thread = runtime_thread_of(runtime, at);
    if (!thread->suspends_without_gc) {
        add_step(runtime, at, (struct gc_step){.kind = GC_STEP_RESTART});
    }
    thread->suspends_without_gc = false;
}

// The fields are the size of each area, then the bytes that each generation promoted.
static void on_heap_sizes(struct runtime_loader *runtime, struct runtime_event at)
{
    struct gc_activity *gc = &runtime->profile->gc;
    bool is_latest = at.event->timestamp >= runtime->sizes_timestamp;
    uint64_t sum = 0;
    for (size_t area = 0; area < GC_AREA_COUNT; area++) {
        uint64_t bytes = runtime_number(at, area);
        sum += bytes;
        gc->area_bytes[area] = is_latest ? bytes : gc->area_bytes[area];
    }
    if (is_latest) {
        runtime->sizes_timestamp = at.event->timestamp;
        gc->heap_bytes = sum;
    }
    gc->has_sizes = true;
    gc->peak_heap_bytes = MAXIMUM(gc->peak_heap_bytes, sum);
    gc->promoted_bytes += runtime_number(at, GC_AREA_COUNT) + runtime_number(at, GC_AREA_COUNT + 1);
}

// A compilation that fails has no end, so the oldest makes way.
static void on_jit_start(struct runtime_loader *runtime, struct runtime_event at)
{
    struct runtime_thread *thread = runtime_thread_of(runtime, at);
    if (thread->compilation_count == RUNTIME_NESTING_LIMIT) {
        memmove(thread->compilations, thread->compilations + 1,
                --thread->compilation_count * sizeof *thread->compilations);
    }
    thread->compilations[thread->compilation_count++] = (struct runtime_compilation){
        .method = runtime_number(at, 0),
        .start_ns = runtime_time_ns(runtime, at),
    };
}

static const char *method_name(struct runtime_loader *runtime, struct runtime_event at)
{
    CLEANUP(buffer_free) struct buffer type = {0};
    nettrace_read_text(at.event, at.places[3], &type);
    buffer_truncate(&runtime->name, 0);
    method_function_append_name(&runtime->name, buffer_text(&type), runtime_text(runtime, at, 4));
    return profile_string(runtime->profile, buffer_text(&runtime->name));
}

// Ends the thread's compilation of the event's method, and returns the time of its own that it
// took.
static uint64_t end_compilation(struct runtime_loader *runtime, struct runtime_event at,
                                size_t tier)
{
    struct profile *profile = runtime->profile;
    struct runtime_thread *thread = runtime_thread_of(runtime, at);
    uint32_t depth = thread->compilation_count;
    while (depth > 0 && thread->compilations[depth - 1].method != runtime_number(at, 0)) {
        depth--;
    }
    if (depth == 0) {
        return 0;
    }
    thread->compilation_count = --depth;
    const struct runtime_compilation *compilation = &thread->compilations[depth];
    uint64_t end_ns = MAXIMUM(runtime_time_ns(runtime, at), compilation->start_ns);
    struct activity_episode episode = {NULL, jit_tier_names[tier], compilation->start_ns,
                                       end_ns - compilation->start_ns};
    if (depth > 0) {
        thread->compilations[depth - 1].inner_ns += episode.duration_ns;
    }
    if (profile->has_timeline) {
        episode.name = method_name(runtime, at);
        array_push(&profile->spans,
                   (struct profile_span){PROFILE_TRACK_JIT,
                                         loader_thread(runtime->loader, at.event), episode});
    }
    episode.duration_ns -= MINIMUM(episode.duration_ns, compilation->inner_ns);
    if (activity_ranking_admits(&profile->jit.slowest, episode.duration_ns)) {
        episode.name = method_name(runtime, at);
        activity_ranking_add(&profile->jit.slowest, episode);
    }
    profile->jit.timed_methods++;
    return episode.duration_ns;
}

static void on_method_load(struct runtime_loader *runtime, struct runtime_event at)
{
    uint64_t flags = runtime_number(at, 1);
    if ((flags & (METHOD_IS_JITTED | METHOD_IS_HELPER)) != METHOD_IS_JITTED) {
        return;
    }
    size_t tier = (flags >> METHOD_TIER_SHIFT) % JIT_TIER_COUNT;
    uint64_t time_ns = end_compilation(runtime, at, tier);
    struct jit_activity *jit = &runtime->profile->jit;
    struct jit_totals *sums[] = {&jit->all, &jit->by_tier[tier]};
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        sums[i]->methods++;
        sums[i]->time_ns += time_ns;
        sums[i]->code_bytes += runtime_number(at, 2);
    }
}

const struct runtime_row runtime_activity_rows[] = {
    {RUNTIME_PROVIDER, 1, on_gc_start, {"Count", "Depth", "Reason", "Type"}},
    {RUNTIME_PROVIDER, 2, on_gc_end, {"Count"}},
    {RUNTIME_PROVIDER, 3, on_restart, {0}},
    {RUNTIME_PROVIDER,
     4,
     on_heap_sizes,
     {"GenerationSize0", "GenerationSize1", "GenerationSize2", "GenerationSize3", "GenerationSize4",
      "TotalPromotedSize0", "TotalPromotedSize1"}},
    {RUNTIME_PROVIDER, 9, on_suspend, {"Reason"}},
    {RUNTIME_PROVIDER, 141, on_method_load, {"MethodID", "MethodFlags", "MethodSize"}},
    {RUNTIME_PROVIDER,
     143,
     on_method_load,
     {"MethodID", "MethodFlags", "MethodSize", "MethodNamespace", "MethodName"}},
    {RUNTIME_PROVIDER, 145, on_jit_start, {"MethodID"}},
    {0},
};
