// The graph of the calls that come just before a return, over any number of assemblies. The JIT
// makes jumps of them, unless one passes more on the stack than its caller was passed, or the
// address of a local.
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "formats/dotnet/il_body.h"
#include "formats/dotnet/metadata.h"
#include "formats/dotnet/pe_image.h"

enum last_call_kind {
    LAST_CALL_CERTAIN,        // an explicit tail call, or a set's way to a member
    LAST_CALL_IMPLICIT,       // a jump in optimized code
    LAST_CALL_MAY_KEEP_FRAME, // the JIT may be unable to make a jump of it
};

struct last_call {
    uint32_t next; // of the same caller; 0 if there is none
    uint32_t node : 30;
    uint32_t kind : 2;
};

// A method, or a set of those that a call by name, through a slot or through a delegate may reach.
struct last_caller {
    uint32_t first_call : 31;
    uint32_t is_set : 1;
};

// A zeroed one is empty.
struct last_calls {
    ARRAY(struct last_caller) nodes;
    ARRAY(struct last_call) calls;
    struct map sets;
    struct map assemblies;
};

// False if the method has no sound body. The body starts zeroed; free it either way.
bool last_calls_parse_body(struct il_body *body, const struct pe_image *image,
                           const struct metadata *metadata, uint32_t row);
// Reads the assembly's bodies, unless it has been added. Returns what to add to the row of one of
// its methods to get the node.
uint32_t last_calls_add(struct last_calls *graph, const struct pe_image *image,
                        const struct metadata *metadata);
// Whether the method ends in a call, and that call or one into the method may keep a frame.
bool last_calls_may_keep_frame(const struct pe_image *image, const struct metadata *metadata,
                               uint32_t row);
void last_calls_free(struct last_calls *graph);
