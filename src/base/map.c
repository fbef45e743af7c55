// Open addressing with backward-shift removal, so that there are no tombstones.
#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"

static size_t home_slot(const struct map *map, uint64_t key)
{
    key = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(key ^ key >> 32) & (map->capacity - 1);
}

// The key's slot, or the free one where it belongs.
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    if (key == 0) {
        return &map->entries[map->capacity];
    }
    size_t slot = home_slot(map, key);
    while (map->entries[slot].key != key && map->entries[slot].key != 0) {
        slot = (slot + 1) & (map->capacity - 1);
    }
    return &map->entries[slot];
}

static bool is_used(const struct map *map, const struct map_entry *entry)
{
    return entry->key != 0 || (map->has_zero_key && entry == &map->entries[map->capacity]);
}

static void grow(struct map *map)
{
    struct map old = *map;
    size_t capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = memory_allocate(capacity + 1, sizeof *map->entries);
    map->capacity = capacity;
    map_for_each (entry, &old) {
        *probe(map, entry->key) = *entry;
    }
    free(old.entries);
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!map->entries) {
        return NULL;
    }
    struct map_entry *entry = probe(map, key);
    return is_used(map, entry) ? &entry->value : NULL;
}

uint64_t *map_insert(struct map *map, uint64_t key)
{
    if (!map->entries || map->count * 4 >= map->capacity * 3) {
        grow(map);
    }
    struct map_entry *entry = probe(map, key);
    if (!is_used(map, entry)) {
        *entry = (struct map_entry){.key = key};
        map->has_zero_key |= key == 0;
        map->count++;
    }
    return &entry->value;
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? *value : 0;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key)) {
        return;
    }
    map->count--;
    if (key == 0) {
        map->has_zero_key = false;
        return;
    }
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t slot = (hole + 1) & mask; map->entries[slot].key; slot = (slot + 1) & mask) {
        size_t from_home = (slot - home_slot(map, map->entries[slot].key)) & mask;
        if (from_home >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->entries[hole].key = 0;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    size_t slot = previous ? (size_t)(previous - map->entries) + 1 : 0;
    for (; map->entries && slot <= map->capacity; slot++) {
        if (is_used(map, &map->entries[slot])) {
            return &map->entries[slot];
        }
    }
    return NULL;
}
