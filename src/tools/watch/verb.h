// What the files of `dnprof watch` share.
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "tools/common/answer.h"
#include "tools/common/target_choice.h"
#include "tools/watch/push_options.h"
#include "tools/watch/watch.h"

// Between looks at children that are waited for.
#define WATCH_REAP_INTERVAL (20 * MILLISECOND)

enum watch_step {
    WATCH_STEP_THREADS,
    WATCH_STEP_HEAP,
    WATCH_STEP_DIAGNOSE, // the recording's writer takes this one
    WATCH_STEP_COUNT,
};

// In memory that the processes of --all share.
struct watch_ledger {
    _Atomic uint64_t numbered;
    _Atomic uint64_t reserved; // written, or on their way
    _Atomic uint64_t written;
    atomic_bool has_watched;
    atomic_bool has_failed; // a trigger lacks some of its files
};

struct watch_settings {
    uint64_t last_ns;
    uint64_t after_ns; // these two are + 1 until the plan is made, as 0 can be given
    uint64_t cool_down_ns;
    uint64_t memory_limit;
    uint64_t count; // 0: no limit
    uint64_t duration_ns;
    uint64_t interval_ns;
    condition_list conditions;
    bool steps[WATCH_STEP_COUNT];
    bool all;
    struct target_choice target;
    struct answer_settings answer;
    struct push_options push_options;

    uint64_t deadline;
    uint64_t *disk_reserves; // for each output, as file_spare_room() set them at the start
    struct watch_ledger *ledger;
    struct push *push; // or NULL
    bool only_pushes;  // nothing asks for files
};

// verb_watch_options.c

extern const struct option_row watch_rows[];
extern const char *const watch_step_names[WATCH_STEP_COUNT];

// verb_watch.c

// Whether it was interrupted, its time is up, its files are written, or it has no use.
bool watch_is_over(const struct watch_settings *settings);
// Whether SIGUSR1 has come since the last call.
bool watch_take_signal(void);
// As fork(), for a child that is killed if its parent ends: it may be stuck in a write.
pid_t watch_fork(void);
// Zeroed memory that later children share. Free it with munmap.
void *watch_share(size_t size);

// verb_watch_follow.c

// Watches the process, or each in turn that has the name. Returns an exit status. A child of --all
// keeps its own part of the ledger's `reserved`, less what is written, in `unsettled`.
int watch_follow(const struct watch_settings *settings, const struct target_choice *choice,
                 _Atomic uint64_t *unsettled);

// verb_watch_all.c

int watch_all(const struct watch_settings *settings);
