// The counting of calls where room runs out, and where exceptions end them.
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "agent/calls/timing.h"
#include "base/macros.h"

enum {
    TOP = 1 << 30,
    FRAME = 64,
};

static int set_up(void **state)
{
    static struct timing timing;
    timing = (struct timing){aligned_alloc(64, 8 << 20), 8 << 20, false};
    memset(timing.memory, 0, timing.capacity);
    *state = &timing;
    return 0;
}

static int tear_down(void **state)
{
    free(((struct timing *)*state)->memory);
    return 0;
}

static struct wire_tally tally_of(const struct timing *timing, uint32_t counter)
{
    const char *base = (const char *)timing->memory;
    uint32_t link = 0;
    for (size_t i = 0; !link; i++) {
        link = timing->memory->slots[i].thread;
    }
    link = ((const struct wire_calls_thread *)(base + link))->pages[counter / WIRE_CALLS_PAGE];
    link = link ? ((const uint32_t *)(base + link))[counter % WIRE_CALLS_PAGE] : 0;
    return link ? *(const struct wire_tally *)(base + link) : (struct wire_tally){0};
}

TEST(recursion_past_the_limit_is_counted_and_timed_once)
{
    const struct timing *timing = *state;
    uintptr_t depth = 0;
    while (depth < 50000) {
        timing_enter(timing, 0, TOP - FRAME * depth++);
    }
    while (depth) {
        assert_int_equal(tally_of(timing, 0).total, 0);
        if (--depth % 3) {
            timing_leave(timing, 0, TOP - FRAME * depth);
        } else {
            timing_unwind(timing, 0);
        }
    }
    struct wire_tally tally = tally_of(timing, 0);
    assert_int_equal(tally.active, 0);
    assert_true(timing->memory->untimed[0] > 0);
    assert_int_equal(tally.entries[0] + timing->memory->untimed[0], 50000);
    assert_int_equal(tally.total, tally.longest);
    assert_int_equal(tally.total, tally.self);
}

TEST(a_full_memory_loses_no_count)
{
    const struct timing *timing = *state;
    for (uint32_t counter = 0; counter < WIRE_CALLS_METHOD_LIMIT; counter++) {
        timing_enter(timing, 2 * counter, TOP);
        timing_leave(timing, 2 * counter, TOP);
        assert_int_equal(
            tally_of(timing, counter).entries[0] + timing->memory->untimed[2 * counter], 1);
    }
    assert_int_equal(timing->memory->untimed[2 * WIRE_CALLS_METHOD_LIMIT - 2], 1);
}

TEST(a_frame_ends_when_its_stack_is_used_again)
{
    const struct timing *timing = *state;
    timing_leave(timing, 0, TOP); // of a call from before the tracing
    timing_enter(timing, 0, TOP);
    timing_enter(timing, 2, TOP - FRAME);
    timing_enter(timing, 2, TOP - FRAME);
    timing_leave(timing, 0, TOP);
    assert_int_equal(tally_of(timing, 0).active, 0);
    assert_int_equal(tally_of(timing, 0).thrown, 0);
    assert_int_equal(tally_of(timing, 1).thrown, 2);
    assert_int_equal(tally_of(timing, 0).total,
                     tally_of(timing, 0).self + tally_of(timing, 1).total);
}

TEST(an_exception_ends_one_call_and_the_lost_ones_inside_it)
{
    const struct timing *timing = *state;
    timing_enter(timing, 0, TOP);
    timing_enter(timing, 0, TOP - FRAME);
    timing_enter(timing, 2, TOP - 2 * FRAME);
    timing_unwind(timing, 4); // of a call that found no room
    assert_int_equal(tally_of(timing, 1).active, 1);
    timing_unwind(timing, 0);
    assert_int_equal(tally_of(timing, 0).thrown, 1);
    assert_int_equal(tally_of(timing, 0).active, 1);
    assert_int_equal(tally_of(timing, 1).thrown, 1);
    assert_int_equal(tally_of(timing, 1).total, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(recursion_past_the_limit_is_counted_and_timed_once, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_full_memory_loses_no_count, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_frame_ends_when_its_stack_is_used_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(an_exception_ends_one_call_and_the_lost_ones_inside_it,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
