// Keeps the session, the callbacks and the tables at the union of what the clients want.
#include "agent/clr/info.h"
#include "agent/clr/version.h"
#include "agent/code/identity_check.h"
#include "agent/events/catches.h"
#include "agent/events/handle_guard.h"
#include "agent/events/open_waits.h"
#include "agent/events/runtime_callbacks.h"
#include "agent/events/runtime_session.h"
#include "agent/events/survivors.h"
#include "agent/events/throws.h"
#include "agent/host/feature.h"
#include "agent/host/heartbeat.h"
#include "agent/host/rcu.h"
#include "base/clock.h"
#include "base/macros.h"

#define SESSION_WAIT (100 * MILLISECOND)
#define CATCH_INTERVAL (30 * MILLISECOND)
#define CATCH_LEEWAY (20 * MILLISECOND) // in which the thread mostly wakes for other work

#define KEYWORD_GC UINT64_C(0x1)
#define KEYWORD_CONTENTION UINT64_C(0x4000)
#define KEYWORD_WAIT_HANDLES UINT64_C(0x40000000000)
#define KEYWORD_SAMPLED_ALLOCATIONS UINT64_C(0x80000000000)

enum {
    FEWEST_STEPS = 256 // keeps a total within about 1%, unless the client asks for less
};

static const struct {
    uint64_t interval_ns;
    uint64_t smallest_weight;
} rates[WIRE_SAMPLED_SUBJECT_COUNT] = {
    [WIRE_SUBJECT_ALLOCATIONS] = {2 * MILLISECOND, 100 * UINT64_C(1024)},
    [WIRE_SUBJECT_WAITS] = {2 * MILLISECOND, 4 * MICROSECOND},
    [WIRE_SUBJECT_EXCEPTIONS] = {MILLISECOND, 1},
};

static struct client {
    uint32_t subjects;
    uint8_t extra_thinning;
    bool has_started;
    uint32_t session_starts; // when it started, as are those below
    uint32_t heartbeat_faults;
    uint64_t unfollowed_waits;
    uint64_t rethrows;
    uint64_t unread_throws;
} clients[CLIENT_LIMIT];

static struct wire_events_started abilities;

static bool set_up(void)
{
    struct clr_traits traits = clr_traits();
    abilities =
        (struct wire_events_started){traits.allocations_are_random, traits.has_wait_handle_events};
    runtime_callbacks.allocations_are_random = abilities.allocations_are_random;
    runtime_callbacks.monitors_are_locks = traits.monitors_are_locks;
    runtime_callbacks.throws_are_events = throws_mask_is_unsafe();
    identity_check_setup();
    return handle_guard_setup() && event_pipe_add_provider(&runtime_callbacks.provider);
}

static uint32_t wanted_by_all(void)
{
    uint32_t subjects = 0;
    for (size_t client = 0; client < CLIENT_LIMIT; client++) {
        subjects |= clients[client].subjects;
    }
    return subjects;
}

// The first session costs the runtime a tenth of a second, so what callbacks can tell comes by
// them.
static struct runtime_session_scope scope_for(uint32_t subjects)
{
    struct runtime_session_scope scope = {0};
    if (subjects & WIRE_SUBJECTS(ALLOCATIONS)) {
        scope.keywords |=
            KEYWORD_GC | (abilities.allocations_are_random ? KEYWORD_SAMPLED_ALLOCATIONS : 0);
        scope.is_verbose |= !abilities.allocations_are_random;
    }
    if (subjects & WIRE_SUBJECTS(WAITS)) {
        scope.keywords |=
            KEYWORD_CONTENTION | (abilities.has_wait_handles ? KEYWORD_WAIT_HANDLES : 0);
        scope.is_verbose |= abilities.has_wait_handles != 0;
    }
    return scope;
}

