// Decodes the header, the instructions and the exception clauses, then turns offsets into indices.
#include "formats/dotnet/il_body.h"

enum {
    CODE_LIMIT = 1 << 20,
};

enum role {
    PLAIN,
    BRANCH,
    PREFIX,
};

struct opcode_range {
    uint16_t first;
    uint16_t last;
    uint8_t operand_size;
    enum role role;
};

static const struct opcode_range opcodes[] = {
    {0x00, 0x0d, 0, PLAIN},      // nop to stloc.3
    {0x0e, 0x13, 1, PLAIN},      // ldarg.s to stloc.s
    {0x14, 0x1e, 0, PLAIN},      // ldnull to ldc.i4.8
    {0x1f, 0x1f, 1, PLAIN},      // ldc.i4.s
    {0x20, 0x20, 4, PLAIN},      // ldc.i4
    {0x21, 0x21, 8, PLAIN},      // ldc.i8
    {0x22, 0x22, 4, PLAIN},      // ldc.r4
    {0x23, 0x23, 8, PLAIN},      // ldc.r8
    {0x25, 0x26, 0, PLAIN},      // dup, pop
    {0x27, 0x29, 4, PLAIN},      // jmp, call, calli
    {0x2a, 0x2a, 0, PLAIN},      // ret
    {0x2b, 0x37, 1, BRANCH},     // br.s to blt.un.s
    {0x38, 0x45, 4, BRANCH},     // br to blt.un, switch
    {0x46, 0x6e, 0, PLAIN},      // ldind.i1 to conv.u8
    {0x6f, 0x75, 4, PLAIN},      // callvirt to isinst
    {0x76, 0x76, 0, PLAIN},      // conv.r.un
    {0x79, 0x79, 4, PLAIN},      // unbox
    {0x7a, 0x7a, 0, PLAIN},      // throw
    {0x7b, 0x81, 4, PLAIN},      // ldfld to stobj
    {0x82, 0x8b, 0, PLAIN},      // conv.ovf.i1.un to conv.ovf.u.un
    {0x8c, 0x8d, 4, PLAIN},      // box, newarr
    {0x8e, 0x8e, 0, PLAIN},      // ldlen
    {0x8f, 0x8f, 4, PLAIN},      // ldelema
    {0x90, 0xa2, 0, PLAIN},      // ldelem.i1 to stelem.ref
    {0xa3, 0xa5, 4, PLAIN},      // ldelem, stelem, unbox.any
    {0xb3, 0xba, 0, PLAIN},      // conv.ovf.i1 to conv.ovf.u8
    {0xc2, 0xc2, 4, PLAIN},      // refanyval
    {0xc3, 0xc3, 0, PLAIN},      // ckfinite
    {0xc6, 0xc6, 4, PLAIN},      // mkrefany
    {0xd0, 0xd0, 4, PLAIN},      // ldtoken
    {0xd1, 0xdc, 0, PLAIN},      // conv.u2 to endfinally
    {0xdd, 0xdd, 4, BRANCH},     // leave
    {0xde, 0xde, 1, BRANCH},     // leave.s
    {0xdf, 0xe0, 0, PLAIN},      // stind.i, conv.u
    {0xfe00, 0xfe05, 0, PLAIN},  // arglist to clt.un
    {0xfe06, 0xfe07, 4, PLAIN},  // ldftn, ldvirtftn
    {0xfe09, 0xfe0e, 2, PLAIN},  // ldarg to stloc
    {0xfe0f, 0xfe0f, 0, PLAIN},  // localloc
    {0xfe11, 0xfe11, 0, PLAIN},  // endfilter
    {0xfe12, 0xfe12, 1, PREFIX}, // unaligned.
    {0xfe13, 0xfe14, 0, PREFIX}, // volatile., tail.
    {0xfe15, 0xfe15, 4, PLAIN},  // initobj
    {0xfe16, 0xfe16, 4, PREFIX}, // constrained.
    {0xfe17, 0xfe18, 0, PLAIN},  // cpblk, initblk
    {0xfe1a, 0xfe1a, 0, PLAIN},  // rethrow
    {0xfe1c, 0xfe1c, 4, PLAIN},  // sizeof
    {0xfe1d, 0xfe1d, 0, PLAIN},  // refanytype
    {0xfe1e, 0xfe1e, 0, PREFIX}, // readonly.
};

