// The rewriter against bodies that are written out byte by byte, before and after.
#include "unit.h"

#include "formats/dotnet/signature.h"
#include "tools/calls/il_rewrite.h"

#define PROBE(function)                                                                            \
    0x21, 3, 0, 0, 0, 0, 0, 0, 0, 0x21, function, 0, 0, 0, 0, 0, 0, 0, 0xd3, 0x29, 9, 0, 0, 0x11
#define QUESTION                                                                                   \
    0x21, 3, 0, 0, 0, 0, 0, 0, 0, 0x21, 5, 0, 0, 0, 0, 0, 0, 0, 0xd3, 0x29, 10, 0, 0, 0x11
#define ENTER PROBE(1)
#define LEAVE PROBE(2)
#define FAULT PROBE(4), 0xdc
#define GO(distance) 0xdd, WORD(distance)
#define STORE(local) 0xfe, 0x0e, local, 0
#define LOAD(local) 0xfe, 0x0c, local, 0
#define CLAUSES(count) 0x41, 4 + 24 * (count), 0, 0
#define GUARD(size) WORD(4), WORD(24), WORD(size), WORD(24 + (size)), WORD(25), WORD(0)
#define TINY(size) ((size) << 2 | 2)
#define WORD(value) (value) & 0xff, (value) >> 8 & 0xff, (value) >> 16 & 0xff, (value) >> 24 & 0xff
#define FAT(flags, stack, size, locals) flags, 0x30, stack, 0, WORD(size), WORD(locals)
#define BYTES(...) cursor_make((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void assert_rewritten(struct il_locals locals, struct cursor before, struct cursor after)
{
    CLEANUP(il_body_free) struct il_body body = {0};
    CLEANUP(il_rewritten_free) struct il_rewritten out = {0};
    struct error error;
    assert_true(il_body_parse(&body, before, &error) && il_rewrite_accepts(&body, &error));
    assert_int_equal(body.size, before.size);
    il_rewrite(&body, &locals, &(struct il_probes){1, 2, 4, 3, 0x11000009, 0x1100000a, 5, true, 0},
               &out);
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
    assert_rewritten((struct il_locals){0}, BYTES(TINY(4), 0x02, 0x2d, 0xfd, 0x2a),
                     BYTES(FAT(0x0b, 10, 85, 0), ENTER, 0x02, 0x3a, WORD(0xfffffffaU), LEAVE,
                           GO(25), FAULT, 0x2a, 0, 0, 0, CLAUSES(1), GUARD(35)));
}

TEST(a_call_waits_in_a_loop_after_it_is_counted)
{
    CLEANUP(il_body_free) struct il_body body = {0};
    CLEANUP(il_rewritten_free) struct il_rewritten out = {0};
    struct error error;
    assert_true(il_body_parse(&body, BYTES(TINY(1), 0x2a), &error));
    il_rewrite(&body, &(struct il_locals){0},
               &(struct il_probes){1, 2, 4, 3, 0x11000009, 0x1100000a, .must_wait = 5}, &out);
    struct cursor start =
        BYTES(FAT(0x0b, 10, 108, 0), ENTER, QUESTION, 0x3a, WORD(0xffffffe3U), LEAVE);
    assert_memory_equal(out.body.data, start.data, start.size);
}

TEST(a_switch_leads_to_the_probe_of_each_ret)
{
    assert_rewritten((struct il_locals){0},
                     BYTES(TINY(16), 0x02, 0x45, WORD(2), WORD(0), WORD(1), 0x2a, 0x2a),
                     BYTES(FAT(0x0b, 10, 122, 0), ENTER, 0x02, 0x45, WORD(2), WORD(0), WORD(29),
                           LEAVE, GO(54), LEAVE, GO(25), FAULT, 0x2a, 0, 0, CLAUSES(1), GUARD(72)));
}

TEST(a_tail_call_is_made_outside_the_protected_block)
{
    struct il_locals locals = {.first = 5, .has_result = true};
    array_push(&locals.argument_counts, 2);
    assert_rewritten(locals, BYTES(TINY(10), 0x02, 0x03, 0xfe, 0x14, 0x28, WORD(7), 0x2a),
                     BYTES(FAT(0x0b, 10, 142, 0), ENTER, 0x02, 0x03, STORE(7), STORE(6), LEAVE,
                           GO(63), STORE(5), LEAVE, GO(25), FAULT, LOAD(5), 0x2a, LOAD(6), LOAD(7),
                           0xfe, 0x14, 0x28, WORD(7), 0x2a, 0, 0, CLAUSES(1), GUARD(72)));
    il_locals_free(&locals);
}

TEST(a_method_that_ends_in_a_call_has_an_unprotected_copy)
{
    assert_rewritten((struct il_locals){0}, BYTES(TINY(9), 0x02, 0x2c, 5, 0x28, WORD(7), 0x2a),
                     BYTES(FAT(0x0b, 10, 186, 0), ENTER, QUESTION, 0x39, WORD(66), 0x02, 0x39,
                           WORD(5), 0x28, WORD(7), LEAVE, GO(25), FAULT, 0x2a, 0x02, 0x39, WORD(30),
                           LEAVE, 0x28, WORD(7), 0x2a, LEAVE, 0x2a, WIRE_CALLS_SKIP_FIRST_TIER, 0,
                           0, CLAUSES(1), WORD(4), WORD(53), WORD(40), WORD(93), WORD(25),
                           WORD(0)));
}

