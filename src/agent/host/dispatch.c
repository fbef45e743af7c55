// The profiler's method table, and the fan-out behind it.
#include "agent/host/dispatch.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/calls/hooks.h"
#include "agent/host/evacuation.h"
#include "agent/host/lifecycle.h"
#include "agent/host/masks.h"
#include "agent/host/rejit_owners.h"
#include "base/macros.h"

enum {
    SEAT_COUNT = 32
};

static struct seat {
    const struct collector *_Atomic collector;
    _Atomic uint64_t mask;
} seats[SEAT_COUNT];

// Sets of seats. They only say where to look, as a seat may have changed hands since.
static _Atomic uint32_t listeners[CLR_CALLBACK_SLOT_COUNT];
static _Atomic uint32_t left_heap_walk;
static atomic_bool is_gc_induced;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define ROUTE(name, mask, ...) [CLR_CALLBACK_##name] = {mask, offsetof(struct collector, name)},
static const struct route {
    uint64_t mask;
    size_t member;
} routes[CLR_CALLBACK_SLOT_COUNT] = {CLR_CALLBACKS(CLR_SKIP, ROUTE, ROUTE, CLR_SKIP)};

static struct seat *find_seat(const struct collector *collector)
{
    for (size_t i = 0; i < SEAT_COUNT; i++) {
        if (seats[i].collector == collector) {
            return &seats[i];
        }
    }
    return NULL;
}

static void occupy(struct seat *seat, const struct collector *collector, uint64_t mask)
{
    seat->collector = collector;
    seat->mask = mask;
    uint32_t bit = UINT32_C(1) << (seat - seats);
    for (size_t i = 0; i < CLR_CALLBACK_SLOT_COUNT; i++) {
        com_method callback = NULL;
        if (collector && (mask & routes[i].mask)) {
            memcpy(&callback, (const char *)collector + routes[i].member, sizeof callback);
        }
        listeners[i] = callback ? listeners[i] | bit : listeners[i] & ~bit;
    }
}

static enum dnprof_result apply_with(const struct seat *seat, uint64_t mask)
{
    for (size_t i = 0; i < SEAT_COUNT; i++) {
        mask |= &seats[i] == seat ? 0 : seats[i].mask;
    }
    return masks_apply(mask);
}

bool dispatch_apply_mask(void)
{
    pthread_mutex_lock(&lock);
    enum dnprof_result result = apply_with(NULL, 0);
    pthread_mutex_unlock(&lock);
    return result == DNPROF_OK;
}

enum dnprof_result dispatch_set_mask(const struct collector *collector, uint64_t mask)
{
    pthread_mutex_lock(&lock);
    struct seat *seat = find_seat(collector);
    seat = seat ? seat : find_seat(NULL);
    enum dnprof_result result = seat ? apply_with(seat, mask) : DNPROF_NO_MEMORY;
    if (seat && result == DNPROF_OK) {
        occupy(seat, collector, mask);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

bool dispatch_add(const struct collector *collector)
{
    return dispatch_set_mask(collector, collector->mask) == DNPROF_OK;
}

void dispatch_remove(const struct collector *collector)
{
    pthread_mutex_lock(&lock);
    struct seat *seat = find_seat(collector);
    if (seat) {
        occupy(seat, NULL, 0);
        apply_with(NULL, 0);
    }
    pthread_mutex_unlock(&lock);
}

void dispatch_leave_heap_walk(const struct collector *collector)
{
    const struct seat *seat = find_seat(collector);
    left_heap_walk |= seat ? UINT32_C(1) << (seat - seats) : 0;
}

// Runs the statement for each `collector` in the set of seats that wants the callback.
#define FAN_OUT(name, set, statement)                                                              \
    uint32_t waiting = (set);                                                                      \
    if (waiting) {                                                                                 \
        int saved_errno = errno;                                                                   \
        struct evacuation_visit visit = evacuation_begin_visit(CLR_CALLBACK_##name);               \
        for (; waiting; waiting &= waiting - 1) {                                                  \
            const struct seat *seat = &seats[__builtin_ctz(waiting)];                              \
            const struct collector *collector = seat->collector;                                   \
            if (collector && (seat->mask & routes[CLR_CALLBACK_##name].mask) && collector->name) { \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
        evacuation_end_visit(visit);                                                               \
        errno = saved_errno;                                                                       \
    }

#define DEFINE_EVENT(name, event_mask, count, ...)                                                 \
    static hresult fan_out_##name(void *self UNUSED CLR_PARAMETERS_##count(__VA_ARGS__))           \
    {                                                                                              \
        FAN_OUT(name, listeners[CLR_CALLBACK_##name],                                              \
                collector->name(collector->context CLR_ARGUMENTS_##count))                         \
        return CLR_OK;                                                                             \
    }
CLR_CALLBACKS(CLR_SKIP, DEFINE_EVENT, CLR_SKIP, CLR_SKIP)

static hresult fan_out_jit_inlining(void *self UNUSED, clr_id caller, clr_id callee,
                                    clr_bool *answer)
{
    *answer = !hooks_want(callee);
    FAN_OUT(jit_inlining, listeners[CLR_CALLBACK_jit_inlining], {
        clr_bool vote = true;
        collector->jit_inlining(collector->context, caller, callee, &vote);
        *answer = *answer && vote;
    })
    return CLR_OK;
}

static hresult fan_out_jit_cached_function_search_started(void *self UNUSED, clr_id function,
                                                          clr_bool *answer)
{
    *answer = true;
    FAN_OUT(jit_cached_function_search_started,
            listeners[CLR_CALLBACK_jit_cached_function_search_started], {
                clr_bool vote = true;
                collector->jit_cached_function_search_started(collector->context, function, &vote);
                *answer = *answer && vote;
            })
    return CLR_OK;
}

static hresult fan_out_garbage_collection_started(void *self UNUSED, int32_t count,
                                                  const clr_bool *collected, uint32_t reason)
{
    left_heap_walk = 0;
    is_gc_induced = reason == DNPROF_GC_INDUCED;
    FAN_OUT(garbage_collection_started, listeners[CLR_CALLBACK_garbage_collection_started],
            collector->garbage_collection_started(collector->context, count, collected, reason))
    return CLR_OK;
}

// A failure ends the walk, and with it any EventPipe heap dump. So one that nobody here listens to
// goes on in an induced GC, as such a dump's is.
static hresult fan_out_object_references(void *self UNUSED, clr_id object, clr_id type,
                                         uint32_t count, const clr_id *references)
{
    uint32_t walkers = listeners[CLR_CALLBACK_object_references];
    FAN_OUT(object_references, walkers & ~left_heap_walk,
            collector->object_references(collector->context, object, type, count, references))
    return (walkers || !is_gc_induced) && !(walkers & ~left_heap_walk) ? CLR_FAILED : CLR_OK;
}

static hresult fan_out_get_rejit_parameters(void *self UNUSED, clr_id module, uint32_t method,
                                            void *control)
{
    const struct collector *owner = rejit_owner(module, method);
    FAN_OUT(get_rejit_parameters, listeners[CLR_CALLBACK_get_rejit_parameters], {
        if (!owner || owner == collector) {
            collector->get_rejit_parameters(collector->context, module, method, control);
        }
    })
    return CLR_OK;
}

#define LIFE_SLOT(name, ...) (com_method) lifecycle_##name,
#define EVENT_SLOT(name, ...) (com_method) fan_out_##name,
#define NEVER_SLOT(name) (com_method) com_ignore,

const com_method dispatch_methods[] = {
    COM_UNKNOWN_METHODS, CLR_CALLBACKS(LIFE_SLOT, EVENT_SLOT, EVENT_SLOT, NEVER_SLOT)};
