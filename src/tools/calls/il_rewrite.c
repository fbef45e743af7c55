// Every branch becomes a long one, so an instruction's new size does not depend on the others'. The
// code is written twice: the first time finds the offsets.
//
//     enter; while (must_wait) {}
//     try { ...; leave; store the result; go to an exit } fault { unwind }; the exits
//
// The JIT takes a probe for a place where the GC can stop the thread, which it is not. But it lets
// a method with a handler be stopped anywhere, so a cycle of tail calls cannot stall a GC. The
// probe for leaving is inside the protected block to keep the JIT from dropping the handler.
//
// The JIT may make a jump of a call that comes last, and recursion may depend on that. No call in a
// protected block is a jump, but only there is the callee's time part of the caller's. So a method
// that ends in a call asks the agent each time, and in deep recursion runs an unprotected copy,
// in which the JIT decides as it did in the original:
//
//     if (may_keep_frame) { as above } else { ...; leave; the last call; ret }
//
// A runtime-async method may go on after an await on another thread, so it leaves before each and
// enters again after it. That probe also parts the await from the call that gives its task, so the
// callee runs up to its first suspension inside the caller's time, as with a state machine.
#include "tools/calls/il_rewrite.h"

#include "base/memory.h"
#include "tools/calls/jit_limits.h"

enum {
    PROBE_STACK = 2,
    CLAUSE_LIMIT = 0x7fff,
    // Two copies of a body within these limits, with their probes, stay under the JIT's.
    DOUBLED_INSTRUCTION_LIMIT = 3500,
    DOUBLED_BLOCK_LIMIT = 900,
};

// Offsets are in the new code.
struct writer {
    const struct il_body *body;
    const struct il_locals *locals;
    const struct il_probes *probes;
    struct buffer code;
    uint32_t *offsets;      // of each instruction, and of their end, where the handler begins
    uint32_t *exits;        // of each tail call, by its instruction
    uint32_t *copy_offsets; // as `offsets`, in the unprotected copy; NULL if there is none
    uint32_t return_exit;
    uint32_t next_local;
    size_t next_call;
    size_t next_await;
};

static bool needs_copy(const struct il_body *body)
{
    array_for_each (call, &body->instructions) {
        if (!call->is_tail_call && il_body_is_last_call(body, call)) {
            return true;
        }
    }
    return false;
}

bool il_rewrite_accepts(const struct il_body *body, struct error *error)
{
    if (body->max_stack > UINT16_MAX - PROBE_STACK || body->clauses.count >= CLAUSE_LIMIT) {
        return error_set(error, "its stack or its table of handlers is too large");
    }
    array_for_each (call, &body->instructions) {
        if (call->is_tail_call && !il_body_is_last_call(body, call)) {
            return error_set(error, "its IL has a `tail.` that is not a call before a return");
        }
    }
    return true;
}

static void append_local(struct buffer *code, enum il_opcode opcode, uint32_t local)
{
    buffer_append_integer(code, IL_TWO_BYTES, 1);
    buffer_append_integer(code, opcode & 0xff, 1);
    buffer_append_integer(code, local, 2);
}

static void append_constant(struct buffer *code, uint64_t value)
{
    buffer_append_integer(code, IL_LDC_I8, 1);
    buffer_append_integer(code, value, 8);
}

static void append_native_call(struct writer *writer, uint64_t function, uint32_t signature)
{
    struct buffer *code = &writer->code;
    if (!function) {
        return;
    }
    if (writer->locals->is_async) {
        append_local(code, IL_LDLOC, writer->locals->stretch);
    } else {
        append_constant(code, writer->probes->argument);
    }
    append_constant(code, function);
    buffer_append_integer(code, IL_CONV_I, 1);
    buffer_append_integer(code, IL_CALLI, 1);
    buffer_append_integer(code, signature, 4);
}

