// A task refers to what is to run when it completes. A suspended call of an async method is such a
// task too, or is a continuation in the list of one.
#include "runtime/await_chain.h"

#include "runtime/state.h"

#define REQUEST_LOOP                                                                               \
    "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http.HttpProtocol.ProcessRequests<"

// Of Task.m_stateFlags.
enum {
    TASK_HAS_COMPLETED = 0x1600000,
    TASK_DELEGATE_INVOKED = 0x20000,
    TASK_IS_PROMISE = 0x400,
};

enum {
    STATE_RUNNING = -1,
    LONGEST_CHAIN = 1024,
};

struct walk {
    struct await_chain *chain;
    struct async_types *types;
    struct process *memory;
    size_t budget;
    bool has_ended; // with the chain as whole as it says
};

static struct async_type *type_of(const struct walk *walk, uint64_t object)
{
    return async_type_of(walk->types, walk->memory, object);
}

static uint64_t read_field(const struct walk *walk, uint64_t object, enum async_field field)
{
    return async_read(walk->memory, type_of(walk, object), object, field);
}

// The object that has the fields of a box's state machine.
static uint64_t state_machine_of(const struct walk *walk, uint64_t box)
{
    return type_of(walk, box)->state_machine ? box : read_field(walk, box, ASYNC_CONTENT);
}

struct await_step await_step_of_box(struct async_types *types, struct process *memory, uint64_t box)
{
    struct walk walk = {.types = types, .memory = memory};
    uint64_t machine = type_of(&walk, box)->kind == ASYNC_BOX ? state_machine_of(&walk, box) : 0;
    const struct async_type *type = type_of(&walk, machine);
    return (struct await_step){box, type->state_machine,
                               (int32_t)async_read(memory, type, machine, ASYNC_STATE), 0};
}

bool await_step_method(struct runtime *runtime, const struct await_step *step,
                       struct runtime_method *method)
{
    const struct runtime_type *type = step->state_machine;
    const struct metadata *metadata = module_metadata(runtime, type->module);
    *method = (struct runtime_method){.module = type->module};
    for (size_t i = 0; i < type->argument_count; i++) {
        struct runtime_type *argument = runtime_type_at(runtime, type->arguments[i]);
        bool is_own = argument && argument->element != ELEMENT_CLASS;
        method->of_type.items[method->of_type.count++] =
            is_own ? runtime_type_name(runtime, argument) : NULL;
    }
    uint32_t owner = type->token & TOKEN_ROW_MASK;
    uint32_t row = metadata ? metadata_value(metadata, COLUMN_TYPE_FIRST_METHOD, owner) : 0;
    for (; row && row <= metadata->tables[TABLE_METHOD_DEF].count &&
           metadata_method_owner(metadata, row) == owner;
         row++) {
        if (strcmp(metadata_string(metadata, COLUMN_METHOD_NAME, row), "MoveNext") == 0) {
            method->token = TOKEN(TABLE_METHOD_DEF, row);
            return true;
        }
    }
    return false;
}

uint64_t await_resume_address(struct runtime *runtime, uint64_t resume_info)
{
    return field_at(runtime, resume_info, RESUME_INFO_ADDRESS);
}

bool await_is_running(struct async_types *types, struct process *memory, uint64_t object)
{
    const struct async_type *type = async_type_of(types, memory, object);
    uint64_t flags = async_read(memory, type, object, ASYNC_FLAGS);
    if (type->kind == ASYNC_TASK) {
        return (flags & (TASK_HAS_COMPLETED | TASK_DELEGATE_INVOKED | TASK_IS_PROMISE)) ==
               TASK_DELEGATE_INVOKED;
    }
    return !(flags & TASK_HAS_COMPLETED) &&
           await_step_of_box(types, memory, object).state == STATE_RUNNING;
}