static uint64_t end_of_range(const void *range)
{
    return ((const struct opcode_range *)range)->last + 1U;
}

static const struct opcode_range *find_opcode(uint16_t opcode)
{
    size_t index =
        array_search_ends(opcodes, COUNT_OF(opcodes), sizeof *opcodes, opcode, end_of_range);
    return index < COUNT_OF(opcodes) && opcodes[index].first <= opcode ? &opcodes[index] : NULL;
}

// The targets are offsets for now. One before the start wraps to far beyond the end.
static void read_targets(struct il_body *body, struct il_instruction *instruction, size_t size)
{
    struct cursor *code = &body->code;
    size_t count = instruction->opcode == IL_SWITCH ? cursor_u32(code) : 1;
    struct cursor distances = cursor_slice(code, count * size);
    instruction->first_target = (uint32_t)body->targets.count;
    for (; cursor_remaining(&distances); instruction->target_count++) {
        uint32_t distance = (uint32_t)cursor_integer(&distances, size);
        distance -= size == 1 && distance >= 0x80 ? 0x100 : 0;
        array_push(&body->targets, (uint32_t)code->position + distance);
    }
}

static bool read_instruction(struct il_body *body, struct error *error)
{
    struct cursor *code = &body->code;
    struct il_instruction instruction = {.offset = (uint32_t)code->position};
    const struct opcode_range *range;
    do {
        size_t position = code->position;
        instruction.opcode = cursor_u8(code);
        if (instruction.opcode == IL_TWO_BYTES) {
            instruction.opcode = (uint16_t)(IL_TWO_BYTES << 8 | cursor_u8(code));
        }
        range = find_opcode(instruction.opcode);
        bool takes_prefix = range && range->role != BRANCH && instruction.opcode != IL_RET &&
                            instruction.opcode != IL_JMP;
        if (!range || (position != instruction.offset && !takes_prefix)) {
            return error_set(error, "its IL has an unknown instruction");
        }
        instruction.is_tail_call |= instruction.opcode == IL_TAIL;
        if (range->role == BRANCH) {
            read_targets(body, &instruction, range->operand_size);
        } else {
            cursor_bytes(code, range->operand_size);
        }
    } while (range->role == PREFIX);
    instruction.size = (uint32_t)code->position - instruction.offset;
    array_push(&body->instructions, instruction);
    return !code->failed || error_set(error, "its IL ends inside an instruction");
}

// The places are offsets for now.
static bool read_clauses(struct il_body *body, struct cursor *bytes, struct error *error)
{
    cursor_seek(bytes, ALIGN_UP(bytes->position, 4));
    uint32_t header = cursor_u32(bytes);
    bool is_fat = header & IL_SECTION_FAT;
    if ((header & 0xff & ~(uint32_t)IL_SECTION_FAT) != IL_SECTION_CLAUSES) {
        return error_set(error, "its body has an unknown section");
    }
    // As in the runtime, the division drops the header's four bytes, which some compilers omit.
    size_t count = is_fat ? (header >> 8) / IL_FAT_CLAUSE_SIZE
                          : (header >> 8 & 0xff) / (IL_FAT_CLAUSE_SIZE / 2);
    size_t offset_size = is_fat ? 4 : 2;
    size_t length_size = is_fat ? 4 : 1;
    for (size_t i = 0; i < count && !bytes->failed; i++) {
        struct il_clause clause = {.flags = (uint32_t)cursor_integer(bytes, offset_size)};
        clause.try_begin = (uint32_t)cursor_integer(bytes, offset_size);
        clause.try_end = clause.try_begin + (uint32_t)cursor_integer(bytes, length_size);
        clause.handler_begin = (uint32_t)cursor_integer(bytes, offset_size);
        clause.handler_end = clause.handler_begin + (uint32_t)cursor_integer(bytes, length_size);
        clause.type_or_filter = cursor_u32(bytes);
        array_push(&body->clauses, clause);
    }
    return true;
}