static void append_probe(struct writer *writer, uint64_t function)
{
    append_native_call(writer, function, writer->probes->signature);
}

// The agent ignores a probe whose argument is 0.
static void set_stretch(struct writer *writer, uint64_t argument)
{
    if (writer->locals->is_async) {
        append_constant(&writer->code, argument);
        append_local(&writer->code, IL_STLOC, writer->locals->stretch);
    }
}

static void append_resumption(struct writer *writer)
{
    set_stretch(writer, writer->probes->argument | WIRE_CALLS_STEP);
    append_probe(writer, writer->probes->enter);
}

// The exception that a handler has caught may have come out of an await.
static void append_resumption_if_needed(struct writer *writer)
{
    struct buffer *code = &writer->code;
    append_local(code, IL_LDLOC, writer->locals->stretch);
    buffer_append_integer(code, IL_BRTRUE, 1);
    buffer_append_integer(code, 0, 4);
    size_t start = code->size;
    append_resumption(writer);
    uint32_t distance = (uint32_t)(code->size - start);
    memcpy(code->data + start - sizeof distance, &distance, sizeof distance);
}

static bool is_in_handler(const struct il_body *body, size_t index)
{
    array_for_each (clause, &body->clauses) {
        size_t begin =
            clause->flags & IL_CLAUSE_FILTER ? clause->type_or_filter : clause->handler_begin;
        if (index >= begin && index < clause->handler_end) {
            return true;
        }
    }
    return false;
}

