// A method's IL body, or a type in a signature. A body that is accepted must come out as the same
// program in a protected block, with a probe at each way out, and again outside it if it ends in a
// call.
#include "fuzz.h"

#include "formats/dotnet/signature.h"
#include "tools/calls/il_rewrite.h"

enum {
    PROBE_LENGTH = 4,
    ARGUMENTS = 2,
};

struct pair {
    struct il_body before;
    struct il_body after;
    ARRAY(uint32_t) places; // where each old instruction now begins, with its probe
    bool has_copy;
    uint32_t first_protected;
};

static unsigned long_form(unsigned opcode)
{
    if (opcode >= IL_BR_S && opcode < IL_BR) {
        return opcode + IL_BR - IL_BR_S;
    }
    return opcode == IL_LEAVE_S ? IL_LEAVE : opcode;
}

static void compare(const struct pair *pair, const struct il_instruction *old, size_t index)
{
    REQUIRE(index < pair->after.instructions.count);
    const struct il_instruction *new = &pair->after.instructions.items[index];
    REQUIRE(new->opcode == long_form(old->opcode) && new->target_count == old->target_count);
    REQUIRE(old->target_count || memcmp(pair->before.code.data + old->offset,
                                        pair->after.code.data + new->offset, old->size) == 0);
    for (size_t i = 0; i < old->target_count; i++) {
        REQUIRE(pair->after.targets.items[new->first_target + i] ==
                pair->places.items[pair->before.targets.items[old->first_target + i]]);
    }
}

// Returns where the original instruction now is.
static size_t follow_way_out(const struct pair *pair, size_t index, size_t values)
{
    const struct il_instruction *code = pair->after.instructions.items;
    const struct il_instruction *leave = &code[index + values + PROBE_LENGTH];
    REQUIRE(leave->opcode == IL_LEAVE && leave[-1].opcode == IL_CALLI);
    size_t exit = pair->after.targets.items[leave->first_target];
    REQUIRE(exit >= pair->after.clauses.items[pair->before.clauses.count].handler_end);
    for (size_t i = 0; i < values; i++) {
        const struct il_instruction *store = &code[index + i];
        const struct il_instruction *load = &code[exit + values - 1 - i];
        const uint8_t *bytes = pair->after.code.data;
        REQUIRE(store->opcode == IL_STLOC && load->opcode == IL_LDLOC);
        REQUIRE(memcmp(bytes + store->offset + 2, bytes + load->offset + 2, 2) == 0);
    }
    return exit + values;
}

static void compare_code(const struct pair *pair)
{
    for (size_t i = 0; i < pair->before.instructions.count; i++) {
        const struct il_instruction *old = &pair->before.instructions.items[i];
        size_t index = pair->places.items[i];
        if (old->is_tail_call || old->opcode == IL_RET || old->opcode == IL_JMP) {
            index =
                follow_way_out(pair, index, old->is_tail_call ? ARGUMENTS : old->opcode == IL_RET);
        }
        compare(pair, old, index);
    }
}

static void compare_copy(const struct pair *pair)
{
    const struct il_instruction *code = pair->after.instructions.items;
    const struct il_instruction *choice = &code[pair->first_protected - 1];
    REQUIRE(choice->opcode == IL_BRFALSE &&
            pair->after.targets.items[choice->first_target] == pair->places.items[0]);
    for (size_t i = 0; i < pair->before.instructions.count; i++) {
        const struct il_instruction *old = &pair->before.instructions.items[i];
        bool is_last_call = il_body_is_last_call(&pair->before, old);
        bool leaves = is_last_call || old->opcode == IL_RET || old->opcode == IL_JMP;
        size_t index = pair->places.items[i] + (leaves ? PROBE_LENGTH : 0);
        compare(pair, old, index);
        REQUIRE(!leaves || code[index - 1].opcode == IL_CALLI);
        REQUIRE(!is_last_call || code[index + 1].opcode == IL_RET);
    }
}

