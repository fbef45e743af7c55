// A counter for each thread, written with plain stores and ordered by membarrier on the waiting
// side. Counters are found by thread pointer: the first use of a __thread variable calls malloc,
// and a key's destructor would run after the agent is unloaded. A counter is never given back, but
// thread pointers recur; threads that find none share one atomic counter.
#include "agent/host/evacuation.h"

#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    COUNTER_COUNT = 1 << EVACUATION_COUNTER_BITS,
    PROBES = 8
};

struct evacuation_counter evacuation_counters[COUNTER_COUNT];
static struct evacuation_counter shared;
bool evacuation_has_membarrier;

void evacuation_setup(void)
{
    evacuation_has_membarrier =
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

static struct evacuation_counter *own_counter(void)
{
    uintptr_t self = (uintptr_t)__builtin_thread_pointer();
    size_t home = evacuation_home(self);
    for (size_t probe = 0; probe < PROBES; probe++) {
        struct evacuation_counter *counter = &evacuation_counters[(home + probe) % COUNTER_COUNT];
        uintptr_t owner = atomic_load_explicit(&counter->owner, memory_order_relaxed);
        if (owner == self ||
            (owner == 0 && atomic_compare_exchange_strong(&counter->owner, &owner, self))) {
            return counter;
        }
    }
    return &shared;
}

struct evacuation_counter *evacuation_enter(void)
{
    struct evacuation_counter *counter = own_counter();
    if (counter == &shared || !evacuation_has_membarrier) {
        atomic_fetch_add(&counter->state, 1);
    } else {
        uint64_t state = atomic_load_explicit(&counter->state, memory_order_relaxed);
        atomic_store_explicit(&counter->state, state + 1, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
    }
    return counter;
}

void evacuation_leave(struct evacuation_counter *counter)
{
    uint64_t state = atomic_load_explicit(&counter->state, memory_order_relaxed);
    if (counter != &shared) {
        atomic_store_explicit(&counter->state, evacuation_after_leaving(state),
                              memory_order_release);
        return;
    }
    while (
        !atomic_compare_exchange_weak(&counter->state, &state, evacuation_after_leaving(state))) {
    }
}

enum clr_callback evacuation_note_callback(struct evacuation_counter *counter,
                                           enum clr_callback callback)
{
    counter = counter ? counter : own_counter();
    if (counter == &shared) {
        return CLR_CALLBACK_UNKNOWN;
    }
    enum clr_callback outer = counter->callback;
    counter->callback = callback;
    return outer;
}

enum clr_callback evacuation_current_callback(void)
{
    const struct evacuation_counter *counter = own_counter();
    return counter == &shared ? CLR_CALLBACK_UNKNOWN : counter->callback;
}

static bool wait_for(struct evacuation_counter *counter, uint64_t deadline)
{
    uint64_t first = atomic_load(&counter->state);
    for (uint64_t state = first; (state & EVACUATION_DEPTH_MASK) &&
                                 state / EVACUATION_ONE_EXIT == first / EVACUATION_ONE_EXIT;
         state = atomic_load(&counter->state)) {
        if (clock_now() >= deadline) {
            return false;
        }
        clock_sleep(100 * MICROSECOND);
    }
    return true;
}

bool evacuation_wait(uint64_t deadline)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (evacuation_has_membarrier &&
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
        return false;
    }
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        if (!wait_for(&evacuation_counters[i], deadline)) {
            return false;
        }
    }
    return wait_for(&shared, deadline);
}