// Whether a handler leaves to this instruction. Inside another handler, a probe would be too deep.
static bool follows_catch(const struct il_body *body, size_t index)
{
    array_for_each (clause, &body->clauses) {
        for (size_t i = clause->handler_begin; i < clause->handler_end; i++) {
            const struct il_instruction *leave = &body->instructions.items[i];
            if ((leave->opcode == IL_LEAVE || leave->opcode == IL_LEAVE_S) &&
                body->targets.items[leave->first_target] == index) {
                return !is_in_handler(body, index);
            }
        }
    }
    return false;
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

static bool is_jump(const struct il_instruction *instruction)
{
    return instruction->is_tail_call || instruction->opcode == IL_JMP;
}

static void rewind_locals(struct writer *writer)
{
    writer->next_local = writer->locals->first + writer->locals->has_result;
    writer->next_call = writer->next_await = 0;
}

// How many locals, up to `next_local`, hold this jump's arguments.
static uint32_t take_locals(struct writer *writer, const struct il_instruction *jump)
{
    uint32_t count =
        jump->is_tail_call ? writer->locals->argument_counts.items[writer->next_call++] : 0;
    writer->next_local += count;
    return count;
}

// Empties the stack into the `count` locals before `end`.
static void append_way_out(struct writer *writer, uint32_t end, uint32_t count, uint32_t exit)
{
    struct buffer *code = &writer->code;
    for (; count; count--) {
        append_local(code, IL_STLOC, --end);
    }
    append_probe(writer, writer->probes->leave);
    buffer_append_integer(code, IL_LEAVE, 1);
    buffer_append_integer(code, exit - (uint32_t)(code->size + 4), 4);
}

static void append_original(struct writer *writer, const struct il_instruction *instruction)
{
    buffer_append(&writer->code, writer->body->code.data + instruction->offset, instruction->size);
}

static void append_protected(struct writer *writer)
{
    const struct il_body *body = writer->body;
    rewind_locals(writer);
    for (size_t i = 0; i < body->instructions.count; i++) {
        const struct il_instruction *instruction = &body->instructions.items[i];
        writer->offsets[i] = (uint32_t)writer->code.size;
        const il_awaits *awaits = &writer->locals->awaits;
        if (awaits->count && follows_catch(body, i)) {
            append_resumption_if_needed(writer);
        }
        if (writer->next_await < awaits->count && awaits->items[writer->next_await] == i) {
            writer->next_await++;
            append_probe(writer, writer->probes->leave);
            set_stretch(writer, 0);
            append_original(writer, instruction);
            append_resumption(writer);
        } else if (instruction->opcode == IL_RET) {
            append_way_out(writer, writer->locals->first + 1, writer->locals->has_result,
                           writer->return_exit);
        } else if (is_jump(instruction)) {
            uint32_t count = take_locals(writer, instruction);
            append_way_out(writer, writer->next_local, count, writer->exits[i]);
        } else if (instruction->target_count) {
            append_branch(&writer->code, body, instruction, writer->offsets);
        } else {
            append_original(writer, instruction);
        }
    }
    writer->offsets[body->instructions.count] = (uint32_t)writer->code.size;
}

static void append_exits(struct writer *writer)
{
    struct buffer *code = &writer->code;
    writer->return_exit = (uint32_t)code->size;
    if (writer->locals->has_result) {
        append_local(code, IL_LDLOC, writer->locals->first);
    }
    buffer_append_integer(code, IL_RET, 1);
    rewind_locals(writer);
    for (size_t i = 0; i < writer->body->instructions.count; i++) {
        const struct il_instruction *jump = &writer->body->instructions.items[i];
        if (is_jump(jump)) {
            writer->exits[i] = (uint32_t)code->size;
            for (uint32_t left = take_locals(writer, jump); left; left--) {
                append_local(code, IL_LDLOC, writer->next_local - left);
            }
            append_original(writer, jump);
            buffer_append_integer(code, IL_RET, jump->is_tail_call);
        }
    }
}

// A probe may run with values on the stack. A last call gets a `ret` of its own, as the next one
// has a probe for those who branch to it.
static void append_unprotected(struct writer *writer)
{
    const struct il_body *body = writer->body;
    struct buffer *code = &writer->code;
    for (size_t i = 0; i < body->instructions.count; i++) {
        const struct il_instruction *instruction = &body->instructions.items[i];
        writer->copy_offsets[i] = (uint32_t)code->size;
        bool is_last_call = il_body_is_last_call(body, instruction);
        if (is_last_call || instruction->opcode == IL_RET || instruction->opcode == IL_JMP) {
            append_probe(writer, writer->probes->leave);
        }
        if (instruction->target_count) {
            append_branch(code, body, instruction, writer->copy_offsets);
        } else {
            append_original(writer, instruction);
        }
        buffer_append_integer(code, IL_RET, is_last_call && writer->probes->leave);
    }
    writer->copy_offsets[body->instructions.count] = (uint32_t)code->size;
    static const uint8_t ending[] = {WIRE_CALLS_SKIP_FIRST_TIER};
    buffer_append(code, ending, writer->probes->skips_first_tier ? sizeof ending : 0);
}

static void append_question(struct writer *writer, uint64_t function, enum il_opcode branch,
                            uint32_t target)
{
    struct buffer *code = &writer->code;
    if (function) {
        append_native_call(writer, function, writer->probes->question_signature);
        buffer_append_integer(code, branch, 1);
        buffer_append_integer(code, target - (uint32_t)(code->size + 4), 4);
    }
}

// A branch to the start skips the first probe.
static void write_code(struct writer *writer)
{
    buffer_truncate(&writer->code, 0);
    set_stretch(writer, writer->probes->argument);
    append_probe(writer, writer->probes->enter);
    append_question(writer, writer->probes->must_wait, IL_BRTRUE, (uint32_t)writer->code.size);
    if (writer->copy_offsets) {
        append_question(writer, writer->probes->may_keep_frame, IL_BRFALSE,
                        writer->copy_offsets[0]);
    }
    append_protected(writer);
    append_probe(writer, writer->probes->unwind);
    buffer_append_integer(&writer->code, IL_ENDFAULT, 1);
    append_exits(writer);
    if (writer->copy_offsets) {
        append_unprotected(writer);
    }
}

static void append_own_clauses(struct buffer *out, const struct il_body *body,
                               const uint32_t *offsets)
{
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

// An outer clause comes after those in it.
static void append_clauses(struct buffer *out, const struct writer *writer)
{
    const struct il_body *body = writer->body;
    const uint32_t *offsets = writer->offsets;
    size_t count = (writer->copy_offsets ? 2 : 1) * body->clauses.count + 1;
    buffer_append_integer(out, 0, ALIGN_UP(out->size, 4) - out->size);
    buffer_append_integer(out, IL_SECTION_CLAUSES | IL_SECTION_FAT, 1);
    buffer_append_integer(out, 4 + count * IL_FAT_CLAUSE_SIZE, 3);
    append_own_clauses(out, body, offsets);
    uint32_t end = offsets[body->instructions.count];
    uint32_t fault[] = {
        IL_CLAUSE_FAULT, offsets[0], end - offsets[0], end, writer->return_exit - end, 0,
    };
    buffer_append(out, fault, sizeof fault);
    if (writer->copy_offsets) {
        append_own_clauses(out, body, writer->copy_offsets);
    }
}

void il_rewrite(const struct il_body *body, const struct il_locals *locals,
                const struct il_probes *probes, struct il_rewritten *out)
{
    size_t count = body->instructions.count;
    CLEANUP(cleanup_free) uint32_t *offsets = memory_allocate(count + 1, sizeof *offsets);
    CLEANUP(cleanup_free) uint32_t *exits = memory_allocate(count, sizeof *exits);
    CLEANUP(cleanup_free)
    uint32_t *copy =
        !locals->is_async && needs_copy(body) ? memory_allocate(count + 1, sizeof *copy) : NULL;
    struct writer writer = {
        body, locals, probes, .offsets = offsets, .exits = exits, .copy_offsets = copy};
    write_code(&writer);
    write_code(&writer);

    unsigned flags = IL_FAT_HEADER_WORDS << 12 | IL_FAT_FORMAT | IL_MORE_SECTIONS |
                     (body->zeroes_locals ? IL_INIT_LOCALS : 0);
    buffer_append_integer(&out->body, flags, 2);
    buffer_append_integer(&out->body, body->max_stack + PROBE_STACK, 2);
    buffer_append_integer(&out->body, writer.code.size, 4);
    buffer_append_integer(&out->body, body->locals, 4);
    buffer_append(&out->body, writer.code.data, writer.code.size);
    append_clauses(&out->body, &writer);
    buffer_free(&writer.code);
    for (size_t i = 0; i < count; i++) {
        array_push(&out->map, (struct wire_offset_pair){body->instructions.items[i].offset,
                                                        i ? offsets[i] : 0, true});
    }
    for (size_t i = 0; copy && i < count; i++) {
        array_push(&out->map,
                   (struct wire_offset_pair){body->instructions.items[i].offset, copy[i], true});
    }
}

bool il_rewrite_keeps_jumps(const struct il_body *body, const struct il_locals *locals)
{
    if (locals->is_async || !needs_copy(body)) {
        return true;
    }
    if (body->instructions.count > DOUBLED_INSTRUCTION_LIMIT ||
        jit_limits_count_blocks_at_most(body) > DOUBLED_BLOCK_LIMIT) {
        return false;
    }
    const struct il_probes all = {.enter = 1,
                                  .leave = 1,
                                  .unwind = 1,
                                  .may_keep_frame = 1,
                                  .skips_first_tier = true,
                                  .must_wait = 1};
    CLEANUP(il_rewritten_free) struct il_rewritten trial = {0};
    il_rewrite(body, locals, &all, &trial);
    return trial.body.size <= JIT_CODE_SIZE_LIMIT;
}

void il_rewritten_free(struct il_rewritten *rewritten)
{
    buffer_free(&rewritten->body);
    array_free(&rewritten->map);
}
