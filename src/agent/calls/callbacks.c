// What the target's threads run while calls are traced: the hooks, the probes of rewritten code,
// and the callbacks for exceptions and modules.
#include <pthread.h>
#include <sys/eventfd.h>

#include "agent/calls/hooks.h"
#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "agent/collect/identity.h"
#include "agent/host/evacuation.h"
#include "base/macros.h"

#define HOLD_LIMIT (10 * SECOND)

static inline const struct timing *counting(void)
{
    const struct session *session = session_current;
    return session && session->is_counting ? &session->timing : NULL;
}

static uint32_t word_of(const struct session *session, clr_id function)
{
    clr_id module = 0;
    uint32_t token = 0;
    const struct wire_traced_method *method =
        session && clr_get_function_info2(clr_info, function, 0, NULL, &module, &token, 0, NULL,
                                          NULL) == CLR_OK
            ? traced_find(&session->traced, module, token)
            : NULL;
    return method ? method->word : TIMING_UNTRACED;
}

// The cookie is the word plus one.
static uintptr_t filter(void *context UNUSED, clr_id function)
{
    return (uint32_t)(word_of(session_current, function) + 1);
}

#define DEFINE_HOOK_AND_PROBE(name)                                                                \
    static void hook_##name(void *context UNUSED, clr_id function UNUSED, uintptr_t cookie,        \
                            uintptr_t caller_stack)                                                \
    {                                                                                              \
        const struct timing *timing = counting();                                                  \
        if (timing) {                                                                              \
            timing_##name(timing, (uint32_t)cookie - 1, caller_stack);                             \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    /* Code from an earlier session may still be running. */                                       \
    void callbacks_probe_##name(uint64_t argument)                                                 \
    {                                                                                              \
        struct evacuation_visit visit = evacuation_begin_visit(CLR_CALLBACK_HOOK);                 \
        const struct session *session = session_current;                                           \
        if (session && session->is_counting &&                                                     \
            argument - session->number < 2 * (uint64_t)WIRE_CALLS_METHOD_LIMIT) {                  \
            timing_##name(&session->timing, (uint32_t)argument,                                    \
                          (uintptr_t)__builtin_dwarf_cfa() + 1);                                   \
        }                                                                                          \
        evacuation_end_visit(visit);                                                               \
    }
DEFINE_HOOK_AND_PROBE(enter)
DEFINE_HOOK_AND_PROBE(leave)

static void unwind_enter(void *context UNUSED, clr_id function)
{
    const struct timing *timing = counting();
    if (timing) {
        timing_unwind_enter(timing, timing_is_inside(timing) ? word_of(session_current, function)
                                                             : TIMING_UNTRACED);
    }
}

static void unwind_leave(void *context UNUSED)
{
    const struct timing *timing = counting();
    if (timing) {
        timing_unwind_leave(timing);
    }
}

static void enter_handler(bool is_catch)
{
    const struct timing *timing = counting();
    if (timing) {
        struct clr_clause_info clause;
        bool is_known = clr_get_notified_clause(clr_info, &clause) == CLR_OK;
        timing_handler_enter(timing, is_catch, is_known ? clause.stack_pointer : UINTPTR_MAX);
    }
}

static void finally_enter(void *context UNUSED, clr_id function UNUSED)
{
    enter_handler(false);
}

static void catcher_enter(void *context UNUSED, clr_id function UNUSED, clr_id exception UNUSED)
{
    enter_handler(true);
}

// Hooks are compiled in or never, so none of a module's code may be compiled until the client has
// said which of its methods match. Only a process that dnprof launched comes here, and once a
// client has been too slow, nobody waits for it again.
static void hold_module(struct session *session, clr_id module)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct wire_calls_memory *memory = session->timing.memory;
    if (!memory->has_given_up && !session->has_ended) {
        session->held_description.data_size = 0;
        identity_append_module(module, &session->held_description);
        session->held_module = module;
        eventfd_write(session->doorbell, 1);
        uint64_t deadline = clock_now() + HOLD_LIMIT;
        while (session->held_module && !session->has_ended && !memory->has_given_up) {
            clock_sleep(100 * MICROSECOND);
            memory->has_given_up = clock_now() >= deadline;
        }
    }
    pthread_mutex_unlock(&lock);
}

static void module_load_finished(void *context UNUSED, clr_id module, hresult status)
{
    struct session *session = session_current;
    if (!session || status < 0) {
        return;
    }
    if (session->mode == WIRE_CALLS_HOOKS) {
        hold_module(session, module);
    } else {
        eventfd_write(session->doorbell, 1);
    }
}

static void module_unload_started(void *context UNUSED, clr_id module)
{
    struct session *session = session_current;
    if (session) {
        traced_forget_module(&session->traced, module);
    }
}

const struct collector callbacks_collector = {
    .module_load_finished = module_load_finished,
    .module_unload_started = module_unload_started,
    .exception_unwind_function_enter = unwind_enter,
    .exception_unwind_function_leave = unwind_leave,
    .exception_unwind_finally_enter = finally_enter,
    .exception_catcher_enter = catcher_enter,
    .get_rejit_parameters = rewriting_give_body,
    .rejit_error = rewriting_note_error,
};

static const struct hooks_subscriber subscriber = {
    .filter = filter,
    .enter = hook_enter,
    .leave = hook_leave,
    .tail_call = hook_leave,
};

enum wire_status callbacks_start(enum wire_calls_mode mode)
{
    uint64_t mask = CLR_MASK_MODULES | CLR_MASK_EXCEPTIONS |
                    (mode == WIRE_CALLS_HOOKS ? CLR_MASK_ENTER_LEAVE : CLR_MASK_REJIT);
    bool is_started = dispatch_set_mask(&callbacks_collector, mask) == DNPROF_OK &&
                      (mode != WIRE_CALLS_HOOKS || hooks_subscribe(&subscriber));
    return is_started ? WIRE_OK : WIRE_NOT_FOUND;
}

void callbacks_stop(void)
{
    hooks_unsubscribe(&subscriber);
    dispatch_remove(&callbacks_collector);
}
