// The threads on which a plug-in may wait and control the runtime. As they are the agent's, it can
// end them before an unload, and no suspension outlasts the function that began it.
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/clr/info.h"
#include "agent/host/heartbeat.h"
#include "agent/host/suspension.h"
#include "agent/host/thread_exit.h"
#include "agent/plugins/services_state.h"
#include "agent/system/own_thread.h"
#include "base/clock.h"
#include "base/macros.h"

#define SUSPENSION_WAIT SECOND
#define PROOF_AGE (10 * SECOND)
#define LONGEST_INTERVAL (UINT64_C(1) << 60)

enum {
    STACK_SIZE = 2 * 1024 * 1024 // a forced collection runs on it
};

static pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;

void services_enter_phase(struct services *services, enum services_phase phase)
{
    pthread_mutex_lock(&slots_lock);
    services->phase = MAXIMUM(services->phase, phase);
    pthread_mutex_unlock(&slots_lock);
    syscall(SYS_futex, &services->phase, FUTEX_WAKE_PRIVATE, TIMER_LIMIT, NULL, NULL, 0);
}

// False if the timer must end instead.
static bool await_turn(const struct timer *timer)
{
    struct services *services = services_of(timer->host);
    uint64_t due = clock_now() + timer->interval_ns;
    for (;;) {
        uint32_t phase = services->phase;
        uint64_t now = clock_now();
        if (phase == SERVICES_ENDING || (phase == SERVICES_RUNNING && now >= due)) {
            return phase == SERVICES_RUNNING &&
                   (services_trust_ids(timer->host, false) || !services->has_missed_unloads);
        }
        struct timespec left = clock_timespec(due - now);
        syscall(SYS_futex, &services->phase, FUTEX_WAIT_PRIVATE, phase,
                phase == SERVICES_RUNNING ? &left : NULL, NULL, 0);
    }
}

static bool end_suspension(struct timer *timer)
{
    if (!timer || !timer->holds_suspension) {
        return false;
    }
    timer->holds_suspension = false;
    suspension_end();
    return true;
}

static void *run(void *argument)
{
    struct timer *timer = argument;
    prctl(PR_SET_NAME, "dnprof-timer");
    for (bool goes_on = true; goes_on && await_turn(timer);) {
        timer->runner = (uintptr_t)pthread_self();
        goes_on = timer->function(timer->context);
        timer->runner = 0;
        end_suspension(timer);
    }
    thread_exit_prepare();
    return NULL;
}

// Returns whether the slot is free. The caller holds the lock.
static bool reap(struct timer *timer)
{
    timer->is_joinable = timer->is_joinable && pthread_tryjoin_np(timer->thread, NULL) != 0;
    return !timer->is_joinable;
}

enum dnprof_result service_start_timer(const struct dnprof_host *host, uint64_t interval_ns,
                                       dnprof_timer *function, void *context)
{
    if (!function || interval_ns > LONGEST_INTERVAL) {
        return DNPROF_INVALID;
    }
    struct services *services = services_of(host);
    pthread_mutex_lock(&slots_lock);
    struct timer *timer = services->timers;
    while (timer < services->timers + TIMER_LIMIT && !reap(timer)) {
        timer++;
    }
    enum dnprof_result result =
        services->phase == SERVICES_ENDING ? DNPROF_WRONG_CONTEXT : DNPROF_NO_MEMORY;
    if (services->phase != SERVICES_ENDING && timer < services->timers + TIMER_LIMIT) {
        *timer = (struct timer){host, interval_ns, function, context, .is_joinable = false};
        timer->is_joinable = own_thread_start(&timer->thread, STACK_SIZE, run, timer);
        result = timer->is_joinable ? DNPROF_OK : DNPROF_NO_MEMORY;
    }
    pthread_mutex_unlock(&slots_lock);
    return result;
}

struct timer *services_current_timer(struct services *services)
{
    uintptr_t self = (uintptr_t)pthread_self();
    for (struct timer *timer = services->timers; timer < services->timers + TIMER_LIMIT; timer++) {
        if (timer->runner == self) {
            return timer;
        }
    }
    return NULL;
}

bool services_join_timers(struct services *services, uint64_t deadline)
{
    services_enter_phase(services, SERVICES_ENDING);
    for (struct timer *timer = services->timers; timer < services->timers + TIMER_LIMIT;) {
        pthread_mutex_lock(&slots_lock);
        bool has_ended = reap(timer);
        pthread_mutex_unlock(&slots_lock);
        if (has_ended) {
            timer++;
        } else if (clock_now() < deadline) {
            clock_sleep(100 * MICROSECOND);
        } else {
            return false;
        }
    }
    return true;
}

enum dnprof_result service_force_gc(const struct dnprof_host *host)
{
    return services_allow(host, MAY_CONTROL) ? services_result(suspension_force_gc())
                                             : DNPROF_WRONG_CONTEXT;
}

enum dnprof_result service_suspend(const struct dnprof_host *host)
{
    static const enum dnprof_result results[] = {
        [SUSPENSION_HELD] = DNPROF_OK,
        [SUSPENSION_BUSY] = DNPROF_BUSY,
        [SUSPENSION_UNSAFE] = DNPROF_UNSUPPORTED,
        [SUSPENSION_REFUSED] = DNPROF_NOT_READY,
    };
    if (!services_allow(host, MAY_CONTROL)) {
        return DNPROF_WRONG_CONTEXT;
    }
    // The guard that keeps .NET 8 from staying suspended relies on callbacks.
    if (heartbeat_check(PROOF_AGE) != WIRE_OK) {
        return DNPROF_NOT_READY;
    }
    uint64_t began;
    enum suspension outcome = suspension_begin(clock_now() + SUSPENSION_WAIT, &began);
    services_current_timer(services_of(host))->holds_suspension = outcome == SUSPENSION_HELD;
    return results[outcome];
}

enum dnprof_result service_resume(const struct dnprof_host *host)
{
    return services_allow(host, HOLDS_SUSPENSION) &&
                   end_suspension(services_current_timer(services_of(host)))
               ? DNPROF_OK
               : DNPROF_WRONG_CONTEXT;
}