static bool apply(void)
{
    static struct runtime_session_scope last;
    static bool was_listening;
    uint32_t subjects = wanted_by_all();
    bool listens =
        runtime_callbacks.throws_are_events && (subjects & RUNTIME_CALLBACKS_NEED_THROWS);
    if (listens != was_listening) {
        runtime_session_want_throws(listens);
        was_listening = listens;
    }
    struct runtime_session_scope scope = scope_for(subjects);
    if (scope.keywords != last.keywords || scope.is_verbose != last.is_verbose) {
        open_waits_disown(clock_now());
        last = scope;
    }
    runtime_session_want(scope);
    errno = ENOTSUP;
    return runtime_callbacks_choose(subjects);
}

// The client asks again after WIRE_LATER.
static enum wire_status prepare(const struct request *request, struct reply *reply)
{
    unsigned client = request->client;
    const struct wire_subjects *wanted = request->arguments;
    uint32_t subjects = wanted->subjects;
    uint32_t *own = &clients[client].subjects;
    if (subjects >> WIRE_SUBJECT_COUNT || (*own && *own != subjects)) {
        return WIRE_BAD_REQUEST;
    }
    if (!*own) {
        if (((subjects & WIRE_SUBJECTS(SURVIVORS)) && !survivors_open(client)) ||
            ((subjects & WIRE_SUBJECTS(WAITS)) && !open_waits_open())) {
            survivors_close(client, 0);
            return reply_system_error(reply);
        }
        *own = subjects;
        clients[client].extra_thinning = (uint8_t)wanted->extra_thinning;
    }
    enum wire_status status =
        apply() ? runtime_session_settle(clock_now() + SESSION_WAIT) : WIRE_SYSTEM_ERROR;
    bool lacks_throws = status == WIRE_OK && (subjects & RUNTIME_CALLBACKS_NEED_THROWS) &&
                        !runtime_session_has_throws();
    return status == WIRE_SYSTEM_ERROR || lacks_throws ? reply_system_error(reply) : status;
}

static enum wire_status start_events(const struct request *request, struct reply *reply)
{
    unsigned client = request->client;
    struct client *own = &clients[client];
    // Callbacks may be using the listener.
    if (own->has_started) {
        return WIRE_BAD_REQUEST;
    }
    own->has_started = true;
    own->heartbeat_faults = heartbeat_faults();
    own->session_starts = runtime_session_starts();
    own->unfollowed_waits = open_waits_unfollowed();
    own->rethrows = runtime_callbacks.rethrows;
    own->unread_throws = runtime_callbacks.unread_throws;
    const struct wire_start_events *given = request->arguments;
    if (!runtime_callbacks.layout.is_known) {
        runtime_callbacks.layout = given->layout;
    }
    if ((own->subjects & WIRE_SUBJECTS(EXCEPTIONS)) && given->catch_delay_ms) {
        catches_open(client);
    }
    struct runtime_listener *listener = &runtime_callbacks.listeners[client];
    *listener = (struct runtime_listener){.start_ns = clock_now(),
                                          .catch_delay_ns = given->catch_delay_ms * MILLISECOND};
    for (size_t subject = 0; subject < WIRE_SAMPLED_SUBJECT_COUNT; subject++) {
        listener->limits[subject].interval_ns =
            rates[subject].interval_ns * (1U + own->extra_thinning);
        listener->limits[subject].smallest_weight = rates[subject].smallest_weight;
        listener->limits[subject].fewest_steps = FEWEST_STEPS / (1U + own->extra_thinning);
        // The burst shrinks with the rate.
        rate_limit_charge(&listener->limits[subject],
                          RATE_LIMIT_BURST - RATE_LIMIT_BURST / (1U + own->extra_thinning),
                          listener->start_ns);
    }
    for (size_t subject = 0; subject < WIRE_SUBJECT_COUNT; subject++) {
        runtime_callbacks.clients[subject] |= (own->subjects >> subject & 1) << client;
    }
    reply_set(reply, abilities);
    return WIRE_OK;
}

