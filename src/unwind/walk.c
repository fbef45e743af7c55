// Follows the tables, and guesses only where there are none.
#include "unwind/walk.h"

// The runtime's stubs have no unwind data, and push at most two words.
enum {
    STUB_WORDS = 3,
    LONGEST_DEAD_END = 3,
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

// Stops at the root, at a failure, or before a frame that needs a frame pointer that is not known,
// which it returns. After a guess, even the addresses that tables lead to may be stale.
static const struct unwind_site *follow(struct unwind_state *state, bool has_guessed,
                                        unwind_resolver *resolve, void *context,
                                        struct unwind_frames *frames)
{
    enum unwind_step step = UNWIND_STEPPED;
    frames->is_whole = false;
    while (step == UNWIND_STEPPED && frames->count < UNWIND_FRAME_LIMIT) {
        enum unwind_role role =
            state->is_interrupted ? UNWIND_ROLE_INTERRUPTED : UNWIND_ROLE_RETURN_ADDRESS;
        const struct unwind_site *site =
            resolve(context, state->registers[UNWIND_INSTRUCTION_POINTER], role, has_guessed);
        frames->stack_pointers[frames->count] = state->registers[UNWIND_STACK_POINTER];
        frames->sites[frames->count++] = site;
        state->lacks_frame_pointer &= state->registers[UNWIND_FRAME_POINTER] == 0;
        if (state->lacks_frame_pointer && unwind_rule_needs_frame_pointer(site->rule)) {
            return site;
        }
        if (site->is_inferred) {
            has_guessed = true;
            step = try_guess(site->rule, state, resolve, context) ? UNWIND_STEPPED : UNWIND_FAILED;
            continue;
        }
        step = unwind_apply(site->rule, state);
        if (site->rule->kind == UNWIND_RULE_NONE && guess_caller(state, resolve, context)) {
            has_guessed = true;
            step = UNWIND_STEPPED;
        }
    }
    frames->is_whole = step == UNWIND_AT_ROOT;
    return NULL;
}

bool unwind_has_refusal(const struct unwind_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++) {
        if (frames->sites[i]->was_refused) {
            return true;
        }
    }
    return false;
}

// The least distance is the right one unless the frame has grown since its prolog. Above it, stale
// frames may come first, and are known by leading nowhere. Going on past the true one would give a
// stack that looks whole and lacks frames, so any doubt ends the search.
static void search_frame_pointer(const struct unwind_state *state, const struct unwind_site *site,
                                 unwind_resolver *resolve, void *context,
                                 struct unwind_frames *frames)
{
    size_t count = frames->count;
    uint64_t least = state->registers[UNWIND_STACK_POINTER] + site->frame_pointer_distance;
    uint64_t word;
    for (uint64_t place = least; unwind_read(state, place, &word); place += sizeof word) {
        struct unwind_state caller = *state;
        caller.registers[UNWIND_FRAME_POINTER] = place;
        caller.lacks_frame_pointer = false;
        if (unwind_apply(site->rule, &caller) != UNWIND_STEPPED ||
            !resolve(context, caller.registers[UNWIND_INSTRUCTION_POINTER], UNWIND_ROLE_CANDIDATE,
                     true)) {
            continue;
        }
        follow(&caller, true, resolve, context, frames);
        // A prolog's size is rounded down, by one word at most.
        if (frames->is_whole || place <= least + sizeof word ||
            frames->count > count + LONGEST_DEAD_END || unwind_has_refusal(frames)) {
            return;
        }
        frames->count = count;
    }
}

void unwind_walk(struct unwind_state state, unwind_resolver *resolve, void *context,
                 struct unwind_frames *frames)
{
    frames->count = 0;
    const struct unwind_site *stuck = follow(&state, false, resolve, context, frames);
    if (stuck) {
        search_frame_pointer(&state, stuck, resolve, context, frames);
    }
}
