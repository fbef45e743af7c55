// The stack is searched without knowing which of its words are live, so an object is chosen by
// where and how often they refer to it.
#include "stacks/resumed_call.h"

enum {
    NEAR_WEIGHT = 4, // of a word in the call's own frames; one in those of its callees has 1
    RUNNING_WEIGHT = 1 << 20,
    PLACE_BITS = 12,     // for the number of a word in a frame
    RARITY = 8,          // a place that passes so much less often than another does so by chance
    REQUEST_CALLERS = 3, // the starter, the stub with the state machine, and its caller
};

static enum async_role role_at(const frame_list *stack, const uint8_t *roles, size_t index)
{
    return roles[stack->items[index].function];
}

static bool is_managed(const struct unwinder *unwinder, size_t index)
{
    return code_kind_is_managed(
        frame_function(unwinder->code.frames, unwinder->stack.items[index])->kind);
}

static bool is_method(const struct unwinder *unwinder, const uint8_t *roles, size_t index)
{
    return is_managed(unwinder, index) &&
           !async_role_is_plumbing(role_at(&unwinder->stack, roles, index));
}

// What the frames from `end` - 1 down to `begin`, which are plumbing, make of the method below.
static struct resumed_call judge_run(const frame_list *stack, const uint8_t *roles, size_t begin,
                                     size_t end)
{
    struct resumption run = {0};
    struct resumed_call call = {RESUMED_NOTHING};
    for (size_t i = end; i-- > begin;) {
        enum async_role role = role_at(stack, roles, i);
        resumption_pass(&run, role);
        bool is_context = role == ASYNC_ROLE_CONTEXT || role == ASYNC_ROLE_POOLED_CONTEXT;
        if (role == ASYNC_ROLE_DISPATCHER) {
            call = (struct resumed_call){RESUMED_CONTINUATION, .entry = i};
        } else if (role == ASYNC_ROLE_TASK && (!run.is_inlined || run.has_completer)) {
            call = (struct resumed_call){RESUMED_TASK, .entry = i};
        } else if ((role == ASYNC_ROLE_RESUMER && call.kind != RESUMED_STATE_MACHINE) ||
                   (is_context && run.is_resumed && call.kind == RESUMED_NOTHING)) {
            call = (struct resumed_call){RESUMED_STATE_MACHINE, .entry = i + is_context};
        }
    }
    call.has_no_caller = run.is_resumed;
    // The JIT may have inlined all of a box's methods into whatever completed it, which may be the
    // dispatcher of runtime async: that resumes its own methods with no context's frame between.
    if ((call.kind == RESUMED_NOTHING || call.kind == RESUMED_CONTINUATION) && begin > 0 &&
        begin < end && role_at(stack, roles, begin) == ASYNC_ROLE_CONTEXT) {
        call =
            (struct resumed_call){RESUMED_STATE_MACHINE, .is_doubtful = true, .entry = begin + 1};
    }
    return call;
}

struct resumed_call resumed_call_find(const struct unwinder *unwinder, const uint8_t *roles,
                                      size_t from)
{
    const frame_list *stack = &unwinder->stack;
    for (size_t begin = from; begin < stack->count;) {
        size_t end = begin;
        while (end < stack->count && !is_method(unwinder, roles, end)) {
            end++;
        }
        struct resumed_call call = judge_run(stack, roles, begin, end);
        call.frame = begin - 1;
        call.rest = end + 1;
        if (call.kind != RESUMED_NOTHING && begin == 0) {
            return (struct resumed_call){.kind = RESUMED_PLUMBING};
        }
        if (begin > 0 && (call.kind != RESUMED_STATE_MACHINE || call.is_doubtful) &&
            role_at(stack, roles, call.frame) == ASYNC_ROLE_REQUEST) {
            return (struct resumed_call){
                RESUMED_REQUEST, .has_no_caller = true, .frame = call.frame,
                .entry = MAXIMUM(call.entry, call.frame + REQUEST_CALLERS)};
        }
        if (call.kind != RESUMED_NOTHING) {
            return call;
        }
        begin = end + 1;
    }
    return (struct resumed_call){RESUMED_NOTHING};
}

// Offsets in the event's copy of the stack.
struct extent {
    size_t begin;
    size_t end;
};

static size_t offset_of_slot(const struct unwind_frames *walk, const struct agent_event *event,
                             size_t index, size_t otherwise)
{
    uint64_t slot = index < walk->count ? walk->return_slots[index] : 0;
    uint64_t offset = slot - event->registers.address;
    return slot && offset < event->stack.size ? offset / WORD * WORD : otherwise;
}

// The stack that is shown has lost frames at its leaf, and has others folded, but no managed one
// nearer to its root. So a frame is found in the walk by how many of those lie outside it.
static size_t find_in_walk(const struct unwinder *unwinder, size_t frame)
{
    size_t outside = 0;
    for (size_t i = frame + 1; i < unwinder->stack.count; i++) {
        outside += is_managed(unwinder, i);
    }
    for (size_t index = unwinder->walk.count; index-- > 0;) {
        const struct code_location *location = (const void *)unwinder->walk.locations[index];
        for (size_t i = 0; location->kind == LOCATION_MANAGED && i < location->frame_count; i++) {
            const struct function *function =
                frame_function(unwinder->code.frames, location->frames[i]);
            if (code_kind_is_managed(function->kind) && outside-- == 0) {
                return index;
            }
        }
    }
    return 0;
}

