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
    // Of a stack: how much a recursion of traced calls may take, and how much any call must leave.
    RECURSION_PART = 8,
    RESERVED_PART = 4,
    DESCRIPTOR_WORDS = 288,
    // A GC stops a thread only where it finds it in managed code, so most turns must be brief.
    TURNS_A_READING = 256,
};

static ptrdiff_t bottom_offset; // from the thread pointer
static uintptr_t main_top;
static uintptr_t main_bottom;
static _Atomic uint64_t hold_until; // 0 while nobody is to wait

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
        if ((uintptr_t)lowest - pair[0] <= guard && pair[1] >= size && pair[1] <= 2 * size) {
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
    hold_until = clock_now() + LONGEST_WAIT;
}

void stack_guard_release(void)
{
    hold_until = 0;
}

static void raise_alarm(struct session *session, uint32_t word)
{
    struct wire_calls_memory *memory = session->timing.memory;
    if (atomic_compare_exchange_strong(&memory->filled_stack, &(uint32_t){0}, word / 2 + 1)) {
        int saved_errno = errno;
        stack_guard_hold();
        session->is_counting = false;
        memory->stopped_at = wire_calls_ticks(session->timing.uses_tsc);
        server_wake();
        eventfd_write(session->doorbell, 1);
        errno = saved_errno;
    }
}

static __attribute__((cold, noinline)) bool must_wait(uint64_t argument, bool is_nearly_full)
{
    static _Atomic unsigned turns; // counted loosely
    uint64_t until = hold_until;
    if (until) {
        unsigned turn = atomic_load_explicit(&turns, memory_order_relaxed);
        atomic_store_explicit(&turns, turn + 1, memory_order_relaxed);
        if (turn % TURNS_A_READING == 0 && clock_now() >= until) {
            atomic_compare_exchange_strong(&hold_until, &until, 0);
        }
        return true;
    }
    struct rcu_visit visit = rcu_begin_visit(CLR_CALLBACK_HOOK);
    struct session *session = session_of_probe(argument);
    if (session &&
        (is_nearly_full || timing_may_be_in_recursion(&session->timing, (uint32_t)argument))) {
        raise_alarm(session, (uint32_t)argument);
    }
    rcu_end_visit(visit);
    return hold_until != 0;
}

int32_t stack_guard_probe(uint64_t argument)
{
    uintptr_t top = (uintptr_t)__builtin_thread_pointer();
    uintptr_t bottom = *(const uintptr_t *)(top + (uintptr_t)bottom_offset);
    top = bottom ? top : main_top;
    uintptr_t size = top - (bottom ? bottom : main_bottom);
    uintptr_t used = top - (uintptr_t)__builtin_dwarf_cfa();
    // A fiber's stack is elsewhere.
    return used > size / RECURSION_PART && used < size &&
           must_wait(argument, size - used < size / RESERVED_PART);
}
