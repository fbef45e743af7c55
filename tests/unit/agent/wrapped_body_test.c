// Bodies that are written out byte by byte, before and after.
#include "unit.h"

#include <stdlib.h>

#include "agent/calls/wrapped_body.h"
#include "wire/calls.h"

#define WORD(value) value, 0, 0, 0
#define FAT(flags, stack, size) flags, 0x30, stack, 0, WORD(size), WORD(0)
#define BYTES(...) cursor_make((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define PREFIX 0x16, 0x26, 0x00
#define CODE 0x00, 0xde, 7, 0x26, 0x17, 0xfe, 0x11, 0x26, 0xde, 0, 0x2a

// Clauses are aligned by address.
static struct wrapped_body wrap(struct cursor original)
{
    _Alignas(4) uint8_t aligned[64];
    memcpy(aligned, original.data, original.size);
    return wrapped_body_make(cursor_make(aligned, original.size), BYTES(PREFIX));
}

static void assert_wrapped(struct cursor before, struct cursor after)
{
    struct wrapped_body body = wrap(before);
    assert_int_equal(body.size, after.size);
    assert_memory_equal(body.bytes, after.data, after.size);
    free(body.bytes);
}

TEST(a_tiny_body_becomes_a_fat_one)
{
    assert_wrapped(BYTES(1 << 2 | 2, 0x2a),
                   BYTES(FAT(0x03, 8, 10), PREFIX, 0x2a, WIRE_CALLS_SKIP_FIRST_TIER, 0, 0));
}

TEST(clauses_and_filters_move_but_types_stay)
{
    assert_wrapped(
        BYTES(FAT(0x0b, 1, 11), CODE, 0, 0x01, 16, 0, 0, 1, 0, 0, 0, 3, 7, 0, 3, WORD(3)),
        BYTES(FAT(0x0b, 2, 20), PREFIX, CODE, WIRE_CALLS_SKIP_FIRST_TIER, 0x41, 28, 0, 0, WORD(1),
              WORD(3), WORD(3), WORD(10), WORD(3), WORD(6)));
    assert_wrapped(BYTES(FAT(0x0b, 1, 11), CODE, 0, 0x41, 28, 0, 0, WORD(0), WORD(0), WORD(3),
                         WORD(7), WORD(3), WORD(9)),
                   BYTES(FAT(0x0b, 2, 20), PREFIX, CODE, WIRE_CALLS_SKIP_FIRST_TIER, 0x41, 28, 0, 0,
                         WORD(0), WORD(3), WORD(3), WORD(10), WORD(3), WORD(9)));
}

TEST(an_unsound_body_gets_none)
{
    assert_null(wrapped_body_make((struct cursor){0}, BYTES(PREFIX)).bytes);
    assert_null(wrap(BYTES(2 << 2 | 2, 0x2a)).bytes);
    assert_null(wrap(BYTES(FAT(0x0b, 1, 11), CODE, 0)).bytes);
    assert_null(wrap(BYTES(FAT(0x0b, 1, 11), CODE, 0, 0x01, 16, 0, 0)).bytes);
    assert_null(wrap(BYTES(FAT(0x0b, 1, 11), CODE, 0, 0x81, 4, 0, 0)).bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tiny_body_becomes_a_fat_one),
        cmocka_unit_test(clauses_and_filters_move_but_types_stay),
        cmocka_unit_test(an_unsound_body_gets_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
