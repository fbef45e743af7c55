// What the target's threads run while calls are traced: the hooks, the probes of rewritten code,
// and the callbacks for modules. The runtime's callbacks for exceptions would crash .NET 9 and 10.
#include <pthread.h>
#include <sys/eventfd.h>

#include "agent/calls/session.h"
#include "agent/code/identity.h"
#include "agent/host/hooks.h"
#include "agent/host/launcher.h"
#include "agent/host/rcu.h"
#include "base/macros.h"

#define HOLD_LIMIT (10 * SECOND)

static inline const struct timing *counting(void)
{
    const struct session *session = session_current;
    return session && session->is_counting ? &session->timing : NULL;
}

static inline const struct timing *counting_for(uint64_t argument)
{
    const struct session *session = session_of_probe(argument);
    return session && session->is_counting ? &session->timing : NULL;
}

// The cookie is the word plus one.
static uintptr_t filter(void *context UNUSED, clr_id function)
{
    const struct session *session = session_current;
    clr_id module;
    const struct wire_traced_method *method =
        session ? traced_find_function(&session->traced, function, &module) : NULL;
    return method && !method->has_own_probes ? method->word + 1 : 0;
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
    void callbacks_probe_##name(uint64_t argument)                                                 \
    {                                                                                              \
        struct rcu_visit visit = rcu_begin_visit(CLR_CALLBACK_HOOK);                               \
        const struct timing *timing = counting_for(argument);                                      \
        if (timing) {                                                                              \
            timing_##name(timing, (uint32_t)argument, (uintptr_t)__builtin_dwarf_cfa() + 1);       \
        }                                                                                          \
        rcu_end_visit(visit);                                                                      \
    }
DEFINE_HOOK_AND_PROBE(enter)
DEFINE_HOOK_AND_PROBE(leave)

void callbacks_probe_unwind(uint64_t argument)
{
    struct rcu_visit visit = rcu_begin_visit(CLR_CALLBACK_HOOK);
    const struct timing *timing = counting_for(argument);
    if (timing) {
        timing_unwind(timing, (uint32_t)argument);
    }
    rcu_end_visit(visit);
}

int32_t callbacks_probe_may_keep_frame(uint64_t argument)
{
    struct rcu_visit visit = rcu_begin_visit(CLR_CALLBACK_HOOK);
    const struct timing *timing = counting_for(argument);
    bool may_keep = timing && timing_may_keep_frame(timing, (uint32_t)argument);
    rcu_end_visit(visit);
    return may_keep;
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
        struct launcher_wait wait = {.deadline = clock_now() + HOLD_LIMIT};
        while (session->held_module && !session->has_ended && !memory->has_given_up) {
            memory->has_given_up = !launcher_wait_turn(&wait) && session->held_module;
        }
        pthread_mutex_lock(&session->holding);
        session->held_module = 0;
        pthread_mutex_unlock(&session->holding);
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

static const struct collector collector = {
    .module_load_finished = module_load_finished,
    .module_unload_started = module_unload_started,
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
    bool has_hooks = mode == WIRE_CALLS_HOOKS;
    uint64_t mask = CLR_MASK_MODULES | (has_hooks ? CLR_MASK_ENTER_LEAVE : CLR_MASK_REJIT);
    bool is_started =
        dispatch_set_mask(&collector, mask) == DNPROF_OK &&
        (has_hooks ? guarding_start() && hooks_subscribe(&subscriber) : inliners_start());
    return is_started ? WIRE_OK : WIRE_NOT_FOUND;
}

void callbacks_stop(void)
{
    hooks_unsubscribe(&subscriber);
    dispatch_remove(&collector);
}
