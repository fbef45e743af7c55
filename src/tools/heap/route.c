// The estimates. docs/internals/heap-capture.md explains them.
#include "tools/heap/route.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/given.h"
#include "process/budget.h"

#define WALKER_MEMORY (8 * MEBIBYTE) // its mark stack, its types and its buffers
#define OWN_MEMORY (12 * MEBIBYTE)
#define FORK_PAUSE (2 * MILLISECOND)
#define FORK_PAUSE_PER_MEBIBYTE (30 * MICROSECOND)
#define WALK_PAUSE (50 * MILLISECOND)
#define WALK_PAUSE_PER_SMALL_MEBIBYTE (2 * MILLISECOND)
#define WALK_PAUSE_PER_LARGE_MEBIBYTE (300 * MICROSECOND)
#define FORK_LIFE (120 * SECOND)
#define LEAST_PATIENCE (500 * MILLISECOND)

enum {
    SMALL_BYTES_PER_FILE_BYTE = 4,
    LIFE_PER_EXPECTED_WALK = 50,
    WEIGHING_RATIO = 3, // of a walk with dominators, to one without
};

static uint64_t mebibytes(uint64_t bytes)
{
    return bytes / MEBIBYTE + (bytes % MEBIBYTE != 0);
}

static uint64_t milliseconds(uint64_t nanoseconds)
{
    return nanoseconds / MILLISECOND + (nanoseconds % MILLISECOND != 0);
}

bool route_choose(const struct route_facts *facts, const struct capture_options *options,
                  struct route *route, struct error *error)
{
    uint64_t working = WALKER_MEMORY + facts->heap / WALKER_BYTES_PER_BYTE;
    bool has_file = facts->is_shared && options->output_is_in_ram;
    uint64_t ours = (facts->is_shared ? OWN_MEMORY : 0) +
                    (has_file ? facts->small_objects / SMALL_BYTES_PER_FILE_BYTE : 0);
    uint64_t least = working + ours;
    // Threads can write to every page sooner than any guard can free the fork's.
    uint64_t forked = least + facts->page_tables + facts->anonymous;
    uint64_t fork_pause = FORK_PAUSE + mebibytes(facts->resident) * FORK_PAUSE_PER_MEBIBYTE;
    uint64_t walk_pause =
        WALK_PAUSE + mebibytes(facts->small_objects) * WALK_PAUSE_PER_SMALL_MEBIBYTE +
        mebibytes(facts->heap - facts->small_objects) * WALK_PAUSE_PER_LARGE_MEBIBYTE;
    // The walker waits while the dominators are found.
    walk_pause *= options->query && options->query->weighs ? WEIGHING_RATIO : 1;
    // The heap may grow before the walker starts. Room that it does not use costs nothing.
    *route = (struct route){.walker.heap_bytes = 2 * facts->heap + 4096 * MEBIBYTE};
    if (facts->spare < least) {
        return error_set(error,
                         "a snapshot needs %" PRIu64 " MiB, and only %" PRIu64
                         " MiB can be spared under the memory limit; raise it%s. `dnprof mem` "
                         "needs less",
                         mebibytes(least), facts->spare / MEBIBYTE,
                         has_file ? ", or write to a disk" : "");
    }
    char reason[200] = "";
    if (facts->cannot_fork && !options->in_place) {
        snprintf(reason, sizeof reason, "the kernel has no memory for a fork, so ");
    } else if (facts->is_limit_hidden && !options->in_place) {
        snprintf(reason, sizeof reason,
                 "its cgroup cannot be seen from here, and a fork might not fit under its memory "
                 "limit, so ");
    } else if (facts->spare < forked && !options->in_place) {
        snprintf(reason, sizeof reason,
                 "a fork may need %" PRIu64 " MiB, and only %" PRIu64
                 " MiB can be spared under the memory limit, so ",
                 mebibytes(forked), facts->spare / MEBIBYTE);
    }
    bool in_place = options->in_place || reason[0];
    uint64_t pause = in_place ? walk_pause : fork_pause;
    snprintf(route->notice, sizeof route->notice,
             "%s%s will stop the process for about %" PRIu64 " ms", reason,
             in_place ? "a walk in place" : "the fork", milliseconds(pause));
    if (pause > options->max_pause_ns) {
        return error_set(error, "%s, which is over the limit of %" PRIu64 " ms; %s %" PRIu64 "ms",
                         route->notice, milliseconds(options->max_pause_ns),
                         given_option("max-pause") ? "to allow that, raise --max-pause to"
                                                   : "allow that with --max-pause",
                         2 * milliseconds(pause));
    }
    route->claim = in_place ? least : forked;
    route->own_claim = ours;
    route->walker.in_place = in_place;
    if (in_place) {
        route->walker.time_limit_ns = options->max_pause_ns;
        route->walker.patience_ns = MAXIMUM(LEAST_PATIENCE, walk_pause);
    } else {
        route->notice[0] = '\0';
        route->walker.time_limit_ns = FORK_LIFE + LIFE_PER_EXPECTED_WALK * walk_pause;
        // Half of the reserve is for the process to grow in, and half for the fork's time to die.
        uint64_t leeway = facts->spare / 8;
        route->walker.growth_limit = facts->spare - facts->page_tables + leeway;
        route->walker.own_growth_limit = facts->spare - forked + leeway;
    }
    return true;
}
