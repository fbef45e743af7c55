// Finds the resumed call, checks an object against it, follows that object's awaiters, and keeps
// one copy of each chain and route.
#include "stacks/origin_finder.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/requests.h"
#include "runtime/threads.h"
#include "stacks/awaiter_frames.h"
#include "stacks/packages.h"
#include "stacks/resumed_call.h"

#define LOSS "async stacks start at " FRAME_RESUMED_NAME ", and samples have no routes"
#define THREADS_LIFETIME (30 * SECOND)

// So that memory stays bounded however long the run.
enum {
    ROUTE_LIMIT = 4096,
    CHAIN_FRAME_LIMIT = 1 << 20,
    UNLOADED_TYPE_LIMIT = 1 << 15,
    EXPECTED_MACHINE_LIMIT = WIRE_RULE_LIMIT / 8,
    ROLE_NOT_KNOWN = UINT8_MAX,
};

// If so many samples in a row from the start lack something, its types are not as they are known.
enum {
    TELLING_MISSES = 50
};

struct search_record {
    uint64_t misses;
    bool has_found;
};

struct origin_finder {
    struct link *link;
    struct runtime *runtime; // NULL until it is ready
    struct object_copies copies;
    struct awaiter_frames names;
    struct error failure; // its message is empty unless it has given up
    bool has_seen_async_code;
    struct search_record calls;
    struct search_record requests;
    uint32_t epoch;
    size_t unloads;
    ARRAY(uint8_t) roles;      // by function
    struct map known_threads;  // the runtime's Thread, by the address of an object that names it
    struct map thread_objects; // by tid
    uint64_t threads_expire_at;
    struct map dispatches;
    struct await_chain chain;
    struct await_chain rival_chain;
    frame_list awaiters;
    struct intern chains;
    size_t chain_frames;
    struct intern routes;
    struct buffer text;
};

struct sample {
    struct origin_finder *finder;
    struct unwinder *unwinder;
    const struct agent_event *event;
    struct resumed_call call;
};

struct origin_finder *origin_finder_create(struct link *link)
{
    struct origin_finder *finder = memory_allocate(1, sizeof *finder);
    finder->link = link;
    return finder;
}

static void close_runtime(struct origin_finder *finder)
{
    awaiter_frames_free(&finder->names);
    object_copies_free(&finder->copies);
    finder->copies = (struct object_copies){0};
    runtime_close(finder->runtime);
    finder->runtime = NULL;
    finder->unloads = 0;
}

// A state machine that is an object descends from nothing that has a rule, so it would cut the
// samples short that are taken until one of them has been read.
static void expect_state_machines(struct origin_finder *finder)
{
    CLEANUP(array_free) address_list ids = {0};
    CLEANUP(array_free) async_type_list machines = {0};
    CLEANUP(packages_free) struct packages packages = {0};
    runtime_list_modules(finder->runtime, &ids);
    array_for_each (id, &ids) {
        struct runtime_module *module = runtime_module_at(finder->runtime, *id);
        // One without a file would have to be copied out of the process.
        if (module && module->path[0] == '/' && !module_is_collectible(module) &&
            !packages_is_library_file(&packages, runtime_modules(finder->runtime)->process,
                                      module->path)) {
            async_types_list_state_machines(&finder->copies.types, module, EXPECTED_MACHINE_LIMIT,
                                            &machines);
        }
    }
    object_copies_expect(&finder->copies, &machines);
}

void origin_finder_prepare(struct origin_finder *finder)
{
    struct error error = {0};
    finder->runtime = runtime_open_with_agent(finder->link, &error);
    bool is_needed =
        finder->runtime && (finder->has_seen_async_code || async_types_are_in_use(finder->runtime));
    if (!is_needed ||
        !object_copies_start(&finder->copies, finder->runtime, finder->link, &error)) {
        close_runtime(finder);
        // It tries once more if it is needed after all.
        finder->failure = finder->has_seen_async_code ? error : (struct error){0};
        return;
    }
    expect_state_machines(finder);
}

static void learn_roles(struct origin_finder *finder, const struct unwinder *unwinder)
{
    array_for_each (frame, &unwinder->stack) {
        while (finder->roles.count <= frame->function) {
            array_push(&finder->roles, ROLE_NOT_KNOWN);
        }
        uint8_t *role = &finder->roles.items[frame->function];
        if (*role == ROLE_NOT_KNOWN) {
            *role = (uint8_t)async_role_of(frame_function(unwinder->code.frames, *frame)->name);
        }
    }
}

