// The dominator tree of a finished heap graph. One object dominates another if every path from a
// root to the other passes through it; it retains itself and all that it dominates. References
// from objects that only unknown roots reach, to objects that a real root reaches, do not count.
#pragma once

#include "heap/graph.h"

// Each array has an entry for each object.
struct heap_dominators {
    uint32_t *dominator; // the nearest one, or HEAP_NONE
    uint32_t *order;     // the objects, each followed by those that it dominates
    uint32_t *span;      // how many objects it retains
    uint64_t *retained;  // their bytes
};

// O(references x log objects). At its peak it takes 28 bytes an object and at most 4 a reference.
struct heap_dominators heap_dominators_find(const struct heap_graph *graph);
// Fits CLEANUP().
void heap_dominators_free(struct heap_dominators *tree);

typedef uint32_t heap_grouping(const void *context, uint32_t object);

// The bytes that each group's objects retain, where one that another of its group retains is
// counted once. Release with free().
uint64_t *heap_dominators_sum(const struct heap_dominators *tree, const struct heap_graph *graph,
                              heap_grouping *group_of, const void *context, size_t group_count);
