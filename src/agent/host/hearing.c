// Takes any suspension's callbacks as proof of hearing; a process that collects garbage now and
// then is therefore not suspended for it.
#include "agent/host/hearing.h"

#include <stdatomic.h>

#include "agent/clr/info.h"
#include "agent/collect/unloads.h"
#include "agent/host/dispatch.h"
#include "base/clock.h"
#include "base/macros.h"

#define RECENT (5 * SECOND)
#define PATIENCE (250 * MILLISECOND)

static _Atomic uint64_t last_heard;
static bool deaf;
static atomic_bool is_shutting_down;

static void note_callback(void *context UNUSED)
{
    last_heard = clock_now();
}

static const struct collector listener = {
    .mask = CLR_MASK_SUSPENDS,
    .runtime_suspend_finished = note_callback,
    .runtime_resume_started = note_callback,
};

bool hearing_setup(void)
{
    return dispatch_add(&listener);
}

static enum hearing provoke_callback(void)
{
    uint64_t began = clock_now();
    dispatch_apply_mask(); // the runtime leaves a deaf profiler out of its global mask
    while (last_heard < began) {
        // This fails while a GC runs, whose own callbacks then serve.
        hresult result = clr_suspend_runtime(clr_info);
        if (result == CLR_OK) {
            clr_resume_runtime(clr_info);
            return last_heard >= began ? HEARING_GOOD : HEARING_DEAF;
        }
        if (result == CLR_RUNTIME_UNINITIALIZED || clock_now() - began > PATIENCE) {
            return HEARING_UNKNOWN;
        }
        clock_sleep(500 * MICROSECOND);
    }
    return HEARING_GOOD;
}

enum hearing hearing_check(uint64_t age_ns)
{
    uint64_t heard = last_heard;
    if (!deaf && heard != 0 && clock_now() - heard < age_ns) {
        return HEARING_GOOD;
    }
    if (is_shutting_down) {
        return HEARING_UNKNOWN;
    }
    enum hearing hearing = provoke_callback();
    if (hearing == HEARING_DEAF) {
        deaf = true;
    } else if (hearing == HEARING_GOOD && deaf) {
        deaf = false;
        unloads_note_unseen();
    }
    return hearing;
}

void hearing_stop_checking(void)
{
    last_heard = clock_now();
    is_shutting_down = true;
}

enum hearing hearing_check_recent(void)
{
    return hearing_check(RECENT);
}
