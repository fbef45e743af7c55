// A module's tables of types, in made-up memory.
#include "made_up_memory.h"
#include "runtime/state.h"
#include "unit.h"

enum {
    MODULE = 0x10000,
    TABLE = 0x20000,
    BUCKETS = 0x30000,
    ENTRIES = 0x40000,
    ENTRY_SIZE = 16,
    CHAIN_LENGTH = 5,
    END_OF_CHAIN = 1,
};

static void put(struct process *memory, uint64_t address, uint64_t word)
{
    made_up_memory_put(memory, address, &word, sizeof word);
}

// Returns how many handles are listed from one chain, whose last entry leads to `last_link`.
static size_t count_handles(uint64_t last_link)
{
    CLEANUP(process_close) struct process memory = made_up_memory();
    struct runtime runtime = {.process = &memory, .layout = layout_built_in(false)};
    put(&memory, layout_address(&runtime.layout, MODULE, MODULE_INSTANTIATIONS), TABLE);
    put(&memory, layout_address(&runtime.layout, TABLE, HASH_BUCKETS), BUCKETS);
    put(&memory, layout_address(&runtime.layout, TABLE, HASH_COUNT), CHAIN_LENGTH);
    const uint64_t buckets[] = {1, 0, END_OF_CHAIN, ENTRIES};
    made_up_memory_put(&memory, BUCKETS, buckets, sizeof buckets);
    for (uint64_t i = 0; i < CHAIN_LENGTH; i++) {
        uint64_t entry = ENTRIES + i * ENTRY_SIZE;
        put(&memory, entry, 0x900000 + i * WORD);
        put(&memory, entry + WORD, i + 1 < CHAIN_LENGTH ? entry + ENTRY_SIZE : last_link);
    }
    CLEANUP(array_free) address_list handles = {0};
    tables_read_instantiations(&runtime, MODULE, &handles);
    return handles.count;
}

TEST(lists_each_entry_of_a_chain)
{
    assert_int_equal(count_handles(END_OF_CHAIN), CHAIN_LENGTH);
}

TEST(leaves_a_chain_that_loops)
{
    for (uint64_t i = 0; i < CHAIN_LENGTH; i++) {
        assert_in_range(count_handles(ENTRIES + i * ENTRY_SIZE), CHAIN_LENGTH, 3 * CHAIN_LENGTH);
    }
}

TEST(leaves_a_map_that_repeats_itself)
{
    CLEANUP(process_close) struct process memory = made_up_memory();
    struct runtime runtime = {.process = &memory, .layout = layout_built_in(false)};
    runtime.layout.offsets[MODULE_TYPE_DEFS] = WORD; // a real one is searched for
    const uint64_t rows[] = {0, 0x900000, 0, 0x900008, 0x900000, 0x900010};
    uint64_t map = layout_address(&runtime.layout, MODULE, MODULE_TYPE_DEFS);
    put(&memory, layout_address(&runtime.layout, map, MAP_NEXT), 0);
    put(&memory, layout_address(&runtime.layout, map, MAP_ENTRIES), ENTRIES);
    put(&memory, layout_address(&runtime.layout, map, MAP_COUNT), sizeof rows / WORD);
    made_up_memory_put(&memory, ENTRIES, rows, sizeof rows);
    CLEANUP(array_free) address_list handles = {0};
    tables_read_definitions(&runtime, MODULE, &handles);
    assert_int_equal(handles.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_each_entry_of_a_chain),
        cmocka_unit_test(leaves_a_chain_that_loops),
        cmocka_unit_test(leaves_a_map_that_repeats_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
