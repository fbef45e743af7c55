// The byte cursor and Unicode conversion, against the compiler's own encodings.
#include "unit.h"

#include <uchar.h>

#include "base/unicode.h"

TEST(a_failed_cursor_stays_failed_and_keeps_its_position)
{
    struct cursor cursor = cursor_make("\xe5\x8e\x26\x01\x02", 5);
    assert_int_equal(cursor_varint(&cursor), 624485);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor.position, 3);
}

TEST(utf16_goes_both_ways)
{
    static const char16_t wide[] = u"aé漢😀";
    CLEANUP(buffer_free) struct buffer out = {0};
    struct cursor cursor = cursor_make(wide, sizeof wide);
    assert_true(utf16_read_string(&cursor, &out));
    assert_string_equal(buffer_text(&out), "aé漢😀");
    buffer_truncate(&out, 0);
    assert_int_equal(utf16_from_utf8(&out, "aé漢😀"), 5);
    assert_memory_equal(out.data, wide, 10);
}

TEST(malformed_and_control_text_is_replaced)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    utf16_to_utf8(&out, (const uint16_t[]){0xd800, 'x'}, 2);
    utf8_append_printable(&out, "\033[2J\xc0\xaf\xe2");
    assert_string_equal(buffer_text(&out), "\ufffdx\ufffd[2J\ufffd\ufffd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_cursor_stays_failed_and_keeps_its_position),
        cmocka_unit_test(utf16_goes_both_ways),
        cmocka_unit_test(malformed_and_control_text_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
