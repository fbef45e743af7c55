// The time that rounds of `await` samples stand for, around a gap.
#include "base/clock.h"
#include "tools/record/await_spans.h"
#include "unit.h"

#define INTERVAL (10 * MILLISECOND)

TEST(even_rounds_stand_for_their_own_time)
{
    struct await_spans spans = {.until_ns = SECOND};
    uint64_t unseen_ns;
    assert_int_equal(await_spans_take(&spans, SECOND + 15 * MILLISECOND, INTERVAL, &unseen_ns),
                     15 * MILLISECOND);
    assert_int_equal(unseen_ns, 0);
}

TEST(a_gap_is_shared_and_none_of_it_is_lost)
{
    struct await_spans spans = {0};
    uint64_t all_ns = 0;
    uint64_t now = 3 * SECOND;
    for (int round = 0; round < 40; round++, now += INTERVAL) {
        uint64_t unseen_ns;
        uint64_t span_ns = await_spans_take(&spans, now, INTERVAL, &unseen_ns);
        assert_in_range(span_ns, INTERVAL, 250 * MILLISECOND);
        assert_int_equal(unseen_ns, round == 0 ? SECOND : 0);
        all_ns += span_ns + unseen_ns;
    }
    assert_int_equal(all_ns, now - INTERVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(even_rounds_stand_for_their_own_time),
        cmocka_unit_test(a_gap_is_shared_and_none_of_it_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
