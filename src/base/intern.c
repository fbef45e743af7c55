// Interning on top of the hash map: strings with the same hash take the keys that follow it.
#include "base/intern.h"

#include <string.h>

#include "base/cursor.h"
#include "base/macros.h"

uint64_t intern_hash(const void *bytes, size_t size)
{
    const uint64_t multiplier = UINT64_C(0xff51afd7ed558ccd);
    struct cursor cursor = cursor_make(bytes, size);
    uint64_t hash = size * multiplier;
    while (cursor_remaining(&cursor) >= 8) {
        hash = (hash ^ cursor_u64(&cursor)) * multiplier;
        hash ^= hash >> 29;
    }
    hash = (hash ^ cursor_integer(&cursor, size % 8)) * multiplier;
    return hash ^ hash >> 29;
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t size, bool *added)
{
    for (uint64_t key = intern_hash(bytes, size);; key++) {
        uint64_t *number_plus_one = map_insert(&table->by_hash, key);
        bool is_new = *number_plus_one == 0;
        if (is_new) {
            struct intern_entry entry = {arena_copy(&table->storage, bytes, size), size};
            array_push(&table->entries, entry);
            *number_plus_one = table->entries.count;
        }
        const struct intern_entry *entry = &table->entries.items[*number_plus_one - 1];
        if (entry->size == size && (size == 0 || memcmp(entry->bytes, bytes, size) == 0)) {
            if (added) {
                *added = is_new;
            }
            return (uint32_t)(*number_plus_one - 1);
        }
    }
}

const char *intern_string(struct intern *table, const char *text)
{
    uint32_t number = intern_add(table, text, strlen(text), NULL);
    return table->entries.items[number].bytes;
}

void intern_free(struct intern *table)
{
    array_free(&table->entries);
    map_free(&table->by_hash);
    arena_free(&table->storage);
}
