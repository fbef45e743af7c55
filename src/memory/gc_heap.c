// Follows GcDacVars, the table that the GC keeps for debuggers, to each generation's segments. A
// region is a segment too. The process runs meanwhile, so a walk that meets a GC is repeated.
#include "base/clock.h"
#include "base/map.h"
#include "memory/owners.h"

#define GC_WAIT (2 * SECOND)

// The words of GcDacVars (gcinterface.dacvars.def). All but the first three are addresses.
enum {
    VARIABLE_VERSION = 0,
    VARIABLE_GENERATION_SIZE = 1,
    VARIABLE_GENERATION_COUNT = 2,
    VARIABLE_GENERATION_TABLE = 6, // 0 under Server GC
    VARIABLE_OLDEST_GENERATION = 7,
    VARIABLE_EPHEMERAL_SEGMENT = 10,
    VARIABLE_ALLOCATED = 15,
    VARIABLE_HEAP_COUNT = 22,
    VARIABLE_HEAPS = 23,
    VARIABLE_CHANGES_UNDER_WAY = 24,
    VARIABLE_HEAP_OFFSETS = 30,
    VARIABLE_GENERATION_OFFSETS = 31,
    VARIABLE_BOOKKEEPING = 32,
    VARIABLE_COUNT,
};

// Indexes into the two tables of offsets.
enum {
    HEAP_ALLOCATED = 0,
    HEAP_EPHEMERAL_SEGMENT = 1,
    HEAP_GENERATION_TABLE = 18,
    HEAP_FIELD_COUNT,
    GENERATION_FIRST_SEGMENT = 1,
    GENERATION_START = 2, // -1 with regions
    GENERATION_FIELD_COUNT,
};

enum {
    MAJOR_VERSION = 2,
    OLDEST_GENERATION = 2,
    GENERATION_COUNT = 5,
    SEGMENT_FROZEN = 1,
    SEGMENT_HEADER_LIMIT = 64 * 1024,
    MOST_HEAPS = 1024,
    MOST_SEGMENTS = 1 << 20,
};

struct segment {
    uint64_t allocated;
    uint64_t committed;
    uint64_t reserved;
    uint64_t used;
    uint64_t first_object;
    uint64_t flags;
    uint64_t next;
};

// The head of the block that holds the card table and the GC's other tables.
struct bookkeeping {
    uint64_t references;
    uint64_t size;
    uint64_t older;
    uint64_t lowest; // of the addresses that it covers
    uint64_t highest;
    uint64_t brick_table;
};

struct heap {
    uint64_t generations;
    uint64_t ephemeral_segment;
    uint64_t allocated; // in that segment, whose own field lags
};

struct claim {
    uint64_t begin;
    uint64_t end;
    enum memory_part part;
};

struct walk {
    struct access *access;
    const uint64_t *variables;
    int32_t generation_offsets[GENERATION_FIELD_COUNT];
    bool has_regions;
    ARRAY(struct claim) claims;
    uint64_t lowest; // of the segments seen, but for frozen ones
    uint64_t highest;
    bool failed; // stays set, so that a group of reads is checked once
};

static uint64_t read_integer(struct walk *walk, uint64_t address, size_t size)
{
    uint64_t value = 0;
    walk->failed = walk->failed || !access_read(walk->access, address, &value, size);
    return value;
}

static uint64_t read_word(struct walk *walk, uint64_t address)
{
    return read_integer(walk, address, sizeof(uint64_t));
}

static bool find_variables(struct walk *walk, const runtime_globals *globals)
{
    size_t matches = 0;
    for (size_t i = 0; i + VARIABLE_COUNT <= globals->count; i++) {
        const uint64_t *words = &globals->items[i];
        uint32_t oldest;
        if ((words[VARIABLE_VERSION] & ~UINT64_C(0xff00)) == MAJOR_VERSION &&
            words[VARIABLE_GENERATION_SIZE] >= 64 && words[VARIABLE_GENERATION_SIZE] <= 1024 &&
            words[VARIABLE_GENERATION_COUNT] == GENERATION_COUNT &&
            access_read(walk->access, words[VARIABLE_OLDEST_GENERATION], &oldest, sizeof oldest) &&
            oldest == OLDEST_GENERATION) {
            walk->variables = words;
            matches++;
        }
    }
    if (matches != 1 || !access_read(walk->access, walk->variables[VARIABLE_GENERATION_OFFSETS],
                                     walk->generation_offsets, sizeof walk->generation_offsets)) {
        return false;
    }
    walk->has_regions = walk->generation_offsets[GENERATION_START] < 0;
    return true;
}

static uint64_t read_generation(struct walk *walk, const struct heap *heap, unsigned generation,
                                unsigned field)
{
    return read_word(walk, heap->generations +
                               generation * walk->variables[VARIABLE_GENERATION_SIZE] +
                               (uint64_t)walk->generation_offsets[field]);
}

static void add_claim(struct walk *walk, uint64_t begin, uint64_t end, enum memory_part part)
{
    walk->failed |= begin > end || walk->claims.count >= MOST_SEGMENTS;
    array_push(&walk->claims, (struct claim){begin, end, part});
}