static void stop(unsigned client)
{
    for (size_t subject = 0; subject < WIRE_SUBJECT_COUNT; subject++) {
        runtime_callbacks.clients[subject] &= ~(1U << client);
    }
}

static enum wire_status stop_events(const struct request *request, struct reply *reply UNUSED)
{
    stop(request->client);
    catches_settle(request->client, UINT64_MAX, clock_now() + FEATURE_RELEASE_WAIT);
    return WIRE_OK;
}

static enum wire_status report_totals(const struct request *request, struct reply *reply)
{
    unsigned client = request->client;
    const struct runtime_listener *listener = &runtime_callbacks.listeners[client];
    struct wire_event_totals totals = {
        .lost_timeline_events = listener->lost_timeline_events,
        .unfollowed_waits = open_waits_unfollowed() - clients[client].unfollowed_waits,
        .gaps =
            runtime_session_starts() - clients[client].session_starts + runtime_session_is_behind(),
        .missed_callbacks = heartbeat_faults() != clients[client].heartbeat_faults,
        .rethrows = runtime_callbacks.rethrows - clients[client].rethrows,
        .unread_throws = runtime_callbacks.unread_throws - clients[client].unread_throws,
        .unseen_throws = listener->unseen_throws,
    };
    for (size_t subject = 0; subject < WIRE_SAMPLED_SUBJECT_COUNT; subject++) {
        totals.weight[subject] = listener->limits[subject].total;
        totals.thinned[subject] = listener->limits[subject].thinned;
        totals.lost[subject] = listener->lost[subject];
    }
    reply_set(reply, totals);
    return WIRE_OK;
}

static bool release_client(unsigned client)
{
    uint64_t deadline = clock_now() + FEATURE_RELEASE_WAIT;
    stop(client);
    if (clients[client].subjects) {
        clients[client].subjects = 0;
        apply();
    }
    if (!rcu_wait(deadline)) {
        return false;
    }
    clients[client].has_started = false;
    if (!(wanted_by_all() & WIRE_SUBJECTS(WAITS))) {
        open_waits_close();
    }
    return survivors_close(client, deadline) && catches_close(client, deadline);
}

static uint64_t settle_catches(void)
{
    static uint64_t due;
    uint32_t listening = runtime_callbacks.clients[WIRE_SUBJECT_EXCEPTIONS];
    uint64_t now = clock_now();
    if (listening && now >= due) {
        due = now + CATCH_INTERVAL;
        for (; listening; listening &= listening - 1) {
            unsigned client = (unsigned)__builtin_ctz(listening);
            catches_settle(client, now - runtime_callbacks.listeners[client].catch_delay_ns, 0);
        }
    }
    return runtime_callbacks.clients[WIRE_SUBJECT_EXCEPTIONS] ? due + CATCH_LEEWAY : UINT64_MAX;
}

static enum wire_status sweep_survivors(const struct request *request, struct reply *reply)
{
    return survivors_sweep(request->client, reply);
}

static enum wire_status find_open_wait(const struct request *request, struct reply *reply)
{
    const struct wire_wait_question *question = request->arguments;
    return open_waits_find(question->first_slot, reply);
}

static void callbacks_missed(uint64_t until_ns, bool have_returned UNUSED)
{
    handle_guard_doubt();
    open_waits_disown(until_ns);
}

static const struct request_handler requests[] = {
    {WIRE_PREPARE_EVENTS, prepare},
    {WIRE_START_EVENTS, start_events},
    {WIRE_STOP_EVENTS, stop_events},
    {WIRE_EVENT_TOTALS, report_totals},
    {WIRE_SWEEP_SURVIVORS, sweep_survivors},
    {WIRE_FIND_OPEN_WAIT, find_open_wait},
    {0},
};

const struct feature events_feature = {
    .start = set_up,
    .requests = requests,
    .release_client = release_client,
    .timed_work = settle_catches,
    .callbacks_missed = callbacks_missed,
};
