// Every branch becomes a long one, so an instruction's new size does not depend on the others'. The
// code is written twice: the first time finds the offsets.
#include "calls/il_rewrite.h"

#include "base/memory.h"

enum {
    PROBE_STACK = 2,
    CLAUSE_LIMIT = 0xffff,
};

bool il_rewrite_accepts(const struct il_body *body, struct error *error)
{
    if (body->max_stack > UINT16_MAX - PROBE_STACK || body->clauses.count > CLAUSE_LIMIT) {
        return error_set(error, "its stack or its table of handlers is too large");
    }
    // The JIT takes a probe for a place where the GC can stop the thread, which it is not. A cycle
    // of tail calls has no return to hijack either, so a suspension would wait for it for ever.
    array_for_each (instruction, &body->instructions) {
        if (instruction->is_tail_call || instruction->opcode == IL_JMP) {
            return error_set(error, "it makes an explicit tail call (`tail.` or `jmp`); launch the "
                                    "program instead");
        }
    }
    return true;
}

// The `nop` keeps the JIT from making a tail call of a probe that comes before `ret`.
static void append_probe(struct buffer *code, const struct il_probes *probes, uint64_t function)
{
    buffer_append_integer(code, IL_LDC_I8, 1);
    buffer_append_integer(code, probes->argument, 8);
    buffer_append_integer(code, IL_LDC_I8, 1);
    buffer_append_integer(code, function, 8);
    buffer_append_integer(code, IL_CONV_I, 1);
    buffer_append_integer(code, IL_CALLI, 1);
    buffer_append_integer(code, probes->signature, 4);
    buffer_append_integer(code, IL_NOP, 1);
}

static void append_branch(struct buffer *code, const struct il_body *body,
                          const struct il_instruction *branch, const uint32_t *offsets)
{
    unsigned opcode = branch->opcode == IL_LEAVE_S ? IL_LEAVE : branch->opcode;
    buffer_append_integer(code, opcode < IL_BR ? opcode + IL_BR - IL_BR_S : opcode, 1);
    if (opcode == IL_SWITCH) {
        buffer_append_integer(code, branch->target_count, 4);
    }
    size_t next = code->size + 4 * (size_t)branch->target_count;
    for (size_t i = 0; i < branch->target_count; i++) {
        uint32_t target = offsets[body->targets.items[branch->first_target + i]];
        buffer_append_integer(code, target - (uint32_t)next, 4);
    }
}

// A branch to a `ret` goes to its probe, and a branch to the start skips the first probe.
static void append_code(struct buffer *code, const struct il_body *body,
                        const struct il_probes *probes, uint32_t *offsets)
{
    append_probe(code, probes, probes->enter);
    for (size_t i = 0; i < body->instructions.count; i++) {
        const struct il_instruction *instruction = &body->instructions.items[i];
        offsets[i] = (uint32_t)code->size;
        if (instruction->opcode == IL_RET) {
            append_probe(code, probes, probes->leave);
        }
        if (instruction->target_count) {
            append_branch(code, body, instruction, offsets);
        } else {
            buffer_append(code, body->code.data + instruction->offset, instruction->size);
        }
    }
    offsets[body->instructions.count] = (uint32_t)code->size;
}

static void append_clauses(struct buffer *out, const struct il_body *body, const uint32_t *offsets)
{
    buffer_append_integer(out, 0, ALIGN_UP(out->size, 4) - out->size);
    buffer_append_integer(out, IL_SECTION_CLAUSES | IL_SECTION_FAT, 1);
    buffer_append_integer(out, 4 + body->clauses.count * IL_FAT_CLAUSE_SIZE, 3);
    array_for_each (clause, &body->clauses) {
        uint32_t fields[] = {
            clause->flags,
            offsets[clause->try_begin],
            offsets[clause->try_end] - offsets[clause->try_begin],
            offsets[clause->handler_begin],
            offsets[clause->handler_end] - offsets[clause->handler_begin],
            clause->flags & IL_CLAUSE_FILTER ? offsets[clause->type_or_filter]
                                             : clause->type_or_filter,
        };
        buffer_append(out, fields, sizeof fields);
    }
}

void il_rewrite(const struct il_body *body, const struct il_probes *probes,
                struct il_rewritten *out)
{
    CLEANUP(cleanup_free)
    uint32_t *offsets = memory_allocate(body->instructions.count + 1, sizeof *offsets);
    CLEANUP(buffer_free) struct buffer code = {0};
    append_code(&code, body, probes, offsets);
    buffer_truncate(&code, 0);
    append_code(&code, body, probes, offsets);

    unsigned flags = IL_FAT_HEADER_WORDS << 12 | IL_FAT_FORMAT |
                     (body->zeroes_locals ? IL_INIT_LOCALS : 0) |
                     (body->clauses.count ? IL_MORE_SECTIONS : 0);
    buffer_append_integer(&out->body, flags, 2);
    buffer_append_integer(&out->body, body->max_stack + PROBE_STACK, 2);
    buffer_append_integer(&out->body, code.size, 4);
    buffer_append_integer(&out->body, body->locals, 4);
    buffer_append(&out->body, code.data, code.size);
    if (body->clauses.count) {
        append_clauses(&out->body, body, offsets);
    }
    for (size_t i = 0; i < body->instructions.count; i++) {
        array_push(&out->map, (struct wire_offset_pair){body->instructions.items[i].offset,
                                                        i ? offsets[i] : 0, true});
    }
}

void il_rewritten_free(struct il_rewritten *rewritten)
{
    buffer_free(&rewritten->body);
    array_free(&rewritten->map);
}
