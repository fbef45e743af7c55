// The recent past of an endless recording, in bounded memory: a queue of chunks, each holding what
// came between two statuses (about 250 ms), and the names that they use. Any run of chunks can be
// made into a whole recording or a profile. One thread at a time.
#pragma once

#include "profile/recorder.h"

// Whole chunks. Times count from the start of the endless recording.
struct history_span {
    uint64_t first; // the number of its first chunk
    uint64_t end;   // and of the one after its last; it is empty if they are equal
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t missing_ns; // how much earlier it would start, had the history kept all
};

struct history;

// The end of the newest chunk.
uint64_t history_now(const struct history *history);
// From a time on, up to now. Passing each span's `end_ns` to the next call, and 0 to the first,
// gives every sample exactly once.
struct history_span history_since(const struct history *history, uint64_t start_ns);
struct history_span history_last(const struct history *history, uint64_t duration_ns);

// The caller owns the result, whose times count from the span's start. Never NULL; it has a series
// for each kind, even with no samples. It takes time in proportion to the samples' frames, during
// which the ring is not drained: for more than a few seconds, use a copy on another thread.
struct profile *history_profile(const struct history *history, struct history_span span);

// Little more than a memcpy. The copy shares nothing, and the same span applies to it.
struct history *history_copy(const struct history *history, struct history_span span);
void history_destroy(struct history *history);
