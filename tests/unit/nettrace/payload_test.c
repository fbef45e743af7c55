// The payload walker, on every type and on payloads that do not fit their fields.
#include "unit.h"

#include "transcript.h"

#define BYTES(text) text, sizeof(text) - 1

static const struct nettrace_field number = {"", NETTRACE_INT16, 0, NULL};
static const struct nettrace_field narrow = {"", NETTRACE_UTF8_UNIT, 0, NULL};
static const struct nettrace_field wide = {"", NETTRACE_UTF16_UNIT, 0, NULL};
static const struct nettrace_field nothing = {"", NETTRACE_OBJECT, 0, NULL};

TEST(each_type_is_decoded_and_no_shorter_payload_passes)
{
    static const struct {
        struct nettrace_field field;
        const char *payload;
        size_t size;
        const char *expected;
    } cases[] = {
        {{"", NETTRACE_BOOLEAN8, 0, NULL}, BYTES("\1"), " 1"},
        {{"", NETTRACE_BOOLEAN32, 0, NULL}, BYTES("\1\0\0\0"), " 1"},
        {{"", NETTRACE_INT8, 0, NULL}, BYTES("\x80"), " -128"},
        {{"", NETTRACE_UINT16, 0, NULL}, BYTES("\xff\xff"), " 65535"},
        {{"", NETTRACE_INT32, 0, NULL}, BYTES("\xfe\xff\xff\xff"), " -2"},
        {{"", NETTRACE_UINT32, 0, NULL}, BYTES("\0\0\0\x80"), " 2147483648"},
        {{"", NETTRACE_INT64, 0, NULL}, BYTES("\0\0\0\0\0\0\0\x80"), " -9223372036854775808"},
        {{"", NETTRACE_UINT64, 0, NULL}, BYTES("\0\0\0\0\0\0\0\x80"), " 9223372036854775808"},
        {{"", NETTRACE_FLOAT, 0, NULL}, BYTES("\0\0\xc0\x3f"), " 1.5"},
        {{"", NETTRACE_DOUBLE, 0, NULL}, BYTES("\0\0\0\0\0\0\4\xc0"), " -2.5"},
        {{"", NETTRACE_DATE_TIME, 0, NULL}, BYTES("\1\1\0\0\0\0\0\0"), " 257"},
        {{"", NETTRACE_GUID, 0, NULL}, BYTES("0123456789abcdef"), " '0123456789abcdef'"},
        {{"", NETTRACE_VARINT, 0, NULL}, BYTES("\x81\1"), " -65"},
        {{"", NETTRACE_UTF16_UNIT, 0, NULL}, BYTES("\xe9\0"), " 'é'"},
        {{"", NETTRACE_UTF16_STRING, 0, NULL}, BYTES("\x3d\xd8\0\xde\0\0"), " '😀'"},
        {{"", NETTRACE_ARRAY, 0, &narrow}, BYTES("\2\0é"), " 'é'"},
        {{"", NETTRACE_FIXED_ARRAY, 2, &wide}, BYTES("o\0k\0"), " 'ok'"},
        {{"", NETTRACE_RELATIVE_ARRAY, 0, &number}, BYTES("\1\0\4\0?\7\0\xff\xff"), " [ 7 -1 ]"},
        {{"", NETTRACE_ABSOLUTE_ARRAY, 0, &narrow}, BYTES("\5\0\2\0?ok"), " 'ok'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buffer_free) struct buffer out = {0};
        struct error error;
        for (size_t size = 0; size <= cases[i].size; size++) {
            buffer_truncate(&out, 0);
            assert_int_equal(nettrace_walk_payload(&cases[i].field, 1, cases[i].payload, size,
                                                   transcript_visit, &out, &error),
                             size == cases[i].size);
        }
        assert_string_equal(out.data, cases[i].expected);
    }
}

TEST(a_failure_closes_what_was_open)
{
    struct nettrace_field list = {"list", NETTRACE_ARRAY, 0, &number};
    struct nettrace_field object = {"object", NETTRACE_OBJECT, 1, &list};
    CLEANUP(buffer_free) struct buffer out = {0};
    struct error error;
    assert_false(
        nettrace_walk_payload(&object, 1, BYTES("\2\0\7\0"), transcript_visit, &out, &error));
    assert_string_equal(out.data, " object={ list=[ 7 ] }");
}

TEST(unknown_types_and_endless_empty_values_are_refused)
{
    struct nettrace_field unknown = {"", 99, 0, NULL};
    struct nettrace_field endless = {"", NETTRACE_ABSOLUTE_ARRAY, 0, &nothing};
    CLEANUP(buffer_free) struct buffer out = {0};
    struct error error;
    assert_false(nettrace_walk_payload(&unknown, 1, BYTES("1234"), transcript_visit, &out, &error));
    assert_string_equal(error.message, "a field has the unknown type 99");
    assert_false(
        nettrace_walk_payload(&endless, 1, BYTES("\0\0\1\0"), transcript_visit, &out, &error));
    assert_string_equal(error.message, "the payload has more values than its size allows");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_is_decoded_and_no_shorter_payload_passes),
        cmocka_unit_test(a_failure_closes_what_was_open),
        cmocka_unit_test(unknown_types_and_endless_empty_values_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