bool await_has_completed(struct async_types *types, struct process *memory, uint64_t object)
{
    return async_read(memory, async_type_of(types, memory, object), object, ASYNC_FLAGS) &
           TASK_HAS_COMPLETED;
}

bool await_is_promise(struct async_types *types, struct process *memory, uint64_t object)
{
    return async_read(memory, async_type_of(types, memory, object), object, ASYNC_FLAGS) &
           TASK_IS_PROMISE;
}

static uint64_t end_at_request(struct walk *walk, uint64_t request)
{
    walk->chain->request = type_of(walk, request)->kind == ASYNC_REQUEST ? request : 0;
    walk->chain->is_whole = walk->chain->serves_requests = walk->has_ended = true;
    return 0;
}

// An iterator's box is never awaited: its state machine is the source that is.
static uint64_t leave_box(struct walk *walk, uint64_t box)
{
    uint64_t machine = state_machine_of(walk, box);
    const struct async_type *type = type_of(walk, machine);
    if (type->serves_requests) {
        return end_at_request(walk, read_field(walk, machine, ASYNC_THIS));
    }
    walk->has_ended = !type->state_machine;
    return read_field(walk, type->offsets[ASYNC_NEXT] ? machine : box, ASYNC_NEXT);
}

static bool serves_requests(struct walk *walk, uint64_t resume_info, uint64_t address)
{
    struct map *known = &walk->types->resume_points;
    if (!map_get(known, resume_info)) {
        CLEANUP(buffer_free) struct buffer name = {0};
        runtime_append_method_name_at(walk->types->runtime, address, &name);
        bool is_it = strncmp(buffer_text(&name), REQUEST_LOOP, strlen(REQUEST_LOOP)) == 0;
        *map_insert(known, resume_info) = address << 1 | is_it;
    }
    return map_get(known, resume_info) & 1;
}

// The JIT lays out a continuation as it likes, and names no field.
static uint64_t find_request(const struct walk *walk, uint64_t continuation)
{
    uint64_t size = type_of(walk, continuation)->type->size - WORD;
    uint64_t word;
    for (uint64_t offset = WORD;
         offset < size && process_read(walk->memory, continuation + offset, &word, WORD);
         offset += WORD) {
        int failure = walk->memory->failure;
        bool is_it = word % WORD == 0 && type_of(walk, word)->kind == ASYNC_REQUEST;
        walk->memory->failure = failure;
        if (is_it) {
            return word;
        }
    }
    return 0;
}

static void add_continuations(struct walk *walk, uint64_t continuation)
{
    for (; continuation && !walk->has_ended; walk->budget--) {
        struct async_type *type = type_of(walk, continuation);
        uint64_t resume_info = read_field(walk, continuation, ASYNC_NATIVE);
        if (type->kind != ASYNC_CONTINUATION || !resume_info || walk->budget <= 1) {
            walk->has_ended = true;
            return;
        }
        uint64_t address = map_get(&walk->types->resume_points, resume_info) >> 1;
        // The framework's own continuations have none.
        address = address ? address : await_resume_address(walk->types->runtime, resume_info);
        if (address) {
            array_push(&walk->chain->steps,
                       (struct await_step){continuation, .resume_address = address});
        }
        if (address && serves_requests(walk, resume_info, address)) {
            type->serves_requests = true;
            end_at_request(walk, find_request(walk, continuation));
        }
        continuation = read_field(walk, continuation, ASYNC_NEXT);
    }
}

// Where several await one task, the first to have done so is most often the one that started it.
static uint64_t first_link(const struct walk *walk, uint64_t array)
{
    uint64_t count = MINIMUM(integer_at(walk->memory, array, WORD, 4), ASYNC_LINKS_LIMIT);
    uint64_t link = 0;
    for (uint64_t i = 0; i < count && !link; i++) {
        link = word_at(walk->memory, array, ARRAY_DATA + i * WORD);
    }
    return link;
}

