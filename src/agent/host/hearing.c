// Takes any callback about a suspension, a thread or a module as proof of hearing. To provoke one,
// it creates an EventPipe provider: a few hundred bytes that the runtime never frees. Suspending
// the runtime would leave nothing behind, but .NET 8 can then stay suspended for ever if another
// profiler suspends it at the same moment.
#include "agent/host/hearing.h"

#include <stdatomic.h>

#include "agent/clr/info.h"
#include "agent/collect/handle_guard.h"
#include "agent/collect/open_waits.h"
#include "agent/collect/unloads.h"
#include "agent/host/dispatch.h"
#include "base/macros.h"

// At start-up, callbacks begin a moment after Initialize returns.
#define ACTIVATION_TIME (100 * MILLISECOND)
#define ROUTINE_AGE (60 * SECOND)
#define ROUTINE_AGE_STEP (5 * SECOND)
#define INCONSISTENT_WITH_FLAGS ((hresult)0x80131374)
#define NO_SUCH_SNAPSHOT_FLAG UINT32_C(0x80000000)

static _Atomic uint64_t last_heard;
static _Atomic uint64_t active_from = UINT64_MAX;
static atomic_bool deaf;
static uint32_t faults;
static uint64_t probes;
static _Atomic uint32_t losses;

static void note_callback(void *context UNUSED)
{
    last_heard = clock_now();
}

static void note_callback_about(void *context, clr_id subject UNUSED)
{
    note_callback(context);
}

static const struct collector listener = {
    .mask = CLR_MASK_SUSPENDS | CLR_MASK_THREADS | CLR_MASK_MODULES | CLR_MASK_EVENT_PIPE,
    .runtime_suspend_finished = note_callback,
    .thread_created = note_callback_about,
    .module_load_started = note_callback_about,
    .event_pipe_provider_created = note_callback_about,
};

void hearing_note_callback(void)
{
    note_callback(NULL);
}

bool hearing_setup(void)
{
    return dispatch_add(&listener);
}

void hearing_start_checking(bool at_start_up)
{
    active_from = at_start_up ? clock_now() + ACTIVATION_TIME : 0;
}

void hearing_postpone_checking(void)
{
    active_from = UINT64_MAX;
}

void hearing_stop_checking(void)
{
    note_callback(NULL);
    active_from = UINT64_MAX;
}

enum hearing hearing_check_now(void)
{
    uint64_t began = clock_now();
    if (began < active_from) {
        return HEARING_UNKNOWN;
    }
    dispatch_apply_mask(); // the runtime leaves a deaf profiler out of its global mask
    clr_id provider;
    if (clr_event_pipe_create_provider(clr_info, u"Dnprof.Probe", &provider) != CLR_OK) {
        return HEARING_UNKNOWN;
    }
    probes++;
    bool was_deaf = deaf;
    deaf = last_heard < began;
    losses += !was_deaf && deaf;
    if (was_deaf || deaf) {
        faults++;
        handle_guard_doubt();
        open_waits_disown(began);
    }
    if (was_deaf && !deaf) {
        unloads_note_unseen();
    }
    return deaf ? HEARING_DEAF : HEARING_GOOD;
}

uint32_t hearing_faults(void)
{
    return faults;
}

uint32_t hearing_losses(void)
{
    return losses;
}

// DoStackSnapshot looks at the global mask before it refuses the flag, and so walks nothing.
enum hearing hearing_glance(void)
{
    hresult result = clr_do_stack_snapshot(clr_info, 0, NULL, NO_SUCH_SNAPSHOT_FLAG, NULL, NULL, 0);
    if (result == INCONSISTENT_WITH_FLAGS) {
        return HEARING_DEAF;
    }
    return result == CLR_INVALID_ARGUMENT ? HEARING_GOOD : HEARING_UNKNOWN;
}

enum hearing hearing_check(uint64_t age_ns)
{
    uint64_t heard = last_heard;
    if (deaf) {
        return HEARING_DEAF;
    }
    return heard != 0 && clock_now() - heard < age_ns ? HEARING_GOOD : hearing_check_now();
}

enum hearing hearing_check_routinely(void)
{
    return hearing_check(ROUTINE_AGE + probes * ROUTINE_AGE_STEP);
}
