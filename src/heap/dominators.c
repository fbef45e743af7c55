// Lengauer and Tarjan's algorithm with path compression. Semi-NCA is shorter, but quadratic on a
// long list whose last node holds many shared objects. Vertices are numbered in depth-first order;
// vertex 0 stands above all roots.
#include "heap/dominators.h"

#include <stdlib.h>

#include "base/memory.h"

// All arrays but `number` are indexed by vertex.
struct search {
    const struct heap_graph *graph;
    uint32_t count;          // of vertices
    uint32_t first_unrooted; // this and later vertices are reached from unknown roots only
    uint32_t *number;        // each object's vertex; once that is not needed, evaluate()'s stack
    uint32_t *object;
    uint32_t *ancestor; // at first the parent
    uint32_t *semi;
    // Until its vertex is linked: the head of its bucket. Then: the vertex with the least `semi` on
    // the way to its `ancestor`.
    uint32_t *label;
    uint32_t *dominator; // while its vertex is in a bucket, the next one there
    uint32_t *first_source;
    uint32_t *sources; // of the references from later vertices; earlier ones go straight to `semi`
};

static uint32_t *allocate_indices(size_t count)
{
    return memory_allocate(count, sizeof(uint32_t));
}

// The parents are the stack, and `semi` holds each vertex's next reference.
static void number_from(struct search *search, uint32_t start)
{
    const struct heap_graph *graph = search->graph;
    uint32_t vertex = 0;
    for (uint32_t target = start;; target = graph->references.items[search->semi[vertex]++]) {
        if (search->number[target] == 0) {
            search->ancestor[search->count] = vertex;
            vertex = search->count++;
            search->number[target] = vertex;
            search->object[vertex] = target;
            search->semi[vertex] = graph->objects.items[target].first_reference;
        }
        while (vertex != 0 &&
               search->semi[vertex] == heap_graph_references_end(graph, search->object[vertex])) {
            search->semi[vertex] = search->ancestor[vertex];
            vertex = search->ancestor[vertex];
        }
        if (vertex == 0) {
            return;
        }
    }
}

static void number_vertices(struct search *search)
{
    search->count = 1;
    search->first_unrooted = 1;
    array_for_each (root, &search->graph->roots) {
        number_from(search, root->object);
        search->semi[search->number[root->object]] = 0;
        if (root->kind != HEAP_ROOT_UNKNOWN) {
            search->first_unrooted = search->count;
        }
    }
}

// Without `sources`, counts each vertex's; with it, fills each vertex's range from its end.
static void visit_references(struct search *search)
{
    const struct heap_graph *graph = search->graph;
    for (uint32_t object = 0; object < graph->objects.count; object++) {
        uint32_t source = search->number[object];
        heap_for_each_reference (index, graph, object) {
            uint32_t target = search->number[graph->references.items[index]];
            if (source < target) {
                search->semi[target] = MINIMUM(search->semi[target], source);
            } else if (source >= search->first_unrooted && target < search->first_unrooted) {
                continue;
            } else if (search->sources) {
                search->sources[--search->first_source[target]] = source;
            } else {
                search->first_source[target]++;
            }
        }
    }
}

static void collect_sources(struct search *search)
{
    search->first_source = allocate_indices((size_t)search->count + 1);
    visit_references(search);
    for (size_t vertex = 1; vertex <= search->count; vertex++) {
        search->first_source[vertex] += search->first_source[vertex - 1];
    }
    search->sources = allocate_indices(search->first_source[search->count]);
    visit_references(search);
}

// The vertex of least `semi` among `vertex` and its ancestors that come after `current`.
static uint32_t evaluate(struct search *search, uint32_t vertex, uint32_t current)
{
    uint32_t *stack = search->number;
    size_t depth = 0;
    for (uint32_t next = vertex; search->ancestor[next] > current; next = search->ancestor[next]) {
        stack[depth++] = next;
    }
    while (depth > 0) {
        uint32_t below = stack[--depth];
        uint32_t above = search->ancestor[below];
        if (search->semi[search->label[above]] < search->semi[search->label[below]]) {
            search->label[below] = search->label[above];
        }
        search->ancestor[below] = search->ancestor[above];
    }
    return search->label[vertex];
}