// Adds the steps that a continuation stands for, and returns the one after it.
static uint64_t pass(struct walk *walk, uint64_t object)
{
    const struct async_type *type = type_of(walk, object);
    uint64_t content = async_read(walk->memory, type, object, ASYNC_CONTENT);
    switch (type->kind) {
    case ASYNC_BOX: {
        struct await_step step = await_step_of_box(walk->types, walk->memory, object);
        if (step.state_machine) {
            array_push(&walk->chain->steps, step);
        }
        return leave_box(walk, object);
    }
    case ASYNC_RUNTIME_TASK:
        walk->has_ended = !content;
        add_continuations(walk, content);
        return read_field(walk, object, ASYNC_NEXT);
    case ASYNC_CONTINUATION:
        walk->has_ended = !content;
        return content;
    case ASYNC_TASK:
    case ASYNC_LINK:
        return read_field(walk, object, ASYNC_NEXT);
    case ASYNC_LINKS:
        return first_link(walk, object);
    case ASYNC_BLOCKED_THREAD:
        return 0;
    default:
        // Once a task has completed, it no longer says who awaited it.
        walk->has_ended = true;
        return 0;
    }
}

static void follow(struct walk *walk, uint64_t object)
{
    for (; object && !walk->has_ended && walk->budget > 0; walk->budget--) {
        uint64_t next = pass(walk, object);
        walk->chain->root = walk->chain->serves_requests ? object : 0;
        object = next;
    }
    walk->chain->is_whole |= !object && !walk->has_ended && !walk->memory->failure;
}

static struct walk begin(struct await_chain *chain, struct async_types *types,
                         struct process *memory)
{
    chain->steps.count = 0;
    chain->is_whole = chain->serves_requests = false;
    chain->request = chain->root = 0;
    memory->failure = 0;
    return (struct walk){chain, types, memory, .budget = LONGEST_CHAIN};
}

void await_chain_follow(struct await_chain *chain, struct async_types *types,
                        struct process *memory, uint64_t awaited)
{
    struct walk walk = begin(chain, types, memory);
    bool is_box = type_of(&walk, awaited)->kind == ASYNC_BOX;
    follow(&walk, is_box ? leave_box(&walk, awaited) : read_field(&walk, awaited, ASYNC_NEXT));
}

bool await_chain_starts_with(const struct await_chain *chain, const struct await_chain *start)
{
    bool is_same = chain->steps.count >= start->steps.count;
    for (size_t i = 0; is_same && i < start->steps.count; i++) {
        const struct await_step *one = &chain->steps.items[i];
        const struct await_step *other = &start->steps.items[i];
        is_same = one->state_machine == other->state_machine && one->state == other->state &&
                  one->resume_address == other->resume_address;
    }
    return is_same;
}

void await_chain_follow_running(struct await_chain *chain, struct async_types *types,
                                struct process *memory, uint64_t task, uint64_t next)
{
    struct walk walk = begin(chain, types, memory);
    add_continuations(&walk, next);
    follow(&walk, read_field(&walk, task, ASYNC_NEXT));
}

void await_chain_follow_suspended(struct await_chain *chain, struct async_types *types,
                                  struct process *memory, uint64_t object)
{
    struct walk walk = begin(chain, types, memory);
    follow(&walk, object);
}

void await_chain_append(struct await_chain *chain, struct async_types *types,
                        struct process *memory, uint64_t object)
{
    struct walk walk = {chain, types, memory, .budget = LONGEST_CHAIN};
    const struct async_type *type = type_of(&walk, object);
    if (type->kind == ASYNC_STATE_MACHINE) {
        int32_t state = (int32_t)read_field(&walk, object, ASYNC_STATE);
        array_push(&chain->steps, (struct await_step){object, type->state_machine, state, 0});
    } else if (type->kind == ASYNC_BOX || type->kind == ASYNC_RUNTIME_TASK) {
        pass(&walk, object);
    }
}

void await_chain_free(struct await_chain *chain)
{
    array_free(&chain->steps);
}
