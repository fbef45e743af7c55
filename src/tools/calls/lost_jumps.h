// Recognizes recursion that runs in constant stack only by jumps that tracing cannot keep: a traced
// method is never inlined, and the JIT does not optimize a huge method that was precompiled.
#pragma once

#include "tools/calls/assemblies.h"
#include "tools/calls/last_calls.h"

// Set `assemblies.process`, zero the rest, and note each module in `assemblies`. None is read until
// a question needs it.
struct lost_jumps {
    struct assemblies assemblies;
    struct assembly_reader graph_reader;
    struct assembly_reader huge_reader;
    struct last_calls graph;
    ARRAY(struct huge_method) huge;
    struct intern names;
    uint8_t *cycles; // by node
    size_t judged_nodes;
};

// Whether it has ReadyToRun code that may depend on its jumps. The framework's does not.
bool lost_jumps_is_precompiled_application(const struct pe_image *image,
                                           const struct assembly *assembly);
// Whether this MethodDef may be inlined on a cycle of last calls, beside a call that would
// otherwise keep a frame. Virtual calls, delegates and function pointers count.
bool lost_jumps_need_inlining(struct lost_jumps *jumps, const struct pe_image *image,
                              const struct metadata *metadata, uint32_t token);
// The name of a method on a cycle of last calls whose jumps only its precompiled code has, or NULL.
const char *lost_jumps_find_huge(struct lost_jumps *jumps);
void lost_jumps_free(struct lost_jumps *jumps);