// The address of an unloaded type, or of its code, is used again.
static void note_epoch(struct origin_finder *finder, uint32_t epoch)
{
    if (epoch == finder->epoch) {
        return;
    }
    finder->epoch = epoch;
    map_free(&finder->names.by_address);
    map_free(&finder->dispatches);
    map_free(&finder->copies.types.resume_points);
    if (finder->copies.types.has_collectible) {
        runtime_change_count(finder->runtime);
        async_types_free(&finder->copies.types);
        map_free(&finder->copies.given);
        awaiter_frames_free(&finder->names);
        finder->unloads++;
    }
}

static struct frame name_step(const struct sample *sample, const struct await_step *step)
{
    struct origin_finder *finder = sample->finder;
    return awaiter_frames_get(&finder->names, &sample->unwinder->code, finder->runtime, step);
}

static int test_copy(void *context, const struct object_copy *copy)
{
    static const enum async_kind sought[] = {[RESUMED_STATE_MACHINE] = ASYNC_BOX,
                                             [RESUMED_TASK] = ASYNC_TASK,
                                             [RESUMED_REQUEST] = ASYNC_REQUEST};
    const struct sample *sample = context;
    struct object_copies *copies = &sample->finder->copies;
    if (copy->type->kind != sought[sample->call.kind] || copy->type->kind == ASYNC_REQUEST) {
        return copy->type->kind == sought[sample->call.kind];
    }
    bool is_running = await_is_running(&copies->types, &copies->memory, copy->address);
    if (copy->type->kind == ASYNC_TASK) {
        return is_running;
    }
    const struct frame_table *frames = sample->unwinder->code.frames;
    struct await_step step = await_step_of_box(&copies->types, &copies->memory, copy->address);
    struct frame running = sample->unwinder->stack.items[sample->call.frame];
    if (!step.state_machine || (sample->call.is_doubtful && !is_running)) {
        return 0;
    }
    struct frame own = name_step(sample, &step);
    return async_is_same_method(frame_function(frames, own)->name,
                                frame_function(frames, running)->name)
               ? 1 + is_running
               : 0;
}

static uint64_t note(struct search_record *record, const struct sample *sample, uint64_t found)
{
    record->has_found |= found != 0;
    record->misses += !found && sample->event->objects.size > 0;
    return found;
}

static size_t count_steps(const struct await_chain *chain, uint64_t object)
{
    size_t count = 0;
    array_for_each (step, &chain->steps) {
        count += step->object == object;
    }
    return count;
}

// Nothing follows the outermost continuation of a task, so while that runs, the dispatcher's own
// reference to it can pass for the next. An outermost method that awaits itself loses one frame.
static bool is_resumed_itself(const struct sample *sample, uint64_t continuation)
{
    struct object_copies *copies = &sample->finder->copies;
    const struct await_chain *chain = &sample->finder->chain;
    const struct frame_table *frames = sample->unwinder->code.frames;
    const struct async_type *type = async_type_of(&copies->types, &copies->memory, continuation);
    struct frame running = sample->unwinder->stack.items[sample->call.frame];
    return chain->steps.count > 0 && chain->steps.items->object == continuation &&
           !async_read(&copies->memory, type, continuation, ASYNC_NEXT) &&
           async_is_same_method(frame_function(frames, name_step(sample, chain->steps.items))->name,
                                frame_function(frames, running)->name);
}

// Follows the chosen object, and returns it, or 0 if its rival leaves that in doubt.
static uint64_t follow_choice(struct origin_finder *finder, struct resumed_choice choice)
{
    struct object_copies *copies = &finder->copies;
    struct await_chain *chain = &finder->chain;
    struct await_chain *rival = &finder->rival_chain;
    await_chain_follow(chain, &copies->types, &copies->memory, choice.object);
    if (!choice.rival || (chain->request && !choice.is_tied)) {
        return choice.object;
    }
    await_chain_follow(rival, &copies->types, &copies->memory, choice.rival);
    // What a GC left behind may lead part of the way, or to where the request was.
    if (choice.is_tied && rival->steps.count > chain->steps.count) {
        struct await_chain shorter = *chain;
        *chain = *rival;
        *rival = shorter;
    }
    if (!await_chain_starts_with(chain, rival)) {
        return choice.is_tied ? 0 : choice.object;
    }
    bool disagree = chain->request && rival->request && chain->request != rival->request;
    chain->request = disagree ? 0 : chain->request | rival->request;
    return choice.object;
}

