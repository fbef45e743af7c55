// A suspension sends its signals between the callbacks for its start and its finish. One that
// starts later finds the thread outside managed code, and leaves it alone.
#include "agent/host/thread_exit.h"

#include <stdatomic.h>

#include "agent/host/dispatch.h"
#include "agent/host/heartbeat.h"
#include "base/clock.h"
#include "base/macros.h"

// Time for one to send its signals, while no callback tells of it.
#define UNSEEN_SUSPENSION (100 * MILLISECOND)

enum {
    MOST_TURNS = 10 * 1000, // in case the callbacks stop
};

// Of the suspension that is stopping threads, or 0. The runtime has one at a time.
static _Atomic uint64_t number;

static void suspend_started(void *context UNUSED, uint32_t reason UNUSED)
{
    static _Atomic uint64_t count;
    number = ++count;
}

static void suspend_finished(void *context UNUSED)
{
    number = 0;
}

bool thread_exit_setup(void)
{
    static const struct collector collector = {
        .mask = CLR_MASK_SUSPENDS,
        .runtime_suspend_started = suspend_started,
        .runtime_suspend_finished = suspend_finished,
        .runtime_suspend_aborted = suspend_finished,
    };
    return dispatch_add(&collector);
}

void thread_exit_prepare(void)
{
    // The runtime left managed code with a plain store.
    atomic_thread_fence(memory_order_seq_cst);
    if (heartbeat_check_quickly() == WIRE_NO_CALLBACKS) {
        clock_sleep(UNSEEN_SUSPENSION);
    }
    uint64_t awaited = number;
    for (int turns = 0; awaited && number == awaited && turns < MOST_TURNS; turns++) {
        clock_sleep(MILLISECOND);
    }
}
