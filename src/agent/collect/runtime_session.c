// Compares the session that runs with the one that is wanted, and has a worker make the change.
#include "agent/collect/runtime_session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>

#include "agent/clr/info.h"
#include "agent/collect/open_waits.h"
#include "base/clock.h"
#include "base/macros.h"

enum {
    INFORMATIONAL = 4,
    VERBOSE = 5,
    STACK_SIZE = 1536 * 1024, // for the JIT compiler
};

static const clr_char provider_name[] = u"Microsoft-Windows-DotNETRuntime";

static struct runtime_session_scope wanted;
static bool has_worker;
static pthread_t worker;
static atomic_bool is_abandoned;
static _Atomic uint32_t starts;
static _Atomic clr_id known_provider;
// The worker's, while there is one.
static struct runtime_session_scope attempted;
static uint64_t session;

static void *change_session(void *unused UNUSED)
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
    if (session) {
        session = clr_event_pipe_stop_session(clr_info, session) == CLR_OK ? 0 : session;
        return NULL;
    }
    // Any wait that began in the last session may have ended since, unheard.
    open_waits_disown(clock_now());
    struct clr_provider_config config = {provider_name, attempted.keywords,
                                         attempted.is_verbose ? VERBOSE : INFORMATIONAL, NULL};
    if (clr_event_pipe_start_session(clr_info, 1, &config, false, &session) == CLR_OK) {
        starts++;
    }
    return NULL;
}

static int start_worker(void)
{
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure == 0) {
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        failure = pthread_create(&worker, &attributes, change_session, NULL);
        pthread_attr_destroy(&attributes);
    }
    return failure;
}

void runtime_session_want(struct runtime_session_scope scope)
{
    wanted = scope;
}

// One step: a worker either stops or starts.
static enum wire_status advance(void)
{
    static bool is_stopping;
    if (has_worker && pthread_tryjoin_np(worker, NULL) != 0) {
        return WIRE_LATER;
    }
    if (has_worker && is_stopping && !session) {
        attempted = (struct runtime_session_scope){0};
    }
    has_worker = false;
    if (attempted.keywords == wanted.keywords && attempted.is_verbose == wanted.is_verbose) {
        errno = EBUSY; // the runtime has room for 64 sessions
        return session || !wanted.keywords ? WIRE_OK : WIRE_SYSTEM_ERROR;
    }
    if (is_abandoned) {
        return WIRE_LATER;
    }
    is_stopping = session != 0;
    attempted = is_stopping ? attempted : wanted;
    if (!is_stopping && !wanted.keywords) {
        return WIRE_OK;
    }
    errno = start_worker();
    has_worker = errno == 0;
    if (!has_worker && !is_stopping) {
        attempted = (struct runtime_session_scope){0};
        return WIRE_SYSTEM_ERROR;
    }
    return WIRE_LATER;
}

enum wire_status runtime_session_settle(uint64_t deadline)
{
    enum wire_status status;
    while ((status = advance()) == WIRE_LATER && !is_abandoned && clock_now() < deadline) {
        clock_sleep(200 * MICROSECOND);
    }
    return status;
}

uint32_t runtime_session_starts(void)
{
    return starts;
}

void runtime_session_abandon(void)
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
