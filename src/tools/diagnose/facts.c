// Keeps account of which facts there are, and looks them up.
#include "tools/diagnose/facts.h"

#include "base/clock.h"
#include "model/profile/filter.h"
#include "output/export/wording.h"
#include "tools/diagnose/places.h"

// A rise is steady if each step of it is at least this part of an even one.
#define LEAST_STEP 0.3
#define MOST_UNSAMPLED_CORES 0.4 // hot code could hide in more

void facts_begin(struct facts *facts, const char *reason)
{
    facts->name = facts->runtime = "";
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        facts_miss(facts, source, reason);
    }
}

void facts_miss(struct facts *facts, enum source source, const char *reason)
{
    facts->missing[source] = intern_string(&facts->texts, reason);
}

static void expect(struct facts *facts, enum source source, bool is_there, const char *reason)
{
    facts->missing[source] = is_there ? NULL : reason;
}

static double count_unsampled_cores(const struct facts *facts)
{
    static const char *const unsampled[] = {"[not sampled", NULL};
    double seconds =
        places_total(facts, &(struct place_query){PROFILE_KIND_CPU, .within = unsampled});
    return seconds * SECOND / (double)MAXIMUM(facts->profile->duration_ns, 1);
}

void facts_add_profile(struct facts *facts, struct profile *profile)
{
    profile_filter_apply(&(struct profile_filter){0}, profile);
    facts->profile = profile;
    facts->partial = facts->partial ? facts->partial : profile->partial;
    facts_add_warnings(facts, &profile->warnings);
    const struct profile_series *cpu = facts_series(facts, PROFILE_KIND_CPU);
    const char *absent = "not in the recording";
    expect(facts, SOURCE_RECORDING, true, NULL);
    const struct gc_activity *gc = &profile->gc;
    expect(facts, SOURCE_GC_REASONS,
           MINIMUM(gc->by_reason[GC_REASON_OTHER], gc->by_generation[2]) <
               FACTS_MANY_FULL_COLLECTIONS,
           "the reasons for its full collections need `-e alloc`");
    // The agent's recordings have the kernel's figures, and traces have none.
    expect(facts, SOURCE_THROTTLING, facts->is_live || profile->kernel_cpu_ns > 0, absent);
    expect(facts, SOURCE_CPU, cpu && wording_is_cpu_time(cpu), absent);
    if (cpu && count_unsampled_cores(facts) > MOST_UNSAMPLED_CORES) {
        facts->scant[SOURCE_CPU] = "much of the CPU time has no stacks";
    }
    expect(facts, SOURCE_WALL, facts_series(facts, PROFILE_KIND_WALL), absent);
    expect(facts, SOURCE_WAITS,
           facts_series(facts, PROFILE_KIND_WALL) || facts_series(facts, PROFILE_KIND_LOCK),
           absent);
    expect(facts, SOURCE_EXCEPTIONS, facts_series(facts, PROFILE_KIND_EXCEPTION), absent);
    const struct profile_series *awaits = facts_series(facts, PROFILE_KIND_AWAIT);
    if (awaits && facts->is_live) {
        facts->requests = request_figures_make(&facts->tally, profile);
        bool is_unseen = awaits->samples.count == 0 && awaits->lost > 0;
        expect(facts, SOURCE_REQUESTS, facts->requests.routes.count > 0 && !is_unseen,
               is_unseen ? "dnprof fell behind, and saw none of their waits"
                         : "Kestrel served none");
        uint64_t seen_ns = 0;
        array_for_each (sample, &awaits->samples) {
            seen_ns += sample->weight;
        }
        facts->scant[SOURCE_REQUESTS] =
            awaits->lost > seen_ns ? "dnprof fell behind, and missed most of their waits" : NULL;
    } else {
        const char *trigger = profile->trigger.condition;
        expect(facts, SOURCE_REQUESTS, awaits && trigger && strstr(trigger, "latency"),
               awaits ? "a recording has no latencies" : absent);
    }
}

void facts_add_heap(struct facts *facts)
{
    const struct heap_graph *graph = &facts->heaps[facts->heap_count++].graph;
    facts->partial = facts->partial ? facts->partial : graph->partial;
    facts_add_warnings(facts, &graph->warnings);
    facts->missing[SOURCE_SNAPSHOT] = NULL;
    if (facts->heap_count < COUNT_OF(facts->heaps)) {
        return;
    }
    const struct heap_graph *first = &facts->heaps[0].graph;
    bool is_pair = first->pid == graph->pid && first->unix_time_ns &&
                   first->unix_time_ns < graph->unix_time_ns && !first->partial && !graph->partial;
    expect(facts, SOURCE_GROWTH, is_pair,
           "it takes two whole snapshots of one process, the earlier first");
    if (is_pair) {
        facts->growth = heap_growth_find(&facts->heaps[0], &facts->heaps[1]);
    }
}

void facts_add_warnings(struct facts *facts, const struct warnings *warnings)
{
    array_for_each (warning, warnings) {
        warnings_add(&facts->warnings, "%s", *warning);
    }
}

void facts_free(struct facts *facts)
{
    request_figures_free(&facts->requests);
    request_tally_free(&facts->tally);
    profile_destroy(facts->profile);
    heap_growth_free(&facts->growth);
    for (size_t i = 0; i < COUNT_OF(facts->heaps); i++) {
        heap_analysis_free(&facts->heaps[i]);
        dump_free(&facts->dumps[i]);
    }
    array_free(&facts->readings);
    array_free(&facts->debug_assemblies);
    warnings_free(&facts->warnings);
    intern_free(&facts->texts);
}

const struct profile_series *facts_series(const struct facts *facts, enum profile_kind kind)
{
    for (size_t i = 0; facts->profile && i < facts->profile->series.count; i++) {
        if (strcmp(facts->profile->series.items[i].kind, profile_kinds[kind].name) == 0) {
            return &facts->profile->series.items[i];
        }
    }
    return NULL;
}

const struct route_figures *facts_route(const struct facts *facts, const char *route)
{
    array_for_each (figures, &facts->requests.routes) {
        if (route && figures->route && strcmp(figures->route, route) == 0) {
            return figures;
        }
    }
    return NULL;
}

const struct dump *facts_last_dump(const struct facts *facts)
{
    return facts->dump_count ? &facts->dumps[facts->dump_count - 1] : NULL;
}

const struct heap_analysis *facts_last_heap(const struct facts *facts)
{
    return facts->heap_count ? &facts->heaps[facts->heap_count - 1] : NULL;
}

double facts_seconds(const struct facts *facts)
{
    return (double)MAXIMUM(facts->profile->duration_ns, MILLISECOND) / (double)SECOND;
}

static double slope(const struct reading *from, const struct reading *to,
                    uint64_t (*figure)(const struct reading *))
{
    return ((double)figure(to) - (double)figure(from)) * (double)SECOND /
           (double)MAXIMUM(to->time_ns - from->time_ns, 1);
}

double facts_steady_rise(const struct facts *facts, uint64_t (*figure)(const struct reading *))
{
    if (facts->missing[SOURCE_READINGS]) {
        return 0;
    }
    const struct reading *first = facts->readings.items;
    const struct reading *last = first + facts->readings.count - 1;
    double rise = slope(first, last, figure);
    for (const struct reading *reading = first; reading < last; reading++) {
        if (slope(reading, reading + 1, figure) < LEAST_STEP * rise) {
            return 0;
        }
    }
    return MAXIMUM(rise, 0);
}
