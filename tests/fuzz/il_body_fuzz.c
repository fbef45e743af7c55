// A method's IL body. One that is accepted must come out as the same program, with a probe before
// each `ret`.
#include "fuzz.h"

#include "calls/il_rewrite.h"

enum {
    PROBE_LENGTH = 5,
};

struct pair {
    struct il_body before;
    struct il_body after;
    ARRAY(uint32_t) places; // where each old instruction now begins, with its probe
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

static void compare_code(const struct pair *pair)
{
    for (size_t i = 0; i < pair->before.instructions.count; i++) {
        const struct il_instruction *old = &pair->before.instructions.items[i];
        bool has_probe = old->opcode == IL_RET;
        size_t index = pair->places.items[i] + (has_probe ? PROBE_LENGTH : 0);
        compare(pair, old, index);
        REQUIRE(!has_probe || pair->after.instructions.items[index - 2].opcode == IL_CALLI);
    }
}

static void compare_clauses(const struct pair *pair)
{
    const uint32_t *places = pair->places.items;
    REQUIRE(pair->after.clauses.count == pair->before.clauses.count);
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
        REQUIRE(memcmp(&expected, &pair->after.clauses.items[i], sizeof expected) == 0);
    }
}

static void check(struct pair *pair)
{
    CLEANUP(il_rewritten_free) struct il_rewritten out = {0};
    struct error error;
    il_rewrite(&pair->before, &(struct il_probes){1, 2, 3, 0x11000001}, &out);
    REQUIRE(il_body_parse(&pair->after, cursor_make(out.body.data, out.body.size), &error));
    REQUIRE(pair->after.size == out.body.size && pair->after.locals == pair->before.locals);
    REQUIRE(pair->after.max_stack > UINT16_MAX - 2 || il_rewrite_accepts(&pair->after, &error));
    uint32_t place = PROBE_LENGTH;
    array_for_each (entry, &out.map) {
        while (pair->after.instructions.items[place].offset < entry->rewritten) {
            place++;
        }
        array_push(&pair->places, place);
    }
    array_push(&pair->places, (uint32_t)pair->after.instructions.count);
    compare_code(pair);
    compare_clauses(pair);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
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
