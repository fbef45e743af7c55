#include "tools/record/await_spans.h"

#include "base/clock.h"
#include "base/macros.h"

#define LONGEST_GAP (2 * SECOND)

enum {
    USUAL_INTERVALS = 4, // a round stands for so many before it leaves any time to the next
    SHARING_ROUNDS = 8,
};

uint64_t await_spans_take(struct await_spans *spans, uint64_t now_ns, uint64_t interval_ns,
                          uint64_t *unseen_ns)
{
    uint64_t gap_ns = now_ns - MINIMUM(spans->until_ns, now_ns);
    *unseen_ns = gap_ns - MINIMUM(gap_ns, LONGEST_GAP);
    spans->until_ns = now_ns;
    spans->owed_ns += gap_ns - *unseen_ns;
    uint64_t most_ns = MAXIMUM(USUAL_INTERVALS * interval_ns, spans->owed_ns / SHARING_ROUNDS);
    uint64_t span_ns = MINIMUM(spans->owed_ns, most_ns);
    spans->owed_ns -= span_ns;
    return span_ns;
}
