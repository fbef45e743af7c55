// What `dnprof watch` writes for a trigger. Child processes do the work, so that neither a slow
// disk nor a failure reaches the watch.
#pragma once

#include <time.h>

#include "tools/watch/verb.h"

// What stands for %a, %p, %t and %n.
struct watch_naming {
    const char *application;
    pid_t pid;
    time_t time;
    uint64_t number;
    bool is_outside; // of our PID namespace, where its pid may be another's too
};

struct watch_job {
    pid_t pid;
    enum watch_step step; // WATCH_STEP_COUNT for the writer of a recording
};

// Zeroed at first, but for the first two.
struct watch_files {
    const struct watch_settings *settings;
    _Atomic uint64_t *unsettled; // see watch_follow; or NULL
    ARRAY(struct watch_job) jobs;
};

// Finds out now whether the names are sound, and whether such files can be written. Returns an exit
// status, and has said what is wrong.
int watch_files_check(struct watch_settings *settings);

// Whether --count and the writers that are still busy leave room for another trigger's files.
bool watch_files_have_room(const struct watch_files *files);
// Takes that room, and a number; watch_files_write must follow.
bool watch_files_reserve(struct watch_files *files, const struct target *target,
                         struct watch_naming *naming);
void watch_files_start_steps(struct watch_files *files, const struct watch_naming *naming);
void watch_files_write(struct watch_files *files, const struct watch_naming *naming,
                       const struct history *history, const struct profile_trigger *trigger);
// Takes note of the children that have ended.
void watch_files_reap(struct watch_files *files);
// Waits for them all, or kills them at a second signal. Fits CLEANUP().
void watch_files_finish(struct watch_files *files);