static void empty_bucket(struct search *search, uint32_t owner)
{
    for (uint32_t vertex = search->label[owner], next; vertex != 0; vertex = next) {
        next = search->dominator[vertex];
        uint32_t least = evaluate(search, vertex, owner);
        search->dominator[vertex] = search->semi[least] < owner ? least : owner;
    }
}

static void find_dominators(struct search *search)
{
    for (uint32_t vertex = search->count - 1; vertex > 0; vertex--) {
        empty_bucket(search, vertex);
        uint32_t semi = search->semi[vertex];
        for (uint32_t index = search->first_source[vertex];
             index < search->first_source[vertex + 1]; index++) {
            if (search->sources[index] != vertex) {
                uint32_t least = evaluate(search, search->sources[index], vertex);
                semi = MINIMUM(semi, search->semi[least]);
            }
        }
        search->semi[vertex] = semi;
        search->label[vertex] = vertex;
        search->dominator[vertex] = search->label[semi];
        search->label[semi] = vertex;
    }
    empty_bucket(search, 0);
    for (uint32_t vertex = 1; vertex < search->count; vertex++) {
        if (search->dominator[vertex] != search->semi[vertex]) {
            search->dominator[vertex] = search->dominator[search->dominator[vertex]];
        }
    }
}

// A dominator comes before what it dominates, so one pass each way does for a walk of the tree.
static void fill_tree(const struct search *search, struct heap_dominators *tree)
{
    for (uint32_t vertex = search->count - 1; vertex > 0; vertex--) {
        uint32_t object = search->object[vertex];
        uint32_t above = search->object[search->dominator[vertex]];
        tree->dominator[object] = above;
        tree->span[object]++;
        tree->retained[object] += heap_graph_size(search->graph, object);
        if (above != HEAP_NONE) {
            tree->span[above] += tree->span[object];
            tree->retained[above] += tree->retained[object];
        }
    }
    // Once a vertex is placed, its entry in `dominator` is the place for its next child.
    uint32_t *next_place = search->dominator;
    tree->order = allocate_indices(search->count);
    for (uint32_t vertex = 1; vertex < search->count; vertex++) {
        uint32_t *place = &next_place[search->dominator[vertex]];
        tree->order[*place] = search->object[vertex];
        next_place[vertex] = *place + 1;
        *place += tree->span[search->object[vertex]];
    }
}

struct heap_dominators heap_dominators_find(const struct heap_graph *graph)
{
    size_t count = graph->objects.count + 1;
    CLEANUP(cleanup_free) uint32_t *object = allocate_indices(count);
    CLEANUP(cleanup_free) uint32_t *dominator = allocate_indices(count);
    struct search search = {
        .graph = graph,
        .number = allocate_indices(count),
        .object = object,
        .ancestor = allocate_indices(count),
        .semi = allocate_indices(count),
        .label = allocate_indices(count),
        .dominator = dominator,
    };
    object[0] = HEAP_NONE;
    number_vertices(&search);
    collect_sources(&search);
    find_dominators(&search);
    uint32_t *spent[] = {search.number, search.ancestor,     search.semi,
                         search.label,  search.first_source, search.sources};
    for (size_t index = 0; index < COUNT_OF(spent); index++) {
        free(spent[index]);
    }
    struct heap_dominators tree = {
        .dominator = allocate_indices(count),
        .span = allocate_indices(count),
        .retained = memory_allocate(count, sizeof *tree.retained),
    };
    fill_tree(&search, &tree);
    return tree;
}

void heap_dominators_free(struct heap_dominators *tree)
{
    free(tree->dominator);
    free(tree->order);
    free(tree->span);
    free(tree->retained);
    *tree = (struct heap_dominators){0};
}

uint64_t *heap_dominators_sum(const struct heap_dominators *tree, const struct heap_graph *graph,
                              heap_grouping *group_of, const void *context, size_t group_count)
{
    uint64_t *sums = memory_allocate(group_count, sizeof *sums);
    CLEANUP(cleanup_free) uint32_t *counted_until = allocate_indices(group_count);
    for (uint32_t place = 0; place < graph->objects.count; place++) {
        uint32_t object = tree->order[place];
        uint32_t group = group_of(context, object);
        if (place >= counted_until[group]) {
            counted_until[group] = place + tree->span[object];
            sums[group] += tree->retained[object];
        }
    }
    return sums;
}
