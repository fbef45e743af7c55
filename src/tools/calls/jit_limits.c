#include "tools/calls/jit_limits.h"

#include "formats/dotnet/signature.h"

enum {
    // For prefixes, arguments, the JIT's own blocks and variables, and what the agent appends.
    MARGIN_PERCENT = 5,
};

size_t jit_limits_count_blocks_at_most(const struct il_body *body)
{
    size_t count = body->targets.count + 3 * body->clauses.count;
    array_for_each (instruction, &body->instructions) {
        count += instruction->target_count || instruction->opcode == IL_RET;
    }
    return count;
}

static size_t count_variable_uses(const struct il_body *body)
{
    size_t count = 0;
    array_for_each (one, &body->instructions) {
        count += (one->opcode >= IL_LDARG_0 && one->opcode <= IL_STLOC_S) ||
                 (one->opcode >= IL_LDARG && one->opcode <= IL_STLOC);
    }
    return count;
}

static bool is_near(size_t count, size_t limit)
{
    return count * 100 > limit * (100 - MARGIN_PERCENT);
}

bool jit_limits_may_be_passed(const struct metadata *metadata, const struct il_body *body)
{
    // The count of locals stands where a method's signature has that of its parameters.
    struct cursor locals =
        signature_at(metadata, COLUMN_STAND_ALONE_SIGNATURE,
                     metadata_row(metadata, TABLE_STAND_ALONE_SIG, body->locals));
    return is_near(body->code.size, JIT_CODE_SIZE_LIMIT) ||
           is_near(body->instructions.count, JIT_INSTRUCTION_LIMIT) ||
           is_near(jit_limits_count_blocks_at_most(body), JIT_BLOCK_LIMIT) ||
           is_near(signature_read_parameter_count(&locals), JIT_VARIABLE_LIMIT) ||
           is_near(count_variable_uses(body), JIT_VARIABLE_USE_LIMIT);
}
