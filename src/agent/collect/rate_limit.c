// The further samples run ahead of the rate, the larger the step of weight for which one is taken.
// An event that is lighter than the step is kept if it crosses a random mark within it: a fixed
// mark would beat with periodic work.
#include "agent/collect/rate_limit.h"

#include "base/macros.h"

enum {
    SAMPLES_PER_DOUBLING = 16,
    MOST_DOUBLINGS = 24,
    MARK_BITS = 16,
};

static uint64_t current_step(const struct rate_limit *limit, uint64_t now_ns)
{
    uint64_t free_until = now_ns + RATE_LIMIT_BURST * limit->interval_ns;
    uint64_t due_ns = limit->due_ns;
    if (due_ns <= free_until) {
        return 0;
    }
    uint64_t doublings = (due_ns - free_until) / (SAMPLES_PER_DOUBLING * limit->interval_ns) + 1;
    return limit->smallest_weight << MINIMUM(doublings, MOST_DOUBLINGS);
}

uint64_t rate_limit_admit(struct rate_limit *limit, uint64_t weight, uint64_t now_ns)
{
    limit->total += weight;
    int64_t step = (int64_t)current_step(limit, now_ns);
    if (weight >= (uint64_t)step) {
        return weight;
    }
    limit->thinned += weight;
    int64_t mark = (int64_t)((uint64_t)step * limit->mark >> MARK_BITS);
    int64_t before = limit->owed;
    int64_t after;
    do {
        after = before + (int64_t)weight;
        after -= after > mark ? step : 0;
    } while (!atomic_compare_exchange_weak(&limit->owed, &before, after));
    if (after > before) {
        return 0;
    }
    limit->mark = (uint32_t)(rate_limit_random(now_ns) >> (64 - MARK_BITS));
    return (uint64_t)step;
}

static void postpone(struct rate_limit *limit, uint64_t earliest_ns, uint64_t samples)
{
    uint64_t due_ns = limit->due_ns;
    while (!atomic_compare_exchange_weak(
        &limit->due_ns, &due_ns, MAXIMUM(due_ns, earliest_ns) + samples * limit->interval_ns)) {
    }
}

void rate_limit_charge(struct rate_limit *limit, uint64_t samples, uint64_t now_ns)
{
    postpone(limit, now_ns, samples);
}

void rate_limit_tighten(struct rate_limit *limit, uint64_t now_ns)
{
    uint64_t free_until = now_ns + RATE_LIMIT_BURST * limit->interval_ns;
    uint64_t tightest = free_until + limit->interval_ns * SAMPLES_PER_DOUBLING * MOST_DOUBLINGS;
    if (limit->due_ns < tightest) {
        postpone(limit, free_until, SAMPLES_PER_DOUBLING / 4);
    }
}
