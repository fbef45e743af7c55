// Traces calls in a process, from choosing its methods to reading their figures.
#pragma once

#include "base/file.h"
#include "link/link.h"
#include "process/budget.h"
#include "tools/calls/figures.h"
#include "tools/calls/lost_jumps.h"
#include "tools/calls/matching.h"

// With hooks, of a method that keeps its own IL: its name, and the reason.
#define TRACING_UNGUARDED "the times of %s are wrong if an exception ends it: %s"
// After the name of a method from lost_jumps_find_huge.
#define TRACING_TOO_HUGE                                                                           \
    "which may be on a cycle of tail calls and is too large for the JIT to keep them jumps, so "   \
    "the stack could overflow"

// Zeroed at first, but for the first four, and -1 in `doorbell` and `rings`.
struct tracing {
    struct link *link;
    struct patterns patterns;
    enum wire_calls_mode mode;
    struct lost_jumps jumps;

    struct figures figures;
    bool keeps_all_jumps; // see wire_calls_module
    bool is_exiting;
    bool has_hot_reload;
    bool ignores_precompiled_code; // by the process's own setting
    bool has_collectible_module;
    bool has_loaded_program; // any module but the core library
    // With hooks: a huge method for which the program must be ended before its own code runs.
    const char *obstacle;

    struct map seen_modules;
    struct map counters; // by the address of a name in the figures' texts; each is plus one
    size_t method_count;
    const char *latest_name;           // of the last method that was taken
    struct wire_calls_started started; // its `session` is 0 until then
    struct budget budget;
    struct file_mapping memory;
    int doorbell;
    int rings; // an epoll descriptor, which watches that
    bool uses_tsc;
    uint64_t start_ticks; // by our own clocks
    uint64_t start_ns;
    uint64_t counting_since;
};

// For ReJIT: whether the loaded modules have a method to trace. It changes nothing in the process.
bool tracing_survey(struct tracing *tracing, struct error *error);
// Needs the main slot. With hooks, the runtime must still be waiting to start, and is then let go.
bool tracing_start(struct tracing *tracing, struct error *error);
// Until the deadline, attends to modules that load. False once nothing more can be counted.
bool tracing_wait(struct tracing *tracing, uint64_t deadline);
// Stops, has the agent revert the code, and completes the figures.
void tracing_finish(struct tracing *tracing);
// Says why the figures have no method. Returns false.
bool tracing_explain_no_method(const struct tracing *tracing, struct error *error);
void tracing_free(struct tracing *tracing);
