// Finds loaded types in a module's lookup maps and in its hash table of instantiations and arrays.
#include "base/clock.h"
#include "runtime/state.h"

enum {

    MOST_BLOCKS = 4096,
    MOST_TYPES = 1 << 22,

    // A bucket array starts with its length, its successor and the mark that ends its chains.
    FIRST_BUCKET = 3,
    HASH_ATTEMPTS = 6,
    TYPE_DESC_BIT = 2,
    FLAG_BIT = 1,
};

// Moves to the next block of a LookupMap, which is indexed by a token's row.
static bool read_block(struct runtime *runtime, layout_values block)
{
    return layout_read_fields(&runtime->layout, runtime->process, block[MAP_NEXT], MAP_NEXT,
                              MAP_COUNT, block);
}

uint64_t tables_look_up(struct runtime *runtime, uint64_t module, uint32_t token)
{
    uint64_t row = token & TOKEN_ROW_MASK;
    layout_values block;
    block[MAP_NEXT] =
        layout_address(&runtime->layout, module,
                       token >> 24 == TABLE_TYPE_DEF ? MODULE_TYPE_DEFS : MODULE_TYPE_REFS);
    for (size_t i = 0; i < MOST_BLOCKS && read_block(runtime, block); i++) {
        if (row < block[MAP_COUNT]) {
            return word_at(runtime->process, block[MAP_ENTRIES], row * WORD) & ~(uint64_t)FLAG_BIT;
        }
        row -= block[MAP_COUNT];
    }
    return 0;
}

// Each row has a type of its own, so a handle that comes again shows a damaged map.
void tables_read_definitions(struct runtime *runtime, uint64_t module, address_list *handles)
{
    CLEANUP(map_free) struct map seen = {0};
    layout_values block;
    block[MAP_NEXT] = layout_address(&runtime->layout, module, MODULE_TYPE_DEFS);
    size_t total = 0;
    for (size_t i = 0;
         i < MOST_BLOCKS && read_block(runtime, block) && (total += block[MAP_COUNT]) <= MOST_TYPES;
         i++) {
        // A wrong count must not cost millions of reads that fail.
        uint64_t handle;
        for (uint64_t row = 0;
             row < block[MAP_COUNT] &&
             process_read(runtime->process, block[MAP_ENTRIES] + row * WORD, &handle, WORD);
             row++) {
            if (!handle) {
                continue;
            }
            if ((*map_insert(&seen, handle))++) {
                return;
            }
            array_push(handles, handle & ~(uint64_t)FLAG_BIT);
        }
    }
}

// False unless the entries are as many as the table says.
static bool read_hash(struct runtime *runtime, uint64_t table, address_list *handles)
{
    struct process *live = runtime->process;
    uint64_t buckets = field_at(runtime, table, HASH_BUCKETS);
    uint64_t count = field_at(runtime, table, HASH_COUNT);
    uint64_t length = word_at(live, buckets, 0);
    if (!length || length > MOST_TYPES || count > MOST_TYPES ||
        !(word_at(live, buckets, (uint64_t)(FIRST_BUCKET - 1) * WORD) & FLAG_BIT)) {
        return false;
    }
    uint64_t found = 0;
    uint64_t entry;
    for (uint64_t bucket = 0;
         bucket < length &&
         process_read(runtime->process, buckets + (FIRST_BUCKET + bucket) * WORD, &entry, WORD);
         bucket++) {
        // In a damaged table a chain may loop. It then meets the entry at a power of two again.
        uint64_t landmark = 0;
        for (uint64_t step = 1; entry && !(entry & FLAG_BIT); step++, found++) {
            if (entry == landmark || found == MOST_TYPES) {
                return false;
            }
            landmark = step & (step - 1) ? landmark : entry;
            array_push(handles, field_at(runtime, entry, HASH_ENTRY_VALUE) & ~(uint64_t)FLAG_BIT);
            entry = field_at(runtime, entry, HASH_ENTRY_NEXT);
        }
    }
    return found >= count;
}

// The entries of a table that is growing move from one bucket array to the next.
void tables_read_instantiations(struct runtime *runtime, uint64_t module, address_list *handles)
{
    size_t before = handles->count;
    for (int attempt = 0; attempt < HASH_ATTEMPTS; attempt++) {
        handles->count = before;
        process_cache_pages(runtime->process, true);
        uint64_t table = field_at(runtime, module, MODULE_INSTANTIATIONS);
        if (!table || read_hash(runtime, table, handles) || runtime->process->backend->is_frozen) {
            return;
        }
        clock_sleep(MILLISECOND << attempt);
    }
}

void runtime_list_types(struct runtime *runtime, runtime_types *types)
{
    runtime_change_count(runtime);
    runtime->listing_began_at = clock_now();
    CLEANUP(array_free) address_list modules = {0};
    CLEANUP(array_free) address_list handles = {0};
    runtime_list_modules(runtime, &modules);
    process_cache_pages(runtime->process, true);
    array_for_each (module, &modules) {
        tables_read_definitions(runtime, *module, &handles);
        tables_read_instantiations(runtime, *module, &handles);
    }
    // A page may have been cached before a type in it was built.
    process_cache_pages(runtime->process, true);
    CLEANUP(map_free) struct map seen = {0};
    array_for_each (handle, &handles) {
        bool is_new = !(*handle & TYPE_DESC_BIT) && (*map_insert(&seen, *handle))++ == 0;
        struct runtime_type *type = is_new ? runtime_type_at(runtime, *handle) : NULL;
        if (type) {
            array_push(types, type);
        }
    }
    process_cache_pages(runtime->process, false);
    runtime->listed_at = clock_now();
}

static struct runtime_type *search(struct runtime *runtime, const char *name)
{
    uint32_t token = module_find_definition(runtime, runtime->core, name);
    if (token) {
        return runtime_type_at(runtime, tables_look_up(runtime, runtime->core->wire.id, token));
    }
    CLEANUP(array_free) runtime_types types = {0};
    runtime_list_types(runtime, &types);
    array_for_each (type, &types) {
        if (runtime_type_name(runtime, *type) == name) {
            return *type;
        }
    }
    return NULL;
}

struct runtime_type *runtime_find_type(struct runtime *runtime, const char *name)
{
    name = intern_string(&runtime->texts, name);
    struct runtime_type *type = map_get_pointer(&runtime->types_by_name, (uintptr_t)name);
    if (!type || type->is_unloaded) {
        type = search(runtime, name);
        map_put_pointer(&runtime->types_by_name, (uintptr_t)name, type);
    }
    return type;
}
