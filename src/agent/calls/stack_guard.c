// glibc and musl keep a thread's descriptor at the top of its stack, and in it the address of the
// bottom, which is 0 for the main thread. Asking libc would allocate, so that word is read instead.
#include "agent/calls/stack_guard.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/calls/session.h"
#include "agent/host/rcu.h"
#include "agent/host/server.h"
#include "agent/system/own_stack.h"
#include "agent/system/safe_memory.h"
#include "base/macros.h"

#define LONGEST_WAIT (5 * SECOND)
#define LARGEST_MAIN_STACK (UINT64_C(1) << 30)

enum {
    // Tracing goes on in this part of a stack. The runtime alone can use over an eighth of a small
    // one, so there it is that many bytes, or half.
    TRACED_PART = 8,
    LEAST_TRACED = 128 * 1024,
    DESCRIPTOR_WORDS = 288,
    UNREPORTED_GUARD = 64 * 1024, // the least that glibc leaves on arm64
    // A GC stops a thread only where it finds it in managed code, so most turns must be brief.
    TURNS_A_READING = 256,
    EXPIRED = 1,
};

static ptrdiff_t bottom_offset; // from the thread pointer
static uintptr_t guard_size;    // of the pages at that bottom which are no part of the stack
static uintptr_t main_top;
static uintptr_t main_bottom;
static _Atomic uint64_t hold_until; // 0 without a hold; then a time, and at last EXPIRED

// The word is known by what libc says of the agent thread's stack. The size comes next.
static bool find_bottom_offset(void)
{
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;
    size_t guard = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
        return false;
    }
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_getguardsize(&attributes, &guard);
    pthread_attr_destroy(&attributes);
    uintptr_t self = (uintptr_t)pthread_self();
    uintptr_t pair[2];
    for (uintptr_t at = self;
         at < self + DESCRIPTOR_WORDS * sizeof at && safe_memory_read(at, pair, sizeof pair);
         at += sizeof at) {
        uintptr_t gap = (uintptr_t)lowest - pair[0];
        if (gap <= MAXIMUM(guard, UNREPORTED_GUARD) && pair[1] >= size && pair[1] <= 2 * size) {
            guard_size = gap;
            bottom_offset = (ptrdiff_t)(at - (uintptr_t)__builtin_thread_pointer());
            return true;
        }
    }
    return false;
}

bool stack_guard_start(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_STACK, &limit);
    main_top = own_stack_main_top(getpid());
    main_bottom = main_top - MINIMUM(limit.rlim_cur, LARGEST_MAIN_STACK);
    return find_bottom_offset();
}

void stack_guard_hold(void)
{
    atomic_compare_exchange_strong(&hold_until, &(uint64_t){0}, clock_now() + LONGEST_WAIT);
}

void stack_guard_release(void)
{
    hold_until = 0;
}

static void raise_alarm(struct session *session, uint32_t method)
{
    struct wire_calls_memory *memory = session->timing.memory;
    if (memory->filled_stack) {
        return;
    }
    stack_guard_hold(); // first, as a thread that comes second must wait too
    if (atomic_compare_exchange_strong(&memory->filled_stack, &(uint32_t){0}, method)) {
        int saved_errno = errno;
        session->is_counting = false;
        memory->stopped_at = wire_calls_ticks(session->timing.uses_tsc);
        server_wake();
        eventfd_write(session->doorbell, 1);
        errno = saved_errno;
    }
}

static __attribute__((cold, noinline)) bool must_wait(uint64_t argument)
{
    static _Atomic unsigned turns; // counted loosely
    uint64_t until = hold_until;
    if (until > EXPIRED) {
        unsigned turn = atomic_load_explicit(&turns, memory_order_relaxed);
        atomic_store_explicit(&turns, turn + 1, memory_order_relaxed);
        if (turn % TURNS_A_READING == 0 && clock_now() >= until) {
            atomic_compare_exchange_strong(&hold_until, &until, EXPIRED);
        }
        return true;
    }
    struct rcu_visit visit = rcu_begin_visit(CLR_CALLBACK_HOOK);
    struct session *session = session_current;
    if (session) {
        raise_alarm(session, session_of_probe(argument) ? (uint32_t)argument / 2 + 1 : UINT32_MAX);
    }
    rcu_end_visit(visit);
    return hold_until > EXPIRED;
}

int32_t stack_guard_probe(uint64_t argument)
{
    uintptr_t top = (uintptr_t)__builtin_thread_pointer();
    uintptr_t bottom = *(const uintptr_t *)(top + (uintptr_t)bottom_offset);
    top = bottom ? top : main_top;
    uintptr_t size = top - (bottom ? bottom + guard_size : main_bottom);
    uintptr_t used = top - (uintptr_t)__builtin_dwarf_cfa();
    // A fiber's stack is elsewhere.
    return used > MAXIMUM(size / TRACED_PART, MINIMUM(size / 2, LEAST_TRACED)) && used < size &&
           must_wait(argument);
}
