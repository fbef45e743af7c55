// How much time each round of `await` samples stands for. It is the time since the last round, but
// a long gap is shared among the next few, or one moment would decide a large part of the answer.
#pragma once

#include <stdint.h>

// Set the first, and zero the rest.
struct await_spans {
    uint64_t until_ns; // of the last round
    uint64_t owed_ns;  // for which no round has stood yet
};

// For a round at `now_ns`, where rounds are meant to be `interval_ns` apart. Sets `unseen_ns` to
// the part of a very long gap for which none will stand.
uint64_t await_spans_take(struct await_spans *spans, uint64_t now_ns, uint64_t interval_ns,
                          uint64_t *unseen_ns);
