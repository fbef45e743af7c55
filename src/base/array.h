// The one growable array. A zeroed one is empty; growth moves the items.
// The macros evaluate `array` more than once.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

// Makes room for `wanted` items in all.
#define array_reserve(array, wanted)                                                               \
    ((wanted) > (array)->capacity                                                                  \
         ? (void)((array)->items = array_grow((array)->items, &(array)->capacity, (wanted),        \
                                              sizeof *(array)->items))                             \
         : (void)0)

#define array_push(array, ...)                                                                     \
    do {                                                                                           \
        __typeof__(*(array)->items) pushed_item = (__VA_ARGS__);                                   \
        array_reserve(array, (array)->count + 1);                                                  \
        (array)->items[(array)->count++] = pushed_item;                                            \
    } while (0)

// Declares `item`, a pointer to each item in turn.
#define array_for_each(item, array)                                                                \
    for (__typeof__(&*(array)->items) item = (array)->items;                                       \
         item && item < (array)->items + (array)->count; item++)

#define array_sort(array, compare)                                                                 \
    array_sort_items((array)->items, (array)->count, sizeof *(array)->items, compare)

// In an array of sorted ranges, the index of the first that ends after the address, or the count.
// `end_of` is given a pointer to an item.
#define array_first_ending_after(array, address, end_of)                                           \
    array_search_ends((array)->items, (array)->count, sizeof *(array)->items, address, end_of)

// Takes a pointer to any ARRAY and leaves it empty. Fits CLEANUP().
void array_free(void *array);

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));
void array_sort_items(void *items, size_t count, size_t item_size,
                      int (*compare)(const void *, const void *));

// Inline, with `end_of`: unwinding searches once for each frame.
static inline size_t array_search_ends(const void *items, size_t count, size_t item_size,
                                       uint64_t address, uint64_t (*end_of)(const void *item))
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (end_of((const char *)items + middle * item_size) > address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}