static uint64_t end_of_instruction(const void *item)
{
    const struct il_instruction *instruction = item;
    return instruction->offset + instruction->size;
}

// Turns an offset into the index of the instruction that begins there.
static bool resolve(const struct il_body *body, uint32_t *place, bool may_be_end)
{
    uint32_t offset = *place;
    *place = (uint32_t)array_first_ending_after(&body->instructions, offset, end_of_instruction);
    if (*place == body->instructions.count) {
        return may_be_end && offset == body->code.size;
    }
    return body->instructions.items[*place].offset == offset;
}

static bool resolve_all(struct il_body *body)
{
    bool is_sound = true;
    array_for_each (target, &body->targets) {
        is_sound = is_sound && resolve(body, target, false);
    }
    array_for_each (clause, &body->clauses) {
        is_sound =
            is_sound && resolve(body, &clause->try_begin, false) &&
            resolve(body, &clause->try_end, true) && resolve(body, &clause->handler_begin, false) &&
            resolve(body, &clause->handler_end, true) && clause->try_begin < clause->try_end &&
            clause->handler_begin < clause->handler_end &&
            (!(clause->flags & IL_CLAUSE_FILTER) || resolve(body, &clause->type_or_filter, false));
    }
    return is_sound;
}

bool il_body_parse(struct il_body *body, struct cursor bytes, struct error *error)
{
    bytes = cursor_slice(&bytes, cursor_remaining(&bytes));
    uint32_t flags = cursor_u8(&bytes);
    size_t code_size = flags >> 2;
    body->max_stack = IL_TINY_MAX_STACK;
    if ((flags & IL_FAT_FORMAT) == IL_TINY_FORMAT) {
        flags = 0;
    } else {
        flags |= (uint32_t)cursor_u8(&bytes) << 8;
        if ((flags & ~(uint32_t)(IL_MORE_SECTIONS | IL_INIT_LOCALS)) !=
            (IL_FAT_HEADER_WORDS << 12 | IL_FAT_FORMAT)) {
            return error_set(error, "its body has an unknown header");
        }
        body->max_stack = cursor_u16(&bytes);
        code_size = cursor_u32(&bytes);
        body->locals = cursor_u32(&bytes);
    }
    body->zeroes_locals = flags & IL_INIT_LOCALS;
    body->code = cursor_slice(&bytes, code_size);
    if ((flags & IL_MORE_SECTIONS) && !read_clauses(body, &bytes, error)) {
        return false;
    }
    if (bytes.failed || code_size == 0 || code_size > CODE_LIMIT) {
        return error_set(error, "its body is empty, cut short, or larger than 1 MiB");
    }
    body->size = bytes.position;
    while (cursor_remaining(&body->code)) {
        if (!read_instruction(body, error)) {
            return false;
        }
    }
    return resolve_all(body) ||
           error_set(error, "its IL has a branch or a handler that is not at an instruction");
}

bool il_body_is_last_call(const struct il_body *body, const struct il_instruction *instruction)
{
    return il_is_call(instruction->opcode) &&
           instruction + 1 < body->instructions.items + body->instructions.count &&
           instruction[1].opcode == IL_RET;
}

uint32_t il_body_token(const struct il_body *body, const struct il_instruction *call)
{
    struct cursor code = body->code;
    cursor_seek(&code, call->offset + call->size - sizeof(uint32_t));
    return cursor_u32(&code);
}

void il_body_free(struct il_body *body)
{
    array_free(&body->instructions);
    array_free(&body->targets);
    array_free(&body->clauses);
}
