// The sizes past which the JIT does not optimize a method, and so makes no jumps of its last calls
// (DEFAULT_MIN_OPTS_* in its source). They do not apply to ReadyToRun code.
#pragma once

#include "formats/dotnet/il_body.h"
#include "formats/dotnet/metadata.h"

enum {
    JIT_CODE_SIZE_LIMIT = 60000,
    JIT_INSTRUCTION_LIMIT = 20000,
    JIT_BLOCK_LIMIT = 2000,
    JIT_VARIABLE_LIMIT = 2000,
    JIT_VARIABLE_USE_LIMIT = 8000,
};

size_t jit_limits_count_blocks_at_most(const struct il_body *body);
bool jit_limits_may_be_passed(const struct metadata *metadata, const struct il_body *body);
