// What the collector and the JIT compiler did during a profile. Its size is fixed, however long
// that was. Times count from the profile's start, and the texts are the profile's.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    GC_GENERATION_COUNT = 3,
    GC_AREA_COUNT = 5,    // the generations, then the large and the pinned object heap
    GC_REASON_COUNT = 19, // by the runtime's numbers; the last stands for any newer one
    GC_REASON_INDUCED = 1,
    GC_REASON_OTHER =
        GC_REASON_COUNT - 1, // also any but GC_REASON_INDUCED, where only that is told
    JIT_TIER_COUNT = 8,      // by the runtime's numbers
    ACTIVITY_RANK_COUNT = 10,
};

// A pause or a compilation.
struct activity_episode {
    const char *name;   // "gen 2", or the method
    const char *detail; // the reason, or the tier
    uint64_t start_ns;
    uint64_t duration_ns;
};

// The longest episodes, longest first.
struct activity_ranking {
    struct activity_episode items[ACTIVITY_RANK_COUNT];
    uint32_t count;
};

struct gc_activity {
    uint64_t collections;
    uint64_t by_generation[GC_GENERATION_COUNT]; // by the oldest that each one collected
    uint64_t by_reason[GC_REASON_COUNT];
    uint64_t background;
    uint64_t pauses; // a background collection has two
    uint64_t pause_ns;
    struct activity_ranking longest_pauses;
    bool has_sizes;
    uint64_t area_bytes[GC_AREA_COUNT]; // after the last collection
    uint64_t heap_bytes;                // their sum
    uint64_t peak_heap_bytes;           // the most that any collection left
    uint64_t promoted_bytes;
};

// The name of the compilation of a method that has no metadata.
#define JIT_DYNAMIC_METHOD "[dynamic method]"

struct jit_totals {
    uint64_t methods;
    uint64_t time_ns;
    uint64_t code_bytes;
};

struct jit_activity {
    struct jit_totals all;
    struct jit_totals by_tier[JIT_TIER_COUNT];
    uint64_t dynamic_ns;    // the part of the time that went to dynamic methods
    uint64_t timed_methods; // those whose start is in the trace too
    struct activity_ranking slowest;
};

extern const char *const gc_area_names[GC_AREA_COUNT];
extern const char *const gc_reason_names[GC_REASON_COUNT];
extern const char *const jit_tier_names[JIT_TIER_COUNT];

// Whether an episode of this length would be kept.
bool activity_ranking_admits(const struct activity_ranking *ranking, uint64_t duration_ns);
void activity_ranking_add(struct activity_ranking *ranking, struct activity_episode episode);