TEST(a_small_clause_with_a_filter_becomes_a_fat_one)
{
    assert_rewritten((struct il_locals){0},
                     BYTES(FAT(0x1b, 1, 11, 0x11000004), 0x00, 0xde, 7, 0x26, 0x17, 0xfe, 0x11,
                           0x26, 0xde, 0, 0x2a, 0, 0x01, 16, 0, 0, 1, 0, 0, 0, 3, 7, 0, 3, WORD(3)),
                     BYTES(FAT(0x1b, 3, 95, 0x11000004), ENTER, 0x00, GO(10), 0x26, 0x17, 0xfe,
                           0x11, 0x26, GO(0), LEAVE, GO(25), FAULT, 0x2a, 0, CLAUSES(2), WORD(1),
                           WORD(24), WORD(6), WORD(34), WORD(6), WORD(30), GUARD(45)));
}

// Pair<!1, !!0[,]>&, in a method of Type<int, List<!0>> that is instantiated over string.
TEST(generic_parameters_are_replaced_once)
{
    struct signature_arguments arguments = {{2, BYTES(0x08, 0x15, 0x12, 9, 1, 0x13, 0)},
                                            {1, BYTES(0x0e)}};
    struct cursor type = BYTES(0x10, 0x15, 0x11, 5, 2, 0x13, 1, 0x14, 0x1e, 0, 2, 0, 1, 0);
    struct cursor expected =
        BYTES(0x10, 0x15, 0x11, 5, 2, 0x15, 0x12, 9, 1, 0x13, 0, 0x14, 0x0e, 2, 0, 1, 0);
    CLEANUP(buffer_free) struct buffer out = {0};
    assert_true(signature_copy_type(&out, &type, &arguments));
    assert_int_equal(out.size, expected.size);
    assert_memory_equal(out.data, expected.data, expected.size);
    type = BYTES(0x1e, 1);
    assert_false(signature_copy_type(&out, &type, &arguments));
}

TEST(refuses_what_is_not_well_formed)
{
    assert_refused(BYTES(0x00, 0x2a), "unknown header");
    assert_refused(BYTES(TINY(0)), "empty");
    assert_refused(BYTES(TINY(2), 0x2a), "cut short");
    assert_refused(BYTES(TINY(2), 0x24, 0x2a), "unknown instruction");
    assert_refused(BYTES(TINY(7), 0xfe, 0x16, WORD(7), 0x2a), "unknown instruction");
    assert_refused(BYTES(TINY(7), 0xfe, 0x13, 0x27, WORD(7)), "unknown instruction");
    assert_refused(BYTES(TINY(2), 0x20, 0x2a), "ends inside");
    assert_refused(BYTES(TINY(5), 0x45, WORD(0xffffffffU)), "ends inside");
    assert_refused(BYTES(TINY(5), 0x2b, 1, 0x1f, 0x2a, 0x2a), "not at an instruction");
    assert_refused(BYTES(TINY(3), 0x2b, 1, 0x2a), "not at an instruction");
    assert_refused(BYTES(TINY(10), 0x2b, 2, 0xfe, 0x14, 0x28, WORD(7), 0x2a), "not at an instr");
    assert_refused(BYTES(FAT(0x0b, 1, 1, 0), 0x2a, 0, 0, 0, 0x81, 4, 0, 0), "unknown section");
    assert_refused(BYTES(0x03, 0x30, 0xff, 0xff, WORD(1), WORD(0), 0x2a), "too large");
    assert_refused(BYTES(TINY(9), 0xfe, 0x14, 0x28, WORD(7), 0x26, 0x2a), "before a return");
}

// A switch whose every case passes five long constants to a last call.
static bool switch_keeps_jumps(uint32_t cases)
{
    enum {
        CASE_SIZE = 5 * 9 + 5 + 1
    };
    uint32_t size = 1 + 5 + cases * (4 + CASE_SIZE);
    struct cursor start = BYTES(FAT(0x03, 8, size, 0), 0x02, 0x45, WORD(cases));
    CLEANUP(buffer_free) struct buffer bytes = {0};
    buffer_append(&bytes, start.data, start.size);
    for (uint64_t i = 0; i < cases; i++) {
        buffer_append_integer(&bytes, i * CASE_SIZE, 4);
    }
    for (uint32_t i = 0; i < cases; i++) {
        for (int argument = 0; argument < 5; argument++) {
            buffer_append_integer(&bytes, IL_LDC_I8, 1);
            buffer_append_integer(&bytes, i, 8);
        }
        struct cursor end = BYTES(0x28, WORD(7), 0x2a);
        buffer_append(&bytes, end.data, end.size);
    }
    CLEANUP(il_body_free) struct il_body body = {0};
    struct error error;
    assert_true(il_body_parse(&body, cursor_make(bytes.data, bytes.size), &error));
    return il_rewrite_keeps_jumps(&body, &(struct il_locals){0});
}

TEST(a_body_that_grows_past_60000_bytes_would_not_be_optimized)
{
    assert_true(switch_keeps_jumps(200));
    assert_false(switch_keeps_jumps(440)); // 3,082 instructions and 881 blocks
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_branch_to_the_start_skips_the_first_probe),
        cmocka_unit_test(a_body_that_grows_past_60000_bytes_would_not_be_optimized),
        cmocka_unit_test(a_call_waits_in_a_loop_after_it_is_counted),
        cmocka_unit_test(a_switch_leads_to_the_probe_of_each_ret),
        cmocka_unit_test(a_tail_call_is_made_outside_the_protected_block),
        cmocka_unit_test(a_method_that_ends_in_a_call_has_an_unprotected_copy),
        cmocka_unit_test(generic_parameters_are_replaced_once),
        cmocka_unit_test(a_small_clause_with_a_filter_becomes_a_fat_one),
        cmocka_unit_test(refuses_what_is_not_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
