// Turns ticks into sample events.
#include "agent/collect/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "agent/collect/rate_limit.h"
#include "agent/collect/signal_hook.h"
#include "agent/collect/stack_capture.h"
#include "agent/collect/tick_sources.h"
#include "agent/host/dispatch.h"
#include "agent/host/evacuation.h"
#include "base/clock.h"
#include "base/macros.h"

#define CERTAIN (UINT64_C(1) << 32)

enum {
    LARGEST_WEIGHT = 10000
};

static struct event_provider provider = {.name = WIRE_SAMPLER_PROVIDER};
static const struct event_type sample_event = {.provider = &provider, .id = WIRE_EVENT_SAMPLE};
static const struct event_type exit_event = {.provider = &provider, .id = WIRE_EVENT_EXIT};

static _Atomic uint32_t sampling_clients;
static _Atomic uint64_t chance[CLIENT_LIMIT]; // of keeping a tick, out of CERTAIN
static _Atomic uintptr_t collecting_thread;
static enum wire_engine engine;
static uint64_t tick_ns;

// A lower rate keeps ticks at random; keeping every nth would beat with periodic work.
static uint32_t thin(uint32_t ticks, uint64_t keep_chance)
{
    if (keep_chance >= CERTAIN) {
        return ticks;
    }
    uint32_t kept = 0;
    for (uint64_t seed = clock_now(); ticks > 0; ticks--) {
        kept += rate_limit_random(seed += UINT64_C(0x9e3779b97f4a7c15)) >> 32 < keep_chance;
    }
    return kept;
}

static bool take_sample(const siginfo_t *signal, const ucontext_t *context)
{
    uint32_t ticks = tick_sources_accept(signal);
    if (ticks == 0) {
        return false;
    }
    // Ticks that fell in one long system call come as one signal at its end. Any other backlog was
    // spent somewhere else.
    ticks = machine_follows_system_call(context) ? MINIMUM(ticks, LARGEST_WEIGHT) : 1;
    struct wire_sample sample = {.in_gc = collecting_thread == (uintptr_t)pthread_self()};
    struct event_stack stack;
    bool is_captured = false;
    for (uint32_t left = sampling_clients & event_pipe_listeners(&sample_event); left;
         left &= left - 1) {
        int client = __builtin_ctz(left);
        sample.weight = thin(ticks, chance[client]);
        if (sample.weight == 0) {
            continue;
        }
        if (!is_captured) {
            prctl(PR_GET_NAME, sample.thread_name);
            sample.thread_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
            stack_capture(context, &stack);
            is_captured = true;
        }
        event_pipe_write(&sample_event, 1U << client, &sample, sizeof sample, &stack);
    }
    tick_sources_resume(signal);
    return true;
}

static void thread_assigned(void *context UNUSED, clr_id thread UNUSED, uint32_t tid)
{
    tick_sources_add((pid_t)tid);
}

static void suspend_started(void *context UNUSED, uint32_t reason)
{
    bool for_gc = reason == CLR_SUSPEND_FOR_GC || reason == CLR_SUSPEND_FOR_GC_PREPARATION;
    collecting_thread = for_gc ? (uintptr_t)pthread_self() : 0;
}

static void resume_started(void *context UNUSED)
{
    collecting_thread = 0;
}

static const struct collector collector = {
    .mask = CLR_MASK_THREADS | CLR_MASK_SUSPENDS,
    .thread_assigned_to_os_thread = thread_assigned,
    .runtime_suspend_started = suspend_started,
    .runtime_resume_started = resume_started,
};

bool sampler_setup(void)
{
    stack_capture_setup();
    return event_pipe_add_provider(&provider);
}

static enum wire_status start_engine(const struct wire_start_sampler *wanted)
{
    if (!signal_hook_install(take_sample)) {
        return WIRE_NO_SIGNAL;
    }
    engine = wanted->engine;
    tick_ns = wanted->interval_ns;
    collecting_thread = 0;
    errno = ENOTSUP;
    if (dispatch_add(&collector) && tick_sources_start(engine, &tick_ns)) {
        return WIRE_OK;
    }
    int cause = errno;
    dispatch_remove(&collector);
    signal_hook_remove();
    errno = cause;
    return WIRE_SYSTEM_ERROR;
}

enum wire_status sampler_start(unsigned client, const struct wire_start_sampler *wanted,
                               struct wire_sampler *actual)
{
    if (wanted->engine > WIRE_ENGINE_PERF || wanted->interval_ns > 3600 * SECOND) {
        return WIRE_BAD_REQUEST;
    }
    enum wire_status status = sampling_clients ? WIRE_OK : start_engine(wanted);
    if (status == WIRE_OK) {
        actual->engine = engine;
        actual->period_ns = MAXIMUM(wanted->interval_ns, tick_ns);
        chance[client] = (uint64_t)((double)CERTAIN * (double)tick_ns / (double)actual->period_ns);
        sampling_clients |= 1U << client;
    }
    return status;
}

void sampler_halt(void)
{
    sampling_clients = 0;
    tick_sources_stop();
    signal_hook_remove();
}

void sampler_stop(unsigned client)
{
    if (sampling_clients == 1U << client) {
        sampler_halt();
        dispatch_remove(&collector);
    }
    sampling_clients &= ~(1U << client);
}

void sampler_find_new_threads(void)
{
    if (sampling_clients) {
        tick_sources_refresh();
    }
}

uint64_t sampler_lost(unsigned client)
{
    return provider.lost[client];
}

void sampler_announce_exit(void)
{
    struct evacuation_counter *counter = evacuation_enter();
    event_pipe_write(&exit_event, event_pipe_listeners(&exit_event), "", 0, NULL);
    evacuation_leave(counter);
}
