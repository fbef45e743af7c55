// Takes a method's IL body apart (ECMA-335 II.25.4 and III), and refuses whatever is not plainly
// well formed.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"

// Two-byte opcodes have their first byte, 0xfe, in the high half.
enum il_opcode {
    IL_NOP = 0x00,
    IL_LDARG_0 = 0x02,
    IL_LDARGA_S = 0x0f,
    IL_LDLOCA_S = 0x12,
    IL_STLOC_S = 0x13,
    IL_LDNULL = 0x14,
    IL_LDC_I8 = 0x21,
    IL_POP = 0x26,
    IL_JMP = 0x27,
    IL_CALL = 0x28,
    IL_CALLI = 0x29,
    IL_RET = 0x2a,
    IL_BR_S = 0x2b,
    IL_BR = 0x38,
    IL_BRFALSE = 0x39,
    IL_BRTRUE = 0x3a,
    IL_SWITCH = 0x45,
    IL_CALLVIRT = 0x6f,
    IL_CONV_I = 0xd3,
    IL_ENDFAULT = 0xdc,
    IL_LEAVE = 0xdd,
    IL_LEAVE_S = 0xde,
    IL_TWO_BYTES = 0xfe,
    IL_LDFTN = 0xfe06,
    IL_LDVIRTFTN = 0xfe07,
    IL_LDARG = 0xfe09,
    IL_LDARGA = 0xfe0a,
    IL_LDLOC = 0xfe0c,
    IL_LDLOCA = 0xfe0d,
    IL_STLOC = 0xfe0e,
    IL_TAIL = 0xfe14,
};

enum {
    IL_TINY_FORMAT = 0x2,
    IL_TINY_MAX_STACK = 8,
    IL_FAT_FORMAT = 0x3,
    IL_MORE_SECTIONS = 0x8,
    IL_INIT_LOCALS = 0x10,
    IL_FAT_HEADER_WORDS = 3,
    IL_SECTION_CLAUSES = 0x1,
    IL_SECTION_FAT = 0x40,
    IL_SECTION_MORE = 0x80,
    IL_CLAUSE_FILTER = 0x1,
    IL_CLAUSE_FAULT = 0x4,
    IL_FAT_CLAUSE_SIZE = 24,
};

// An instruction together with its prefixes.
struct il_instruction {
    uint32_t offset;
    uint32_t size;
    uint32_t first_target; // in the body's `targets`
    uint32_t target_count;
    uint16_t opcode;
    bool is_tail_call;
};

// Places are indices of instructions; an end may be their count.
struct il_clause {
    uint32_t flags;
    uint32_t try_begin;
    uint32_t try_end;
    uint32_t handler_begin;
    uint32_t handler_end;
    uint32_t type_or_filter; // a token, or a place
};

struct il_body {
    size_t size; // from the header to the end of the clauses
    struct cursor code;
    bool zeroes_locals;
    uint16_t max_stack;
    uint32_t locals;
    ARRAY(struct il_instruction) instructions;
    ARRAY(uint32_t) targets;
    ARRAY(struct il_clause) clauses;
};

static inline bool il_is_call(unsigned opcode)
{
    return opcode == IL_CALL || opcode == IL_CALLI || opcode == IL_CALLVIRT;
}

// `bytes` begin with the header, may go on past the body, and must outlive it. The body starts
// zeroed; free it either way.
bool il_body_parse(struct il_body *body, struct cursor bytes, struct error *error);
// Whether it is a call directly before a `ret`. With or without `tail.`, the JIT may make it a
// jump.
bool il_body_is_last_call(const struct il_body *body, const struct il_instruction *instruction);
// The operand of a call.
uint32_t il_body_token(const struct il_body *body, const struct il_instruction *call);
void il_body_free(struct il_body *body);