static bool follow_call(struct sample *sample)
{
    struct object_copies *copies = &sample->finder->copies;
    struct await_chain *chain = &sample->finder->chain;
    if (sample->call.kind <= RESUMED_PLUMBING) {
        return false;
    }
    if (sample->call.kind == RESUMED_CONTINUATION) {
        uint64_t next;
        uint64_t task = resumed_call_find_dispatch(&sample->call, sample->unwinder, sample->event,
                                                   copies, &sample->finder->dispatches, &next);
        await_chain_follow_running(chain, &copies->types, &copies->memory, task, next);
        // One that also awaits the task is not in it: that was a stale word of the frame.
        if (next && (count_steps(chain, next) > 1 || is_resumed_itself(sample, next))) {
            await_chain_follow_running(chain, &copies->types, &copies->memory, task, 0);
        }
        return note(&sample->finder->calls, sample, task) != 0;
    }
    struct resumed_choice choice = resumed_call_choose(&sample->call, sample->unwinder,
                                                       sample->event, copies, test_copy, sample);
    if (sample->call.kind == RESUMED_REQUEST) {
        chain->steps.count = 0;
        chain->is_whole = chain->serves_requests = true;
        chain->request = choice.is_tied ? 0 : choice.object;
        return true;
    }
    uint64_t object = follow_choice(sample->finder, choice);
    if (sample->call.kind == RESUMED_STATE_MACHINE && !sample->call.is_doubtful) {
        note(&sample->finder->calls, sample, object);
    }
    // A task that nothing awaits was run by the pool, which is as good a caller as it has.
    return object && (sample->call.kind != RESUMED_TASK || sample->call.has_no_caller ||
                      chain->steps.count > 0);
}

static void keep_awaiters(const struct sample *sample, struct origin *origin)
{
    struct origin_finder *finder = sample->finder;
    frame_list *awaiters = &finder->awaiters;
    awaiters->count = 0;
    array_for_each (step, &finder->chain.steps) {
        struct frame frame = name_step(sample, step);
        const char *name = frame_function(sample->unwinder->code.frames, frame)->name;
        if (step->state_machine || !async_role_is_plumbing(async_role_of(name))) {
            array_push(awaiters, frame);
        }
    }
    if (!finder->chain.is_whole) {
        array_push(awaiters, frame_table_add_name(sample->unwinder->code.frames, FRAME_RESUMED_NAME,
                                                  CODE_KIND_UNKNOWN));
    }
    if (finder->chain_frames >= CHAIN_FRAME_LIMIT) {
        return;
    }
    origin->own_depth = (uint32_t)sample->call.frame + 1;
    origin->awaiter_count = (uint32_t)awaiters->count;
    if (awaiters->count > 0) {
        bool is_new;
        uint32_t number = intern_add(&finder->chains, awaiters->items,
                                     awaiters->count * sizeof *awaiters->items, &is_new);
        finder->chain_frames += is_new ? awaiters->count : 0;
        origin->awaiters = finder->chains.entries.items[number].bytes;
    }
}

static const char *keep_route(struct origin_finder *finder)
{
    struct object_copies *copies = &finder->copies;
    buffer_truncate(&finder->text, 0);
    if (!request_append_route(&copies->types, &copies->memory, finder->chain.request,
                              &finder->text)) {
        return NULL;
    }
    return finder->routes.entries.count < ROUTE_LIMIT
               ? intern_string(&finder->routes, finder->text.data)
               : ORIGIN_OTHER_ROUTES;
}

static void forget_threads(struct origin_finder *finder)
{
    map_free(&finder->known_threads);
    map_free(&finder->thread_objects);
}

// A stack also refers to other threads than its own, and to where its own thread's object lay
// before a GC moved it. What is left there can go on naming an old Activity for a long time. So the
// runtime is asked where the object is, whenever one appears at a new address.
static void learn_threads(struct origin_finder *finder)
{
    struct object_copies *copies = &finder->copies;
    if (clock_now() >= finder->threads_expire_at) {
        forget_threads(finder);
        finder->threads_expire_at = clock_now() + THREADS_LIFETIME;
    }
    array_for_each (copy, &copies->copies) {
        uint64_t thread = copy->type->kind == ASYNC_THREAD
                              ? async_read(&copies->memory, copy->type, copy->address, ASYNC_NATIVE)
                              : 0;
        if (!thread || map_get(&finder->known_threads, copy->address) == thread) {
            continue;
        }
        *map_insert(&finder->known_threads, copy->address) = thread;
        uint64_t object = runtime_thread_object(finder->runtime, thread);
        if (object) {
            *map_insert(&finder->thread_objects,
                        request_thread_id(&copies->types, &copies->memory, copy->address)) = object;
        }
    }
}

