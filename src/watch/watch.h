// An endless recording of one process, whose recent past is in a history (profile/history.h).
// One thread at a time.
#pragma once

#include "profile/history.h"
#include "target/target.h"

#define WATCH_DEFAULT_MEMORY (UINT64_C(64) << 20)

struct watch;

struct watch_options {
    const struct target *target; // must outlive the watch
    uint32_t kinds;              // of PROFILE_KINDS(), but not PLUGIN
    uint64_t interval_ns;        // 0: the default
    uint64_t keep_ns;            // how far back the history reaches,
    uint64_t memory_limit;       // unless it would take more bytes than this
    // Called about ten times a second, between drains of the ring, so it must not wait for
    // anything. False ends the watch.
    bool (*keep_going)(void *context, struct watch *watch);
    void *context;
};

// Attaches and starts sampling. A failure leaves the target as it was.
struct watch *watch_start(const struct watch_options *options, struct error *error);
// Collects until keep_going says no, or the process ends or stops answering: then it returns false,
// with the cause. Either way the history then holds the last samples too.
bool watch_run(struct watch *watch, struct error *cause);
// It lasts until watch_end.
const struct history *watch_history(const struct watch *watch);
// After watch_run: waits briefly for the agent to unload, and frees the watch. False, with the
// reason in `notice`, if the agent stays.
bool watch_end(struct watch *watch, struct error *notice);
