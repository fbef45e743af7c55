// Follows the tables, and guesses only where there are none.
#include "unwind/walk.h"

// The runtime's stubs have no unwind data, and push at most two words.
enum {
    STUB_WORDS = 3
};

static bool try_guess(const struct unwind_rule *rule, struct unwind_state *state,
                      unwind_resolver *resolve, void *context)
{
    struct unwind_state caller = *state;
    if (unwind_apply(rule, &caller) != UNWIND_STEPPED ||
        !resolve(context, caller.registers[UNWIND_INSTRUCTION_POINTER], UNWIND_ROLE_GUESS, true)) {
        return false;
    }
    *state = caller;
    return true;
}

// The frame pointer also gets past a return address that the runtime has hijacked for a GC.
static bool guess_caller(struct unwind_state *state, unwind_resolver *resolve, void *context)
{
    struct unwind_rule rule = unwind_rule_begin(UNWIND_STACK_POINTER);
    for (int word = 0; word < STUB_WORDS && state->is_interrupted; word++) {
        unwind_rule_pop(&rule, UNWIND_INSTRUCTION_POINTER);
        if (try_guess(&rule, state, resolve, context)) {
            return true;
        }
    }
    rule = unwind_rule_begin(UNWIND_FRAME_POINTER);
    unwind_rule_pop(&rule, UNWIND_FRAME_POINTER);
    unwind_rule_pop(&rule, UNWIND_INSTRUCTION_POINTER);
    return try_guess(&rule, state, resolve, context);
}

void unwind_walk(struct unwind_state state, unwind_resolver *resolve, void *context,
                 struct unwind_frames *frames)
{
    frames->count = 0;
    enum unwind_step step = UNWIND_STEPPED;
    // After a guess, even the addresses that tables lead to may be stale.
    bool has_guessed = false;
    while (step == UNWIND_STEPPED && frames->count < UNWIND_FRAME_LIMIT) {
        enum unwind_role role =
            state.is_interrupted ? UNWIND_ROLE_INTERRUPTED : UNWIND_ROLE_RETURN_ADDRESS;
        const struct unwind_site *site =
            resolve(context, state.registers[UNWIND_INSTRUCTION_POINTER], role, has_guessed);
        frames->sites[frames->count++] = site;
        step = unwind_apply(site->rule, &state);
        if (site->rule->kind == UNWIND_RULE_NONE && guess_caller(&state, resolve, context)) {
            has_guessed = true;
            step = UNWIND_STEPPED;
        }
    }
    frames->is_whole = step == UNWIND_AT_ROOT;
}
