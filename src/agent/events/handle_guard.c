// Each side announces itself and then looks for the other, so that at least one of them gives way.
#include "agent/events/handle_guard.h"

#include <stdatomic.h>

#include "agent/clr/info.h"
#include "agent/host/dispatch.h"
#include "agent/host/heartbeat.h"
#include "agent/system/process.h"
#include "base/macros.h"

// A sweep follows a collection, which is proof enough, so it seldom has to provoke one.
#define PROOF_AGE SECOND
// Destroying a handle calls the main profiler, which could be waiting for the suspension to end.
#define LONGEST_BLOCKED_HOLD SECOND
// A holder that only lacks a core, as under a CPU limit, is about to touch the table.
#define LONGEST_HOLD (10 * SECOND)
#define USUAL_HOLD MILLISECOND
// A longer sleep counts as this, as the whole process may have been stopped in it.
#define LONGEST_TURN (10 * MILLISECOND)

enum runtime_state {
    RUNTIME_UNKNOWN, // a suspension may have begun unseen
    RUNTIME_RUNNING,
    RUNTIME_SUSPENDED,
};

static _Atomic enum runtime_state state;
static atomic_bool is_holding;
static _Atomic pid_t holder;
static _Atomic pid_t holder_listed_as; // 0 if /proc does not show it

// It waits for one handle at most.
static void suspend_finished(void *context UNUSED)
{
    state = RUNTIME_SUSPENDED;
    uint64_t blocked = 0;
    for (uint64_t held = 0; is_holding && held < LONGEST_HOLD && blocked < LONGEST_BLOCKED_HOLD;) {
        uint64_t before = clock_now();
        clock_sleep(MICROSECOND);
        struct process_thread thread = {holder, holder_listed_as};
        bool is_blocked =
            held > USUAL_HOLD && thread.listed_as && process_thread_is_at_rest(thread);
        uint64_t elapsed = clock_now() - before;
        uint64_t turn = MINIMUM(elapsed, LONGEST_TURN);
        held += turn;
        blocked += is_blocked ? turn : 0;
    }
}

static void resume_started(void *context UNUSED)
{
    state = RUNTIME_RUNNING;
}

bool handle_guard_setup(void)
{
    static const struct collector collector = {
        .mask = CLR_MASK_SUSPENDS,
        .runtime_suspend_finished = suspend_finished,
        .runtime_resume_started = resume_started,
    };
    return dispatch_add(&collector);
}

// ICorProfilerInfo13, which has the handles, is the same object with a longer method table.
bool handle_guard_has_handles(void)
{
    static const struct clr_guid info13 = {
        0x6e6c7ee2, 0x0701, 0x4ec2, {0x9d, 0x29, 0x2e, 0x87, 0x33, 0xb6, 0x69, 0x34}};
    void *info = NULL;
    return clr_query_interface(clr_info, &info13, &info) == CLR_OK && info == clr_info;
}

// With true, a suspension waits until the caller clears `is_holding`.
static bool hold(enum wire_status (*check_callbacks)(void), uint64_t deadline)
{
    if (holder != process_own_tid()) {
        holder = process_own_tid();
        holder_listed_as = process_own_listed_tid();
    }
    while (state != RUNTIME_UNKNOWN && check_callbacks() == WIRE_OK) {
        // The first look keeps a run of attempts from holding up a suspension that has begun.
        is_holding = state == RUNTIME_RUNNING;
        if (is_holding && state == RUNTIME_RUNNING) {
            return true;
        }
        is_holding = false;
        if (clock_now() >= deadline) {
            break;
        }
        clock_sleep(200 * MICROSECOND);
    }
    return false;
}

static enum wire_status get_proof(void)
{
    return heartbeat_check(PROOF_AGE);
}

bool handle_guard_has_proof(void)
{
    return heartbeat_is_recent(PROOF_AGE);
}

bool handle_guard_destroy(clr_id handle, uint64_t deadline)
{
    if (!hold(get_proof, deadline)) {
        return false;
    }
    clr_destroy_handle(clr_info, handle);
    is_holding = false;
    return true;
}

bool handle_guard_read(clr_id handle, uint64_t deadline, void (*read)(void *context, clr_id object),
                       void *context)
{
    if (!hold(heartbeat_check_routinely, deadline)) {
        return false;
    }
    clr_id object;
    if (clr_get_object_from_handle(clr_info, handle, &object) == CLR_OK) {
        read(context, object);
    }
    is_holding = false;
    return true;
}

void handle_guard_doubt(void)
{
    state = RUNTIME_UNKNOWN;
}

void handle_guard_note_running(void)
{
    state = RUNTIME_RUNNING;
}
