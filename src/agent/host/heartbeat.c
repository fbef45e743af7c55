// Takes any callback about a suspension, a thread or a module as a heartbeat. To provoke one,
// it creates an EventPipe provider: a few hundred bytes that the runtime never frees. Suspending
// the runtime would leave nothing behind, but .NET 8 can then stay suspended for ever if another
// profiler suspends it at the same moment.
#include "agent/host/heartbeat.h"

#include <stdatomic.h>

#include "agent/clr/info.h"
#include "agent/host/dispatch.h"
#include "agent/host/feature.h"
#include "base/macros.h"

// At start-up, callbacks begin a moment after Initialize returns.
#define ACTIVATION_TIME (100 * MILLISECOND)
#define ROUTINE_AGE (60 * SECOND)
#define ROUTINE_AGE_STEP (5 * SECOND)
#define INCONSISTENT_WITH_FLAGS ((hresult)0x80131374)
#define NO_SUCH_SNAPSHOT_FLAG UINT32_C(0x80000000)

static _Atomic uint64_t last_callback;
static _Atomic uint64_t callbacks;
static _Atomic uint64_t active_from = UINT64_MAX;
static atomic_bool is_lost;
static _Atomic uint32_t faults;
static _Atomic uint64_t probes;
static _Atomic uint32_t losses;

void heartbeat_note_callback(void *context UNUSED)
{
    last_callback = clock_now();
    callbacks++;
}

static void note_callback_about(void *context, clr_id subject UNUSED)
{
    heartbeat_note_callback(context);
}

static const struct collector listener = {
    .mask = CLR_MASK_SUSPENDS | CLR_MASK_THREADS | CLR_MASK_MODULES | CLR_MASK_EVENT_PIPE |
            CLR_MASK_STACK_SNAPSHOTS,
    .runtime_suspend_finished = heartbeat_note_callback,
    .thread_created = note_callback_about,
    .module_load_started = note_callback_about,
    .event_pipe_provider_created = note_callback_about,
};

bool heartbeat_setup(void)
{
    return dispatch_add(&listener);
}

void heartbeat_start_checking(bool at_start_up)
{
    active_from = at_start_up ? clock_now() + ACTIVATION_TIME : 0;
}

void heartbeat_postpone_checking(void)
{
    active_from = UINT64_MAX;
}

void heartbeat_stop_checking(void)
{
    heartbeat_note_callback(NULL);
    active_from = UINT64_MAX;
}

enum wire_status heartbeat_check_now(void)
{
    uint64_t began = clock_now();
    if (began < active_from) {
        return WIRE_LATER;
    }
    dispatch_apply_mask(); // the runtime leaves an uncounted profiler out of its global mask
    uint64_t before = callbacks;
    clr_id provider;
    if (clr_event_pipe_create_provider(clr_info, u"Dnprof.Probe", &provider) != CLR_OK) {
        return WIRE_LATER;
    }
    probes++;
    bool is_silent = callbacks == before;
    bool was_lost = atomic_exchange(&is_lost, is_silent);
    losses += !was_lost && is_silent;
    if (was_lost || is_silent) {
        faults++;
        features_run(callbacks_missed, began, !is_silent);
    }
    return is_silent ? WIRE_NO_CALLBACKS : WIRE_OK;
}

uint32_t heartbeat_faults(void)
{
    return faults;
}

uint32_t heartbeat_losses(void)
{
    return losses;
}

// DoStackSnapshot looks at the global mask before it refuses the flag, and so walks nothing.
enum wire_status heartbeat_check_quickly(void)
{
    hresult result = clr_do_stack_snapshot(clr_info, 0, NULL, NO_SUCH_SNAPSHOT_FLAG, NULL, NULL, 0);
    if (result == INCONSISTENT_WITH_FLAGS) {
        return WIRE_NO_CALLBACKS;
    }
    return result == CLR_INVALID_ARGUMENT ? WIRE_OK : WIRE_LATER;
}

bool heartbeat_is_recent(uint64_t age_ns)
{
    uint64_t last = last_callback;
    return last != 0 && clock_now() - last < age_ns;
}

enum wire_status heartbeat_check(uint64_t age_ns)
{
    if (is_lost) {
        return WIRE_NO_CALLBACKS;
    }
    // An earlier callback does not show that none has been missed since.
    bool is_proved = heartbeat_is_recent(age_ns) && heartbeat_check_quickly() != WIRE_NO_CALLBACKS;
    return is_proved ? WIRE_OK : heartbeat_check_now();
}

enum wire_status heartbeat_check_routinely(void)
{
    return heartbeat_check(ROUTINE_AGE + probes * ROUTINE_AGE_STEP);
}
