// The one hash map: 64-bit keys to 64-bit values, by linear probing. A zeroed one is empty.
// For longer keys, turn them into numbers with base/intern.h.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t value;
};

struct map {
    struct map_entry *entries; // `capacity` slots, where key 0 means free; then one for key 0
    size_t capacity;
    size_t count;
    bool has_zero_key;
};

// A pointer to a value lasts until the next insertion or removal.
uint64_t *map_find(const struct map *map, uint64_t key);
// Finds the key, or adds it with the value 0.
uint64_t *map_insert(struct map *map, uint64_t key) __attribute__((returns_nonnull));
// The key's value, or 0.
uint64_t map_get(const struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
// Leaves it empty. Fits CLEANUP().
void map_free(struct map *map);

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key);
}

static inline void map_put_pointer(struct map *map, uint64_t key, const void *pointer)
{
    *map_insert(map, key) = (uintptr_t)pointer;
}

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

// Declares `entry`, a pointer to each entry in no set order. No insertion or removal meanwhile.
#define map_for_each(entry, map)                                                                   \
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);
