// A tree of addresses, and the search through mappings and symbols that names each one once.
#include "profile/address_stacks.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/memory.h"

struct frame {
    uint64_t pid;
    uint64_t address;
};

uint32_t address_stacks_add(struct address_stacks *stacks, uint64_t pid, const uint64_t *addresses,
                            size_t count)
{
    uint32_t stack = 0;
    while (count > 0) {
        struct frame key = {pid, addresses[--count]};
        uint32_t frame = intern_add(&stacks->frames, &key, sizeof key, NULL);
        uint64_t *found = map_insert(&stacks->nodes_by_parent, map_pair(stack, frame));
        if (!*found) {
            array_push(&stacks->nodes, (struct profile_stack){stack, frame});
            *found = stacks->nodes.count;
        }
        stack = (uint32_t)*found;
    }
    return stack;
}

void address_stacks_describe(struct address_stacks *stacks, uint64_t symbol,
                             struct address_function function)
{
    array_push(&stacks->functions, function);
    *map_insert(&stacks->functions_by_symbol, symbol) = stacks->functions.count;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct address_range *a = left;
    const struct address_range *b = right;
    if (a->owner != b->owner) {
        return a->owner < b->owner ? -1 : 1;
    }
    return (a->start > b->start) - (a->start < b->start);
}

static const struct address_range *find_range(const struct address_range *sorted, size_t count,
                                              uint64_t owner, uint64_t address)
{
    struct address_range key = {.owner = owner, .start = address};
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_ranges(&sorted[middle], &key) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const struct address_range *range = low > 0 ? &sorted[low - 1] : NULL;
    return range && range->owner == owner && address <= range->last ? range : NULL;
}

static uint32_t locate(const struct address_stacks *stacks, struct profile *profile,
                       const struct frame *frame)
{
    const struct address_range *mapping =
        find_range(stacks->mappings.items, stacks->mappings.count, frame->pid, frame->address);
    const struct address_range *symbol =
        mapping
            ? find_range(stacks->symbols.items, stacks->symbols.count, mapping->id, frame->address)
            : NULL;
    const char *module = mapping ? file_base_name(mapping->name) : "";
    struct profile_function function = {PROFILE_UNKNOWN_NAME, module, "", CODE_KIND_UNKNOWN};
    CLEANUP(buffer_free) struct buffer name = {0};
    uint32_t line = 0;
    if (symbol) {
        function.name = symbol->name;
        function.kind = CODE_KIND_NATIVE;
        uint64_t described = map_get(&stacks->functions_by_symbol, symbol->id);
        if (described) {
            function.kind = stacks->functions.items[described - 1].kind;
            function.file = stacks->functions.items[described - 1].file;
            line = (uint32_t)(frame->address - symbol->start);
        }
    } else if (*module) {
        buffer_append_format(&name, "%s+0x%" PRIx64, module,
                             frame->address - mapping->start + mapping->file_offset);
        function.name = buffer_text(&name);
        function.kind = CODE_KIND_NATIVE;
    }
    return profile_add_location(profile, profile_add_function(profile, &function), line);
}

void address_stacks_resolve(struct address_stacks *stacks, struct profile *profile)
{
    map_free(&stacks->nodes_by_parent);
    array_sort(&stacks->mappings, compare_ranges);
    array_sort(&stacks->symbols, compare_ranges);
    size_t frame_count = stacks->frames.entries.count;
    CLEANUP(cleanup_free) uint32_t *locations = memory_allocate(frame_count, sizeof *locations);
    for (size_t i = 0; i < frame_count; i++) {
        locations[i] = locate(stacks, profile, stacks->frames.entries.items[i].bytes);
    }
    CLEANUP(cleanup_free)
    uint32_t *numbers = memory_allocate(stacks->nodes.count + 1, sizeof *numbers);
    for (size_t i = 0; i < stacks->nodes.count; i++) {
        struct profile_stack node = stacks->nodes.items[i];
        numbers[i + 1] = profile_add_stack(profile, numbers[node.parent], locations[node.location]);
    }
    profile_renumber_stacks(profile, numbers);
}

void address_stacks_free(struct address_stacks *stacks)
{
    map_free(&stacks->nodes_by_parent);
    array_free(&stacks->nodes);
    intern_free(&stacks->frames);
    map_free(&stacks->functions_by_symbol);
    array_free(&stacks->functions);
    array_free(&stacks->symbols);
    array_free(&stacks->mappings);
}
