// Counts the runtime's suspensions and module unloads, so that a client can tell whether anything
// has moved or gone while it was reading.
#include "agent/inspect/activity.h"

#include <pthread.h>
#include <stdatomic.h>

#include "agent/host/dispatch.h"
#include "agent/host/feature.h"
#include "agent/host/heartbeat.h"
#include "base/macros.h"
#include "wire/runtime.h"

// Each proof that has to be provoked leaves a few hundred bytes behind.
#define PROOF_AGE (10 * SECOND)

static _Atomic uint64_t suspensions;
static pthread_mutex_t unloads_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t unloads;
static uint64_t unloaded[WIRE_UNLOADS_KEPT];

// These two come under the runtime's thread store lock. RuntimeResumeFinished does not, and may
// follow the start of the next suspension.
static void suspend_finished(void *context UNUSED)
{
    suspensions = (suspensions + 1) | 1;
}

static void resume_started(void *context UNUSED)
{
    suspensions = (suspensions | 1) + 1;
}

uint64_t activity_suspensions(void)
{
    // On arm64, what the caller has just read could otherwise be read after the count.
    atomic_thread_fence(memory_order_acquire);
    return suspensions;
}

static void module_unload_started(void *context UNUSED, clr_id module)
{
    pthread_mutex_lock(&unloads_lock);
    unloaded[unloads++ % WIRE_UNLOADS_KEPT] = module;
    pthread_mutex_unlock(&unloads_lock);
}

static bool subscribe(void)
{
    static const struct collector collector = {
        .mask = CLR_MASK_SUSPENDS | CLR_MASK_MODULES,
        .runtime_suspend_finished = suspend_finished,
        .runtime_resume_started = resume_started,
        .module_unload_started = module_unload_started,
    };
    return dispatch_add(&collector);
}

static enum wire_status report(const struct request *request UNUSED, struct reply *reply)
{
    enum wire_status heartbeat = heartbeat_check(PROOF_AGE);
    if (heartbeat != WIRE_OK) {
        return heartbeat;
    }
    pthread_mutex_lock(&unloads_lock);
    struct wire_activity activity = {suspensions, unloads};
    reply_append(reply, unloaded, sizeof unloaded);
    pthread_mutex_unlock(&unloads_lock);
    reply_set(reply, activity);
    return WIRE_OK;
}

static const struct request_handler requests[] = {{WIRE_ACTIVITY, report}, {0}};

const struct feature activity_feature = {.start = subscribe, .requests = requests};
