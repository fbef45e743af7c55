// Sums spans into slices of time, and pairs the starts and ends of compilations.
#include "model/profile/timeline.h"

#include <string.h>

#include "base/clock.h"

#define FIRST_SLICE_NS (5 * MILLISECOND)

static void keep_longer(struct activity_episode *longest, struct activity_episode episode)
{
    *longest = episode.duration_ns > longest->duration_ns ? episode : *longest;
}

static void double_slices(struct profile_timeline *timeline)
{
    timeline->slice_ns *= 2;
    for (size_t index = 1; index < PROFILE_TIMELINE_SLICES; index++) {
        struct profile_timeline_slice *from = &timeline->slices[index];
        struct profile_timeline_slice *to = &timeline->slices[index / 2];
        for (size_t track = 0; track < PROFILE_TRACK_COUNT; track++) {
            to->busy_ns[track] += from->busy_ns[track];
        }
        keep_longer(&to->longest_pause, from->longest_pause);
        *from = (struct profile_timeline_slice){0};
    }
}

bool timeline_clip(const struct profile *profile, struct activity_episode *episode)
{
    struct profile_range range = profile->range;
    uint64_t start_ns = episode->start_ns;
    uint64_t end_ns = start_ns + MINIMUM(episode->duration_ns, UINT64_MAX - start_ns);
    episode->start_ns = profile_range_clamp(range, start_ns);
    episode->duration_ns = profile_range_clamp(range, end_ns) - episode->start_ns;
    return episode->duration_ns > 0 || profile_range_has(range, start_ns);
}

void timeline_add_span(struct profile *profile, struct profile_span span, uint64_t busy_ns)
{
    uint64_t whole_ns = span.episode.duration_ns;
    double density = whole_ns ? MINIMUM((double)busy_ns / (double)whole_ns, 1) : 0;
    if (!timeline_clip(profile, &span.episode)) {
        return;
    }
    if (profile->has_timeline) {
        array_push(&profile->spans, span);
    }
    struct profile_timeline *timeline = &profile->timeline;
    uint64_t start_ns = MINIMUM(span.episode.start_ns, UINT64_MAX / 4);
    uint64_t end_ns = start_ns + MINIMUM(span.episode.duration_ns, UINT64_MAX / 4);
    timeline->slice_ns = MAXIMUM(timeline->slice_ns, FIRST_SLICE_NS);
    while (end_ns / timeline->slice_ns >= PROFILE_TIMELINE_SLICES) {
        double_slices(timeline);
    }
    uint64_t width = timeline->slice_ns;
    for (uint64_t index = start_ns / width; index * width < end_ns; index++) {
        struct profile_timeline_slice *slice = &timeline->slices[index];
        uint64_t overlap = MINIMUM(end_ns, (index + 1) * width) - MAXIMUM(start_ns, index * width);
        slice->busy_ns[span.track] += (uint64_t)(density * (double)overlap);
        if (span.track == PROFILE_TRACK_PAUSE) {
            keep_longer(&slice->longest_pause, span.episode);
        }
    }
}

void timeline_add_heap_sizes(struct profile *profile, const uint64_t *figures, bool is_latest)
{
    struct gc_activity *gc = &profile->gc;
    uint64_t sum = 0;
    for (size_t area = 0; area < GC_AREA_COUNT; area++) {
        sum += figures[area];
        gc->area_bytes[area] = is_latest ? figures[area] : gc->area_bytes[area];
    }
    gc->heap_bytes = is_latest ? sum : gc->heap_bytes;
    gc->has_sizes = true;
    gc->peak_heap_bytes = MAXIMUM(gc->peak_heap_bytes, sum);
    gc->promoted_bytes += figures[GC_AREA_COUNT] + figures[GC_AREA_COUNT + 1];
}

// A compilation that fails has no end, so the oldest makes way.
void compilations_begin(struct compilations *begun, uint64_t method, uint64_t time_ns)
{
    if (begun->count == TIMELINE_NESTING_LIMIT) {
        memmove(begun->items, begun->items + 1, --begun->count * sizeof *begun->items);
    }
    begun->items[begun->count].method = method;
    begun->items[begun->count].start_ns = time_ns;
    begun->items[begun->count++].inner_ns = 0;
}

struct compilation compilations_end(struct compilations *begun, uint64_t method, uint64_t time_ns)
{
    struct compilation compilation = {.start_ns = time_ns};
    uint32_t depth = begun->count;
    while (depth > 0 && begun->items[depth - 1].method != method) {
        depth--;
    }
    if (depth > 0) {
        begun->count = --depth;
        compilation.start_ns = MINIMUM(time_ns, begun->items[depth].start_ns);
        uint64_t duration_ns = MAXIMUM(time_ns - compilation.start_ns, 1);
        compilation.duration_ns = duration_ns;
        compilation.own_ns = duration_ns - MINIMUM(duration_ns, begun->items[depth].inner_ns);
        if (depth > 0) {
            begun->items[depth - 1].inner_ns += duration_ns;
        }
    }
    return compilation;
}

void timeline_add_compilation(struct profile *profile, const struct compilation *compilation,
                              uint32_t thread, const char *name)
{
    if (!profile_range_has(profile->range, compilation->start_ns)) {
        return;
    }
    struct jit_activity *jit = &profile->jit;
    struct jit_totals *sums[] = {&jit->all, &jit->by_tier[compilation->tier]};
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        sums[i]->methods++;
        sums[i]->time_ns += compilation->own_ns;
        sums[i]->code_bytes += compilation->code_bytes;
    }
    if (compilation->duration_ns == 0) {
        return;
    }
    jit->timed_methods++;
    jit->dynamic_ns += name && strcmp(name, JIT_DYNAMIC_METHOD) == 0 ? compilation->own_ns : 0;
    struct activity_episode episode = {name, jit_tier_names[compilation->tier],
                                       compilation->start_ns, compilation->duration_ns};
    timeline_add_span(profile, (struct profile_span){PROFILE_TRACK_JIT, thread, episode},
                      compilation->own_ns);
    episode.start_ns -= profile->range.from_ns;
    episode.duration_ns = compilation->own_ns;
    activity_ranking_add(&jit->slowest, episode);
}
