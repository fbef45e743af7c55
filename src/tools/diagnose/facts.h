// All that is known of a process, from watching it or from files. Rules read it and change nothing.
#pragma once

#include "model/heap/growth.h"
#include "model/profile/kind.h"
#include "model/requests/figures.h"
#include "tools/mem/breakdown.h"
#include "tools/threads/dump.h"

// What a rule may need.
enum source {
    SOURCE_RECORDING, // and so the activity of the collector and the JIT compiler
    SOURCE_GC_REASONS,
    SOURCE_THROTTLING,
    SOURCE_CPU,
    SOURCE_WALL,
    SOURCE_WAITS, // of threads: `wall` or `lock`
    SOURCE_EXCEPTIONS,
    SOURCE_REQUESTS,
    SOURCE_THREADS,
    SOURCE_LOCK_OWNERS,
    SOURCE_SNAPSHOT,
    SOURCE_GROWTH,      // two snapshots
    SOURCE_READINGS,    // enough of them for a trend
    SOURCE_DESCRIPTORS, // in those
    SOURCE_PROCESS,     // it runs, so its limits are known
    SOURCE_MODULES,
    SOURCE_COUNT,
};

enum {
    FACTS_MANY_FULL_COLLECTIONS = 4
};

// The sizes of a process at one moment.
struct reading {
    uint64_t time_ns;
    uint64_t groups[GROUP_COUNT]; // bytes, resident or swapped
    uint64_t old_objects;         // the same for generation 2 and the large and pinned heaps
    uint64_t threads;
    uint64_t sockets;
    uint64_t other_descriptors;
};

// Zeroed at first. It owns all that it points to.
struct facts {
    const char *missing[SOURCE_COUNT]; // why each is, or NULL if it is there
    const char *scant[SOURCE_COUNT];   // why one may show a fault, but cannot rule one out; or NULL
    const char *name;
    const char *runtime;
    uint64_t pid;
    bool is_live;
    bool is_young;
    const char *recording_path; // these three are the files that were read, or NULL
    const char *heap_path;
    const char *dump_path;

    struct profile *profile;
    struct request_tally tally;
    struct request_figures requests;
    struct dump dumps[2]; // of threads, the earlier first
    size_t dump_count;
    struct heap_analysis heaps[2]; // likewise
    size_t heap_count;
    struct heap_growth growth;
    ARRAY(struct reading) readings;
    struct memory_figures memory; // of its cgroup, before any snapshot
    double core_limit;            // of its cgroup; 0 if there is none
    unsigned cores;               // that it may run on; 0 if unknown
    ARRAY(const char *) debug_assemblies;

    struct warnings warnings;
    const char *partial; // why they end early, or NULL
    struct intern texts;
};

// Marks every source as missing for this reason.
void facts_begin(struct facts *facts, const char *reason);
void facts_miss(struct facts *facts, enum source source, const char *reason);
// Takes the profile, and marks the sources that it holds.
void facts_add_profile(struct facts *facts, struct profile *profile);
// For the analysis that has been made in `heaps[heap_count]`.
void facts_add_heap(struct facts *facts);
void facts_add_warnings(struct facts *facts, const struct warnings *warnings);
// Fits CLEANUP().
void facts_free(struct facts *facts);

// These give NULL if there is none.
const struct profile_series *facts_series(const struct facts *facts, enum profile_kind kind);
const struct route_figures *facts_route(const struct facts *facts, const char *route);
const struct dump *facts_last_dump(const struct facts *facts);
const struct heap_analysis *facts_last_heap(const struct facts *facts);

// The length of the recording.
double facts_seconds(const struct facts *facts);
// How much a figure of the readings has risen in each second, if it rose all along; else 0.
double facts_steady_rise(const struct facts *facts, uint64_t (*figure)(const struct reading *));
