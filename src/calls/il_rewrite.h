// Puts a probe, a call of a native function, at a body's start and before each `ret`. It adds no
// local and no exception clause: a result waits on the stack under the probe, and the agent hears
// of exceptions from the runtime.
#pragma once

#include "base/buffer.h"
#include "calls/il_body.h"
#include "wire/calls.h"

struct il_probes {
    uint64_t enter;
    uint64_t leave;
    uint64_t argument;
    uint32_t signature;
};

struct il_rewritten {
    struct buffer body;
    ARRAY(struct wire_offset_pair) map; // for the line numbers in stack traces
};

// Whether a parsed body can take the probes.
bool il_rewrite_accepts(const struct il_body *body, struct error *error);
// For an accepted body. `out` starts zeroed.
void il_rewrite(const struct il_body *body, const struct il_probes *probes,
                struct il_rewritten *out);
void il_rewritten_free(struct il_rewritten *rewritten);