static struct extent find_extent(const struct unwinder *unwinder, const struct agent_event *event,
                                 size_t innermost, size_t outermost)
{
    const struct unwind_frames *walk = &unwinder->walk;
    size_t last = find_in_walk(unwinder, MINIMUM(outermost, unwinder->stack.count - 1));
    return (struct extent){offset_of_slot(walk, event, find_in_walk(unwinder, innermost), 0),
                           offset_of_slot(walk, event, last + 1, event->stack.size)};
}

static uint64_t stack_word(const struct agent_event *event, size_t offset)
{
    struct cursor stack = event->stack;
    cursor_seek(&stack, offset);
    return cursor_u64(&stack);
}

// A state machine's code has the address of the struct inside its box.
static bool refers_to(uint64_t word, const struct object_copy *copy)
{
    return word - copy->address < copy->type->type->size - WORD;
}

static uint64_t count_references(const struct agent_event *event, struct extent near,
                                 const struct object_copy *copy)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < CPU_REGISTER_COUNT; i++) {
        weight += refers_to(event->registers.registers[i], copy);
    }
    for (size_t offset = 0; offset < near.end; offset += WORD) {
        if (refers_to(stack_word(event, offset), copy)) {
            weight += offset >= near.begin ? NEAR_WEIGHT : 1;
        }
    }
    return weight;
}

struct resumed_choice resumed_call_choose(const struct resumed_call *call,
                                          const struct unwinder *unwinder,
                                          const struct agent_event *event,
                                          const struct object_copies *copies,
                                          resumed_call_test *test, void *context)
{
    struct extent near = find_extent(unwinder, event, call->frame, call->entry);
    struct resumed_choice choice = {0};
    uint64_t best = 0;
    uint64_t second = 0;
    array_for_each (copy, &copies->copies) {
        int verdict = copy->bytes.size > WORD ? test(context, copy) : 0;
        uint64_t weight = verdict ? count_references(event, near, copy) : 0;
        weight += weight && verdict > 1 ? RUNNING_WEIGHT : 0;
        if (weight > second) {
            choice.rival = weight > best ? choice.object : copy->address;
            choice.object = weight > best ? copy->address : choice.object;
            second = MINIMUM(weight, best);
            best = MAXIMUM(weight, best);
        }
    }
    choice.is_tied = second && second == best;
    choice.rival = choice.is_tied || second > RUNNING_WEIGHT ? choice.rival : 0;
    return choice;
}

// An AsyncDispatcherInfo has the address of an outer one or 0, the next continuation or 0, and the
// task. A run of zeroes, or of stale words, before another copy of the task looks the same.
static bool may_be_dispatch(const struct agent_event *event, struct object_copies *copies,
                            struct extent frame, size_t offset)
{
    uint64_t outer = stack_word(event, offset);
    uint64_t continuation = stack_word(event, offset + WORD);
    uint64_t task = stack_word(event, offset + 2 * (size_t)WORD);
    return (outer == 0 || outer - event->registers.address - frame.end < UINT32_MAX) &&
           async_type_of(&copies->types, &copies->memory, task)->kind == ASYNC_RUNTIME_TASK &&
           (continuation == 0 ||
            async_type_of(&copies->types, &copies->memory, continuation)->kind ==
                ASYNC_CONTINUATION);
}

// The true one is at the same place in nearly every sample of one call by the dispatcher.
uint64_t resumed_call_find_dispatch(const struct resumed_call *call,
                                    const struct unwinder *unwinder,
                                    const struct agent_event *event, struct object_copies *copies,
                                    struct map *sightings, uint64_t *next)
{
    struct extent frame = find_extent(unwinder, event, call->entry, call->entry);
    uint64_t site = stack_word(event, frame.begin) << PLACE_BITS;
    uint64_t enough = map_get(sightings, site) / RARITY;
    uint64_t found = 0;
    *next = 0;
    for (size_t offset = frame.begin; offset + 3 * (size_t)WORD <= frame.end; offset += WORD) {
        if (!may_be_dispatch(event, copies, frame, offset)) {
            continue;
        }
        uint64_t count = ++*map_insert(sightings, site + 1 + (offset - frame.begin) / WORD);
        uint64_t *most = map_insert(sightings, site);
        *most = MAXIMUM(*most, count);
        if (count <= enough) {
            continue;
        }
        uint64_t continuation = stack_word(event, offset + WORD);
        uint64_t task = stack_word(event, offset + 2 * (size_t)WORD);
        if (found && (task != found || (*next && continuation && continuation != *next))) {
            return 0;
        }
        found = task;
        *next = continuation ? continuation : *next;
    }
    return found;
}
