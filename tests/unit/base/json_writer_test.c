// The JSON writer's punctuation, numbers and escapes.
#include <math.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "unit.h"

static char *written;
static size_t written_size;

static struct json_writer begin(void)
{
    return (struct json_writer){.out = open_memstream(&written, &written_size)};
}

static void expect(struct json_writer *json, const char *text)
{
    fclose(json->out);
    assert_string_equal(written, text);
    free(written);
}

TEST(commas_and_newlines_come_by_themselves)
{
    struct json_writer json = begin();
    json_begin_object(&json, NULL);
    json_begin_array(&json, "empty");
    json_end_array(&json);
    json_begin_array(&json, "list");
    json_write_bool(&json, NULL, true);
    json_begin_object(&json, NULL);
    json_end_object(&json);
    json_write_string(&json, NULL, NULL);
    json_end_array(&json);
    json_write_bool(&json, "last", false);
    json_end_object(&json);
    json_write_null(&json, NULL);
    expect(&json, "{\"empty\":[],\"list\":[true,{},null],\"last\":false}\nnull\n");
}

TEST(numbers_are_exact)
{
    struct json_writer json = begin();
    json_begin_array(&json, NULL);
    json_write_unsigned(&json, NULL, 0);
    json_write_unsigned(&json, NULL, UINT64_MAX);
    json_write_signed(&json, NULL, INT64_MIN);
    json_write_double(&json, NULL, 0.1);
    json_write_double(&json, NULL, 0.1 + 0.2);
    json_write_double(&json, NULL, NAN);
    json_end_array(&json);
    expect(&json, "[0,18446744073709551615,-9223372036854775808,0.1,0.30000000000000004,null]\n");
}

TEST(keys_and_texts_are_escaped)
{
    struct json_writer json = begin();
    json_begin_object(&json, NULL);
    json_write_string(&json, "\"\\", "</script>\n\033\xc2\x9b\u2028\xff\u00e9\U0001f600");
    json_end_object(&json);
    expect(&json, "{\"\\\"\\\\\":\"\\u003c/script>\\u000a\\u001b\\u009b\\u2028\\ufffd"
                  "\u00e9\U0001f600\"}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_and_newlines_come_by_themselves),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(keys_and_texts_are_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