static struct span_ids find_ids(struct origin_finder *finder, uint32_t tid)
{
    learn_threads(finder);
    uint64_t ids[3];
    return request_read_ids(&finder->copies.types, &finder->copies.memory,
                            map_get(&finder->thread_objects, tid), ids)
               ? (struct span_ids){ids[0], ids[1], ids[2]}
               : (struct span_ids){0};
}

void origin_finder_find(struct origin_finder *finder, struct unwinder *unwinder,
                        const struct agent_event *event)
{
    learn_roles(finder, unwinder);
    struct sample sample = {finder, unwinder, event,
                            resumed_call_find(unwinder, finder->roles.items, 0)};
    struct origin *origin = &unwinder->origin;
    *origin = (struct origin){0};
    unwinder->is_async = sample.call.kind != RESUMED_NOTHING && !sample.call.is_doubtful;
    finder->has_seen_async_code |= sample.call.has_no_caller;
    if (!finder->runtime && finder->has_seen_async_code && !finder->failure.message[0]) {
        origin_finder_prepare(finder);
    }
    if (!finder->runtime) {
        return;
    }
    note_epoch(finder, event->header.epoch);
    object_copies_take(&finder->copies, event->objects);
    bool is_followed = follow_call(&sample);
    while (!is_followed && sample.call.is_doubtful) {
        sample.call = resumed_call_find(unwinder, finder->roles.items, sample.call.rest);
        is_followed = follow_call(&sample);
    }
    if (is_followed) {
        keep_awaiters(&sample, origin);
        origin->route = keep_route(finder);
        origin->endpoint = request_read_endpoint(&finder->copies.types, &finder->copies.memory,
                                                 finder->chain.request);
        if (finder->chain.serves_requests) {
            note(&finder->requests, &sample, finder->chain.request);
        }
    }
    origin->ids = find_ids(finder, event->header.tid);
    object_copies_update_rules(&finder->copies);
    // The runtime keeps a little of each type that it has ever read.
    if (finder->unloads > UNLOADED_TYPE_LIMIT) {
        close_runtime(finder);
    }
}

const char *origin_finder_warning(struct origin_finder *finder)
{
    const struct async_types *types = &finder->copies.types;
    buffer_truncate(&finder->text, 0);
    if (finder->failure.message[0] && !finder->link->is_broken) {
        buffer_append_format(&finder->text, LOSS ": %s", finder->failure.message);
    } else if (types->strange_type && finder->has_seen_async_code) {
        buffer_append_format(&finder->text,
                             "samples may lack their awaiters, routes or trace ids, as this "
                             "framework's %s has no field %s as dnprof knows it",
                             types->strange_type, types->missing_field);
    } else if (!finder->calls.has_found && finder->calls.misses >= TELLING_MISSES) {
        buffer_append_text(&finder->text,
                           LOSS ": this framework's tasks are not as dnprof knows them");
    } else if (!finder->requests.has_found && finder->requests.misses >= TELLING_MISSES) {
        buffer_append_text(
            &finder->text,
            "samples have no routes: this Kestrel's requests are not as dnprof knows them");
    }
    return finder->text.size ? finder->text.data : NULL;
}

void origin_finder_hold(struct origin_finder *finder, struct frame_table *frames)
{
    array_free(&finder->roles);
    awaiter_frames_free(&finder->names);
    array_for_each (chain, &finder->chains.entries) {
        frame_table_hold(frames, chain->bytes, chain->size / sizeof(struct frame));
    }
}

void origin_finder_destroy(struct origin_finder *finder)
{
    if (!finder) {
        return;
    }
    close_runtime(finder);
    array_free(&finder->roles);
    forget_threads(finder);
    map_free(&finder->dispatches);
    await_chain_free(&finder->chain);
    await_chain_free(&finder->rival_chain);
    array_free(&finder->awaiters);
    intern_free(&finder->chains);
    intern_free(&finder->routes);
    buffer_free(&finder->text);
    free(finder);
}
