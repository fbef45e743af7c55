// A call is on a cycle if both its ends are in one strongly connected component. Tarjan's algorithm
// finds those, with a stack of its own, as a chain of calls may be long.
#include "tools/calls/call_cycles.h"

#include "base/macros.h"
#include "base/memory.h"

enum {
    // In a node's mark, once its component is complete. The rest is then the component's number.
    IS_SETTLED = 1 << 30,
    HAS_SEVERAL_METHODS = 1 << 29,
};

struct visit {
    uint32_t node;
    uint32_t call;  // the next to follow
    uint32_t place; // its mark when it was reached
};

struct search {
    const struct last_calls *graph;
    // 0 until a node is reached; then the lowest place in `open`, from 1, that it is known to
    // reach.
    uint32_t *marks;
    ARRAY(uint32_t) open;
    ARRAY(struct visit) path;
};

static void reach(struct search *search, uint32_t node)
{
    array_push(&search->open, node);
    search->marks[node] = (uint32_t)search->open.count;
    array_push(&search->path, (struct visit){node, search->graph->nodes.items[node].first_call,
                                             search->marks[node]});
}

static void settle(struct search *search, const struct visit *first)
{
    size_t methods = 0;
    for (size_t i = first->place - 1; i < search->open.count; i++) {
        methods += !search->graph->nodes.items[search->open.items[i]].is_set;
    }
    while (search->open.count >= first->place) {
        search->marks[search->open.items[--search->open.count]] =
            IS_SETTLED | (methods > 1 ? HAS_SEVERAL_METHODS : 0) | first->node;
    }
}

static void search_from(struct search *search, uint32_t start)
{
    uint32_t *marks = search->marks;
    for (reach(search, start); search->path.count;) {
        struct visit *visit = &search->path.items[search->path.count - 1];
        const struct last_call *call = &search->graph->calls.items[visit->call];
        if (!visit->call) {
            if (marks[visit->node] == visit->place) {
                settle(search, visit);
            }
            search->path.count--;
        } else if (!marks[call->node]) {
            reach(search, call->node);
        } else {
            marks[visit->node] = MINIMUM(marks[visit->node], marks[call->node]);
            visit->call = call->next;
        }
    }
}

// Flags the ends of a node's calls that stay in its component: all of a set that is flagged, and
// those of a method that may keep a frame. Each set that it flags goes into `open`.
static void flag_calls(struct search *search, uint32_t from, uint8_t *flags)
{
    const struct last_calls *graph = search->graph;
    struct last_caller caller = graph->nodes.items[from];
    for (uint32_t at = caller.first_call; at; at = graph->calls.items[at].next) {
        struct last_call call = graph->calls.items[at];
        if (call.node != from && search->marks[call.node] == search->marks[from] &&
            (caller.is_set || call.kind == LAST_CALL_MAY_KEEP_FRAME)) {
            if (!flags[call.node] && graph->nodes.items[call.node].is_set) {
                array_push(&search->open, call.node);
            }
            flags[from] = flags[call.node] = CYCLE_MAY_KEEP_FRAME;
        }
    }
}

static bool has_implicit_call_on_cycle(const struct search *search, uint32_t node)
{
    const struct last_calls *graph = search->graph;
    for (uint32_t at = graph->nodes.items[node].first_call; at; at = graph->calls.items[at].next) {
        struct last_call call = graph->calls.items[at];
        if (call.kind != LAST_CALL_CERTAIN && search->marks[call.node] == search->marks[node]) {
            return true;
        }
    }
    return false;
}

uint8_t *call_cycles_find(const struct last_calls *graph)
{
    CLEANUP(cleanup_free) uint32_t *marks = memory_allocate(graph->nodes.count, sizeof *marks);
    struct search search = {.graph = graph, .marks = marks};
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        if (!marks[node]) {
            search_from(&search, node);
        }
    }
    uint8_t *flags = memory_allocate(graph->nodes.count, sizeof *flags);
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        if (!graph->nodes.items[node].is_set && (marks[node] & HAS_SEVERAL_METHODS)) {
            flag_calls(&search, node, flags);
        }
    }
    while (search.open.count) {
        flag_calls(&search, search.open.items[--search.open.count], flags);
    }
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        flags[node] |= has_implicit_call_on_cycle(&search, node) ? CYCLE_NEEDS_OPTIMIZING : 0;
    }
    array_free(&search.open);
    array_free(&search.path);
    return flags;
}
