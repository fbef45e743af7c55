// Recognizes recursion that runs in constant stack only because a method is inlined, which a traced
// method never is.
#pragma once

#include "base/intern.h"
#include "process/process.h"
#include "tools/calls/last_calls.h"

// Set the first, and zero the rest. No assembly is read until a method needs it.
struct inlined_jumps {
    struct process *process;
    ARRAY(struct unread_module) unread;
    struct intern paths;
    struct map listed_folders;
    struct last_calls graph;
    bool *is_needed; // by node
    size_t judged_nodes;
};

// A cycle may pass through this module, and through any assembly in its folder.
void inlined_jumps_note_module(struct inlined_jumps *jumps, uint64_t base, enum pe_layout layout,
                               const char *path);
// Whether this MethodDef may be inlined on a cycle of last calls, beside a call that would
// otherwise keep a frame. Virtual calls, delegates and function pointers count.
bool inlined_jump_is_needed(struct inlined_jumps *jumps, const struct pe_image *image,
                            const struct metadata *metadata, uint32_t token);
void inlined_jumps_free(struct inlined_jumps *jumps);
