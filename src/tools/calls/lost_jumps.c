#include "tools/calls/lost_jumps.h"

#include <stdlib.h>

#include "base/escape.h"
#include "base/memory.h"
#include "tools/calls/call_cycles.h"
#include "tools/calls/inlining.h"
#include "tools/calls/jit_limits.h"

struct huge_method {
    uint32_t node;
    const char *name;
};

bool lost_jumps_is_precompiled_application(const struct pe_image *image,
                                           const struct assembly *assembly)
{
    const char *name = assembly_name(assembly);
    return pe_image_is_precompiled(image) && strncmp(name, "System.", strlen("System.")) != 0 &&
           strncmp(name, "Microsoft.", strlen("Microsoft.")) != 0;
}

static void add_to_graph(void *graph, const struct pe_image *image, struct assembly *assembly)
{
    last_calls_add(graph, image, assembly_metadata(assembly));
}

static unsigned cycles_of(struct lost_jumps *jumps, uint32_t node)
{
    assemblies_read_new(&jumps->assemblies, &jumps->graph_reader, add_to_graph, &jumps->graph);
    if (jumps->judged_nodes != jumps->graph.nodes.count) {
        free(jumps->cycles);
        jumps->cycles = call_cycles_find(&jumps->graph);
        jumps->judged_nodes = jumps->graph.nodes.count;
    }
    return jumps->cycles[node];
}

bool lost_jumps_need_inlining(struct lost_jumps *jumps, const struct pe_image *image,
                              const struct metadata *metadata, uint32_t token)
{
    uint32_t row = metadata_row(metadata, TABLE_METHOD_DEF, token);
    return row && last_calls_may_keep_frame(image, metadata, row) &&
           inlining_is_possible(image, metadata, token, true) &&
           (cycles_of(jumps, last_calls_add(&jumps->graph, image, metadata) + row) &
            CYCLE_MAY_KEEP_FRAME);
}

static bool has_implicit_tail_call(const struct il_body *body)
{
    array_for_each (one, &body->instructions) {
        if (il_body_is_last_call(body, one) && !one->is_tail_call) {
            return true;
        }
    }
    return false;
}

static void add_huge_methods(void *context, const struct pe_image *image, struct assembly *assembly)
{
    struct lost_jumps *jumps = context;
    const struct metadata *metadata = assembly_metadata(assembly);
    // F#'s library has such methods, but most programs run it as IL, so it cannot depend on them.
    if (!lost_jumps_is_precompiled_application(image, assembly) || inlining_is_off(metadata) ||
        strcmp(assembly_name(assembly), "FSharp.Core") == 0) {
        return;
    }
    for (uint32_t row = 1; row <= metadata->tables[TABLE_METHOD_DEF].count; row++) {
        CLEANUP(il_body_free) struct il_body body = {0};
        if (last_calls_parse_body(&body, image, metadata, row) && has_implicit_tail_call(&body) &&
            jit_limits_may_be_passed(metadata, &body)) {
            CLEANUP(buffer_free) struct buffer name = {0};
            CLEANUP(buffer_free) struct buffer shown = {0};
            struct method_instance method = {.token = TABLE_METHOD_DEF << 24 | row};
            assembly_method_name(assembly, &method, &name);
            escape_append_name(&shown, buffer_text(&name));
            array_push(&jumps->huge,
                       (struct huge_method){last_calls_add(&jumps->graph, image, metadata) + row,
                                            intern_string(&jumps->names, buffer_text(&shown))});
        }
    }
}

const char *lost_jumps_find_huge(struct lost_jumps *jumps)
{
    assemblies_read_new(&jumps->assemblies, &jumps->huge_reader, add_huge_methods, jumps);
    array_for_each (method, &jumps->huge) {
        if (cycles_of(jumps, method->node) & CYCLE_NEEDS_OPTIMIZING) {
            return method->name;
        }
    }
    return NULL;
}

void lost_jumps_free(struct lost_jumps *jumps)
{
    assemblies_free(&jumps->assemblies);
    map_free(&jumps->graph_reader.listed_folders);
    map_free(&jumps->huge_reader.listed_folders);
    last_calls_free(&jumps->graph);
    array_free(&jumps->huge);
    intern_free(&jumps->names);
    free(jumps->cycles);
}
