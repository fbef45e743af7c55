// Puts probes, which are calls of native functions, into a body: at its start, at each way out,
// and in a fault handler around it all. Tail calls still take no stack: an explicit one is made
// from outside the protected block, and for the JIT's own there is a second copy of the code.
#pragma once

#include "tools/calls/il_locals.h"
#include "wire/calls.h"

struct il_probes {
    uint64_t enter; // this and the next are 0 where hooks do their work
    uint64_t leave;
    uint64_t unwind;
    uint64_t argument;
    uint32_t signature;
    uint32_t question_signature;
    uint64_t may_keep_frame;
    bool skips_first_tier; // a method that ends in a call does, as it may have been optimized
    uint64_t must_wait;
};

// The header still names the old locals: only the runtime can give the new ones a token.
struct il_rewritten {
    struct buffer body;
    ARRAY(struct wire_offset_pair) map; // for the line numbers in stack traces
};

// Whether a parsed body can take the probes.
bool il_rewrite_accepts(const struct il_body *body, struct error *error);
// False if the new body would be too large for the JIT to optimize, and so to make its jumps.
bool il_rewrite_keeps_jumps(const struct il_body *body, const struct il_locals *locals);
// For an accepted body. `out` starts zeroed.
void il_rewrite(const struct il_body *body, const struct il_locals *locals,
                const struct il_probes *probes, struct il_rewritten *out);
void il_rewritten_free(struct il_rewritten *rewritten);