static void compare_fault(const struct pair *pair)
{
    REQUIRE(pair->after.clauses.count == (pair->has_copy ? 2 : 1) * pair->before.clauses.count + 1);
    const struct il_clause *fault = &pair->after.clauses.items[pair->before.clauses.count];
    REQUIRE(fault->flags == IL_CLAUSE_FAULT && fault->try_begin == pair->first_protected);
    REQUIRE(fault->try_end == fault->handler_begin &&
            fault->handler_end == fault->handler_begin + PROBE_LENGTH + 1);
}

static void compare_clauses(const struct pair *pair, size_t first)
{
    const uint32_t *places = pair->places.items;
    for (size_t i = 0; i < pair->before.clauses.count; i++) {
        const struct il_clause *old = &pair->before.clauses.items[i];
        struct il_clause expected = {
            old->flags,
            places[old->try_begin],
            places[old->try_end],
            places[old->handler_begin],
            places[old->handler_end],
            old->flags & IL_CLAUSE_FILTER ? places[old->type_or_filter] : old->type_or_filter,
        };
        REQUIRE(memcmp(&expected, &pair->after.clauses.items[first + i], sizeof expected) == 0);
    }
}

static void find_places(struct pair *pair, const struct wire_offset_pair *map, uint32_t end)
{
    pair->places.count = 0;
    uint32_t place = pair->first_protected;
    for (size_t i = 0; i < pair->before.instructions.count; i++) {
        while (pair->after.instructions.items[place].offset < map[i].rewritten) {
            place++;
        }
        array_push(&pair->places, place);
    }
    array_push(&pair->places, end);
}

static void check(struct pair *pair)
{
    CLEANUP(il_rewritten_free) struct il_rewritten out = {0};
    struct error error;
    CLEANUP(il_locals_free) struct il_locals locals = {.has_result = true};
    array_for_each (instruction, &pair->before.instructions) {
        if (instruction->is_tail_call) {
            array_push(&locals.argument_counts, ARGUMENTS);
        }
    }
    il_rewrite(&pair->before, &locals,
               &(struct il_probes){1, 2, 3, 4, 0x11000001, 0x11000002, 5, false, 6}, &out);
    REQUIRE(il_body_parse(&pair->after, cursor_make(out.body.data, out.body.size), &error));
    REQUIRE(pair->after.size == out.body.size && pair->after.locals == pair->before.locals);
    REQUIRE(pair->after.max_stack > UINT16_MAX - 2 || pair->after.clauses.count >= INT16_MAX ||
            il_rewrite_accepts(&pair->after, &error));
    size_t count = pair->before.instructions.count;
    pair->has_copy = out.map.count > count;
    pair->first_protected = PROBE_LENGTH + (1 + pair->has_copy) * (PROBE_LENGTH + 1);
    compare_fault(pair);
    find_places(pair, out.map.items, pair->after.clauses.items[pair->before.clauses.count].try_end);
    compare_code(pair);
    compare_clauses(pair, 0);
    if (pair->has_copy) {
        find_places(pair, out.map.items + count, (uint32_t)pair->after.instructions.count);
        compare_copy(pair);
        compare_clauses(pair, pair->before.clauses.count + 1);
    }
}

static void check_type(struct cursor bytes)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    struct cursor in = bytes;
    if (signature_copy_type(&out, &in, NULL)) {
        REQUIRE(out.size == in.position && memcmp(out.data, in.data, out.size) == 0);
        struct cursor again = bytes;
        signature_copy_type(&out, &again, &(struct signature_arguments){{2, in}, {2, in}});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_type(cursor_make(data, size));
    struct pair pair = {0};
    struct error error;
    if (il_body_parse(&pair.before, cursor_make(data, size), &error) &&
        il_rewrite_accepts(&pair.before, &error)) {
        check(&pair);
    }
    il_body_free(&pair.before);
    il_body_free(&pair.after);
    array_free(&pair.places);
    return 0;
}
