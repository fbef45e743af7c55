// The rewriter against bodies that are written out byte by byte, before and after.
#include "unit.h"

#include "calls/il_rewrite.h"

#define PROBE(function)                                                                            \
    0x21, 3, 0, 0, 0, 0, 0, 0, 0, 0x21, function, 0, 0, 0, 0, 0, 0, 0, 0xd3, 0x29, 9, 0, 0, 0x11, 0
#define ENTER PROBE(1)
#define LEAVE PROBE(2)
#define TINY(size) ((size) << 2 | 2)
#define WORD(value) (value) & 0xff, (value) >> 8 & 0xff, (value) >> 16 & 0xff, (value) >> 24 & 0xff
#define FAT(flags, stack, size, locals) flags, 0x30, stack, 0, WORD(size), WORD(locals)
#define BYTES(...) cursor_make((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void assert_rewritten(struct cursor before, struct cursor after)
{
    CLEANUP(il_body_free) struct il_body body = {0};
    CLEANUP(il_rewritten_free) struct il_rewritten out = {0};
    struct error error;
    assert_true(il_body_parse(&body, before, &error) && il_rewrite_accepts(&body, &error));
    assert_int_equal(body.size, before.size);
    il_rewrite(&body, &(struct il_probes){1, 2, 3, 0x11000009}, &out);
    assert_int_equal(out.body.size, after.size);
    assert_memory_equal(out.body.data, after.data, after.size);
}

static void assert_refused(struct cursor bytes, const char *reason)
{
    CLEANUP(il_body_free) struct il_body body = {0};
    struct error error;
    assert_false(il_body_parse(&body, bytes, &error) && il_rewrite_accepts(&body, &error));
    assert_non_null(strstr(error.message, reason));
}

TEST(a_branch_to_the_start_skips_the_first_probe)
{
    assert_rewritten(
        BYTES(TINY(4), 0x02, 0x2d, 0xfd, 0x2a),
        BYTES(FAT(0x03, 10, 57, 0), ENTER, 0x02, 0x3a, WORD(0xfffffffaU), LEAVE, 0x2a));
}

TEST(a_switch_leads_to_the_probe_of_each_ret)
{
    assert_rewritten(BYTES(TINY(16), 0x02, 0x45, WORD(2), WORD(0), WORD(1), 0x2a, 0x2a),
                     BYTES(FAT(0x03, 10, 91, 0), ENTER, 0x02, 0x45, WORD(2), WORD(0), WORD(26),
                           LEAVE, 0x2a, LEAVE, 0x2a));
}

TEST(refuses_explicit_tail_calls)
{
    assert_refused(BYTES(TINY(5), 0x27, WORD(7)), "launch the program");
    assert_refused(BYTES(TINY(8), 0xfe, 0x14, 0x28, WORD(7), 0x2a), "launch the program");
    assert_refused(BYTES(TINY(14), 0xfe, 0x14, 0xfe, 0x16, WORD(5), 0x6f, WORD(7), 0x2a),
                   "launch the program");
}

TEST(a_small_clause_with_a_filter_becomes_a_fat_one)
{
    assert_rewritten(BYTES(FAT(0x1b, 1, 11, 0x11000004), 0x00, 0xde, 7, 0x26, 0x17, 0xfe, 0x11,
                           0x26, 0xde, 0, 0x2a, 0, 0x01, 16, 0, 0, 1, 0, 0, 0, 3, 7, 0, 3, WORD(3)),
                     BYTES(FAT(0x1b, 3, 67, 0x11000004), ENTER, 0x00, 0xdd, WORD(10), 0x26, 0x17,
                           0xfe, 0x11, 0x26, 0xdd, WORD(0), LEAVE, 0x2a, 0, 0x41, 28, 0, 0, WORD(1),
                           WORD(25), WORD(6), WORD(35), WORD(6), WORD(31)));
}

TEST(refuses_what_is_not_well_formed)
{
    assert_refused(BYTES(0x00, 0x2a), "unknown header");
    assert_refused(BYTES(TINY(0)), "empty");
    assert_refused(BYTES(TINY(2), 0x2a), "cut short");
    assert_refused(BYTES(TINY(2), 0x24, 0x2a), "unknown instruction");
    assert_refused(BYTES(TINY(2), 0x20, 0x2a), "ends inside");
    assert_refused(BYTES(TINY(5), 0x45, WORD(0xffffffffU)), "ends inside");
    assert_refused(BYTES(TINY(5), 0x2b, 1, 0x1f, 0x2a, 0x2a), "not at an instruction");
    assert_refused(BYTES(TINY(3), 0x2b, 1, 0x2a), "not at an instruction");
    assert_refused(BYTES(TINY(10), 0x2b, 2, 0xfe, 0x14, 0x28, WORD(7), 0x2a), "not at an instr");
    assert_refused(BYTES(FAT(0x0b, 1, 1, 0), 0x2a, 0, 0, 0, 0x81, 4, 0, 0), "unknown section");
    assert_refused(BYTES(0x03, 0x30, 0xff, 0xff, WORD(1), WORD(0), 0x2a), "too large");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_branch_to_the_start_skips_the_first_probe),
        cmocka_unit_test(a_switch_leads_to_the_probe_of_each_ret),
        cmocka_unit_test(refuses_explicit_tail_calls),
        cmocka_unit_test(a_small_clause_with_a_filter_becomes_a_fat_one),
        cmocka_unit_test(refuses_what_is_not_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