static void add_segment(struct walk *walk, const struct heap *heap, unsigned generation,
                        uint64_t address, const struct segment *segment)
{
    bool is_ephemeral = address == heap->ephemeral_segment;
    uint64_t end = is_ephemeral ? heap->allocated : segment->allocated;
    walk->failed |= end > segment->reserved || segment->committed > segment->reserved;
    if (segment->flags & SEGMENT_FROZEN) {
        add_claim(walk, segment->first_object, end, PART_FROZEN_OBJECTS);
        return;
    }
    walk->lowest = MINIMUM(walk->lowest, segment->first_object);
    walk->highest = MAXIMUM(walk->highest, segment->reserved);
    // Without regions, the young generations are the end of one of generation 2's segments.
    for (unsigned young = 0; is_ephemeral && !walk->has_regions && young < OLDEST_GENERATION;
         young++) {
        uint64_t start = read_generation(walk, heap, young, GENERATION_START);
        add_claim(walk, start, end, PART_GEN0 + young);
        end = start;
    }
    add_claim(walk, segment->first_object, end, PART_GEN0 + generation);
    if (!walk->has_regions) {
        walk->failed |= segment->first_object - address > SEGMENT_HEADER_LIMIT;
        add_claim(walk, address, segment->reserved, PART_GC_FREE);
    }
}

// Youngest first, so that a region that is promoted meanwhile is seen twice rather than never.
static void walk_heap(struct walk *walk, const struct heap *heap)
{
    bool met_ephemeral = false;
    for (unsigned generation = walk->has_regions ? 0 : OLDEST_GENERATION;
         generation < GENERATION_COUNT; generation++) {
        CLEANUP(map_free) struct map seen = {0};
        uint64_t address = read_generation(walk, heap, generation, GENERATION_FIRST_SEGMENT);
        walk->failed |= address == 0;
        while (address && !walk->failed) {
            struct segment segment;
            if ((*map_insert(&seen, address))++ ||
                !access_read(walk->access, address, &segment, sizeof segment)) {
                walk->failed = true;
                return;
            }
            met_ephemeral |= address == heap->ephemeral_segment;
            add_segment(walk, heap, generation, address, &segment);
            address = segment.next;
        }
    }
    walk->failed |= !met_ephemeral;
}

static void walk_server_heaps(struct walk *walk)
{
    uint32_t offsets[HEAP_FIELD_COUNT] = {0};
    uint64_t count = read_integer(walk, walk->variables[VARIABLE_HEAP_COUNT], sizeof(int32_t));
    uint64_t heaps = read_word(walk, walk->variables[VARIABLE_HEAPS]);
    walk->failed |=
        count == 0 || count > MOST_HEAPS ||
        !access_read(walk->access, walk->variables[VARIABLE_HEAP_OFFSETS], offsets, sizeof offsets);
    for (uint64_t i = 0; i < count && !walk->failed; i++) {
        uint64_t heap = read_word(walk, heaps + i * sizeof heap);
        walk_heap(walk, &(struct heap){heap + offsets[HEAP_GENERATION_TABLE],
                                       read_word(walk, heap + offsets[HEAP_EPHEMERAL_SEGMENT]),
                                       read_word(walk, heap + offsets[HEAP_ALLOCATED])});
    }
}

static void check_no_gc(struct walk *walk)
{
    if (read_integer(walk, walk->variables[VARIABLE_CHANGES_UNDER_WAY], sizeof(int32_t))) {
        walk->failed = true;
    }
}

static bool walk_heaps(struct walk *walk)
{
    const uint64_t *variables = walk->variables;
    walk->failed = false;
    walk->claims.count = 0;
    walk->lowest = UINT64_MAX;
    walk->highest = 0;
    check_no_gc(walk);
    if (variables[VARIABLE_GENERATION_TABLE]) {
        walk_heap(walk, &(struct heap){variables[VARIABLE_GENERATION_TABLE],
                                       read_word(walk, variables[VARIABLE_EPHEMERAL_SEGMENT]),
                                       read_word(walk, variables[VARIABLE_ALLOCATED])});
    } else {
        walk_server_heaps(walk);
    }
    check_no_gc(walk);
    return !walk->failed;
}

static bool claim_bookkeeping(struct walk *walk, struct space *space)
{
    uint64_t start = read_word(walk, walk->variables[VARIABLE_BOOKKEEPING]);
    struct bookkeeping head;
    if (!access_read(walk->access, start, &head, sizeof head) ||
        !space_is_anonymous(space, start, start + head.size) ||
        head.brick_table - start >= head.size || head.lowest > walk->lowest ||
        head.highest < walk->highest) {
        return false;
    }
    space_claim(space, start, start + head.size, PART_GC_BOOKKEEPING);
    // All regions come from one reservation, whereas others' mappings lie between segments.
    if (walk->has_regions) {
        space_claim(space, head.lowest, head.highest, PART_GC_FREE);
    }
    return true;
}

bool gc_heap_claim(struct space *space, struct access *access, const runtime_globals *globals,
                   struct error *error)
{
    struct walk walk = {.access = access};
    if (!find_variables(&walk, globals)) {
        return error_set(error, "the GC heap is counted as unidentified: this runtime's GC is not "
                                "laid out as in .NET 8 to 10, or has not started");
    }
    uint64_t deadline = clock_now() + GC_WAIT;
    while (!walk_heaps(&walk)) {
        if (clock_now() >= deadline || !target_is_alive(access->target)) {
            array_free(&walk.claims);
            return error_set(error, "the GC heap is counted as unidentified: a long GC is under "
                                    "way, or its lists are not as in .NET 8 to 10; try again");
        }
        clock_sleep(MILLISECOND);
    }
    array_for_each (claim, &walk.claims) {
        space_claim(space, claim->begin, claim->end, claim->part);
    }
    array_free(&walk.claims);
    return claim_bookkeeping(&walk, space) ||
           error_set(error,
                     "the GC's bookkeeping%s counted as unidentified: its card table was "
                     "not recognised",
                     walk.has_regions ? " and free regions are" : " is");
}
