// Compares the sessions that run with those that are wanted, and has a worker make each change.
#include "agent/events/runtime_session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>

#include "agent/clr/info.h"
#include "agent/events/open_waits.h"
#include "agent/host/feature.h"
#include "agent/host/server.h"
#include "agent/host/thread_exit.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/unicode.h"

// "Monitoring". The exception keyword would also have the runtime format the name of every method
// that catches.
#define KEYWORD_THROWS UINT64_C(0x200000000)
#define START_UP_WAIT (10 * SECOND)
#define RETRY_INTERVAL (10 * SECOND)

enum {
    INFORMATIONAL = 4,
    VERBOSE = 5,
    STACK_SIZE = 1536 * 1024, // for the JIT compiler
};

static const clr_char provider_name[] = u"Microsoft-Windows-DotNETRuntime";

// Keyword 1 is SqlClient's ExecutionTrace, and leaves out the other sources' extra events. Npgsql's
// come only with the bits that an EventSource reserves for itself.
static const struct clr_provider_config request_providers[] = {
    {SESSION_KESTREL, 1, INFORMATIONAL, NULL}};
static const struct clr_provider_config call_providers[] = {
    {SESSION_HTTP_CLIENT, 1, INFORMATIONAL, NULL},
    {SESSION_NPGSQL, UINT64_MAX, INFORMATIONAL, NULL},
    {SESSION_SQL_CLIENT, 1, INFORMATIONAL, NULL},
};

static struct session {
    const struct clr_provider_config *providers; // NULL for the runtime's, with the scope
    uint32_t provider_count;
    struct runtime_session_scope wanted;
    // The worker's, while it has this session.
    struct runtime_session_scope attempted;
    _Atomic uint64_t id;
} general, for_throws,
    for_requests = {request_providers, .provider_count = COUNT_OF(request_providers)},
    for_calls = {call_providers, .provider_count = COUNT_OF(call_providers)};

static struct session *changing; // the worker's; NULL while there is none
static pthread_t worker;
static atomic_int throw_listeners;
static int throws_failure; // an errno
static atomic_bool is_abandoned;
static _Atomic uint32_t starts;
static _Atomic clr_id known_provider;

static void change_session(struct session *session)
{
    uint64_t id = session->id;
    if (id) {
        if (clr_event_pipe_stop_session(clr_info, id) == CLR_OK) {
            session->id = 0;
            session->attempted = (struct runtime_session_scope){0};
        }
        return;
    }
    if (session == &general) {
        // Any wait that began in the last session may have ended since, unseen.
        open_waits_disown(clock_now());
    }
    struct clr_provider_config config = {provider_name, session->attempted.keywords,
                                         session->attempted.is_verbose ? VERBOSE : INFORMATIONAL,
                                         NULL};
    if (clr_event_pipe_start_session(clr_info, session->providers ? session->provider_count : 1,
                                     session->providers ? session->providers : &config, false,
                                     &id) == CLR_OK) {
        session->id = id;
        starts += session == &general;
    }
}

