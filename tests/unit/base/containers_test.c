// The hash map against a plain table, and interning.
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/macros.h"

TEST(map_agrees_with_a_plain_table)
{
    enum {
        KEYS = 500
    };
    uint64_t table[KEYS] = {0};
    CLEANUP(map_free) struct map map = {0};
    unsigned seed = 1;
    for (uint64_t step = 1; step < 200000; step++) {
        uint64_t key = (uint64_t)rand_r(&seed) % KEYS;
        assert_int_equal(map_get(&map, key << 12), table[key]);
        table[key] = rand_r(&seed) % 3 ? step : 0;
        if (table[key]) {
            *map_insert(&map, key << 12) = step;
        } else {
            map_remove(&map, key << 12);
        }
    }
    size_t seen = 0;
    map_for_each (entry, &map) {
        assert_int_equal(entry->value, table[entry->key >> 12]);
        seen++;
    }
    assert_int_equal(seen, map.count);
}

TEST(equal_texts_share_a_number)
{
    CLEANUP(intern_free) struct intern table = {0};
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 5000; i++) {
            char text[32];
            int length = snprintf(text, sizeof text, "method number %d", i);
            bool added;
            assert_int_equal(intern_add(&table, text, (size_t)length, &added), i);
            assert_int_equal(added, round == 0);
        }
    }
    assert_string_equal(intern_string(&table, ""), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_a_plain_table),
        cmocka_unit_test(equal_texts_share_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