static void *run_worker(void *session)
{
    prctl(PR_SET_NAME, "dnprof-session");
    // Managed code needs these: to be stopped for a GC, and to turn faults into exceptions.
    const int needed[] = {SIGRTMIN, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        sigdelset(&blocked, needed[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    change_session(session);
    thread_exit_prepare();
    return NULL;
}

static int start_worker(struct session *session)
{
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure == 0) {
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        failure = pthread_create(&worker, &attributes, run_worker, session);
        pthread_attr_destroy(&attributes);
    }
    return failure;
}

void runtime_session_want(struct runtime_session_scope scope)
{
    general.wanted = scope;
}

void runtime_session_want_throws(bool is_listening)
{
    throw_listeners += is_listening ? 1 : -1;
    server_wake();
}

void runtime_session_want_requests(bool wants_requests, bool wants_calls)
{
    for_requests.wanted.keywords = wants_requests;
    for_calls.wanted.keywords = wants_calls;
}

static bool has_attempted_its_scope(const struct session *session)
{
    return session->attempted.keywords == session->wanted.keywords &&
           session->attempted.is_verbose == session->wanted.is_verbose;
}

// One step: a worker either stops or starts.
static enum wire_status step(struct session *session)
{
    struct runtime_session_scope wanted = session->wanted;
    if (has_attempted_its_scope(session)) {
        errno = EBUSY; // the runtime has room for 64 sessions
        return session->id || !wanted.keywords ? WIRE_OK : WIRE_SYSTEM_ERROR;
    }
    if (is_abandoned) {
        return WIRE_LATER;
    }
    bool is_stopping = session->id != 0;
    session->attempted = is_stopping ? session->attempted : wanted;
    if (!is_stopping && !wanted.keywords) {
        return WIRE_OK;
    }
    errno = start_worker(session);
    changing = errno == 0 ? session : NULL;
    if (!changing && !is_stopping) {
        session->attempted = (struct runtime_session_scope){0};
        return WIRE_SYSTEM_ERROR;
    }
    return WIRE_LATER;
}

static enum wire_status advance(void)
{
    if (changing && pthread_tryjoin_np(worker, NULL) != 0) {
        return WIRE_LATER;
    }
    changing = NULL;
    for_throws.wanted.keywords = throw_listeners > 0 ? KEYWORD_THROWS : 0;
    // A plug-in may listen with no client there to learn of a failure, so this one is tried again.
    static uint64_t retry_at;
    if (!for_throws.id && clock_now() >= retry_at) {
        for_throws.attempted = (struct runtime_session_scope){0};
        retry_at = clock_now() + RETRY_INTERVAL;
    }
    enum wire_status of_throws = step(&for_throws);
    throws_failure = errno;
    bool is_changing = of_throws == WIRE_LATER || step(&for_requests) == WIRE_LATER ||
                       step(&for_calls) == WIRE_LATER;
    return is_changing ? WIRE_LATER : step(&general);
}

enum wire_status runtime_session_settle(uint64_t deadline)
{
    enum wire_status status;
    while ((status = advance()) == WIRE_LATER && !is_abandoned && clock_now() < deadline) {
        clock_sleep(200 * MICROSECOND);
    }
    return status;
}

enum wire_status runtime_session_settle_requests(uint64_t deadline)
{
    if (runtime_session_settle(deadline) == WIRE_LATER) {
        return WIRE_LATER;
    }
    errno = EBUSY; // the runtime has room for 64 sessions
    return for_requests.id && (for_calls.id || !for_calls.wanted.keywords) ? WIRE_OK
                                                                           : WIRE_SYSTEM_ERROR;
}

static bool lacks_throws(void)
{
    return throw_listeners > 0 && for_throws.id == 0;
}

bool runtime_session_has_throws(void)
{
    errno = throws_failure;
    return !lacks_throws();
}

uint32_t runtime_session_starts(void)
{
    return starts;
}

bool runtime_session_is_behind(void)
{
    return general.wanted.keywords &&
           (changing == &general || !general.id || !has_attempted_its_scope(&general));
}

// A runtime that is shutting down ends the sessions itself.
static void abandon(void)
{
    is_abandoned = true;
}

bool runtime_session_is_provider(clr_id provider)
{
    if (provider == known_provider) {
        return true;
    }
    clr_char name[COUNT_OF(provider_name) + 1]; // the runtime wants room to spare
    uint32_t length;
    if (clr_event_pipe_get_provider_info(clr_info, provider, COUNT_OF(name), &length, name) !=
            CLR_OK ||
        length != COUNT_OF(provider_name) ||
        memcmp(name, provider_name, sizeof provider_name) != 0) {
        return false;
    }
    known_provider = provider;
    return true;
}

struct cursor runtime_session_read_text(struct cursor *payload)
{
    size_t start = payload->position;
    utf16_read_string(payload, NULL);
    return cursor_make(payload->data + start, payload->position - start);
}

static void hold_start_up(void)
{
    uint64_t deadline = clock_now() + START_UP_WAIT;
    while (lacks_throws() && clock_now() < deadline) {
        clock_sleep(200 * MICROSECOND);
    }
}

static enum wire_status await_throws(const struct request *request UNUSED, struct reply *reply)
{
    if (runtime_session_settle(clock_now() + 100 * MILLISECOND) == WIRE_LATER) {
        return WIRE_LATER;
    }
    return runtime_session_has_throws() ? WIRE_OK : reply_system_error(reply);
}

static bool periodic_work(void)
{
    return runtime_session_settle(0) != WIRE_LATER && !lacks_throws();
}

static enum wire_status prepare_unload(void)
{
    return runtime_session_settle(clock_now() + SECOND) == WIRE_OK ? WIRE_OK : WIRE_LATER;
}

static const struct request_handler requests[] = {{WIRE_AWAIT_THROWS, await_throws}, {0}};

const struct feature session_feature = {
    .hold_start_up = hold_start_up,
    .requests = requests,
    .periodic_work = periodic_work,
    .prepare_unload = prepare_unload,
    .process_exiting = abandon,
};
