// Chooses between the agent's guard and looking from outside.
#include "link/session_safety.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"
#include "link/session_memory.h"
#include "link/suspension_risk.h"
#include "process/proc.h"
#include "wire/peer.h"

#define START_UP_INTERVAL (2 * MILLISECOND)
#define LOOK_INTERVAL (250 * MILLISECOND)
#define CONNECT_WAIT (10 * SECOND)
#define KEYWORD_FORCING_GC UINT64_C(0x800000)

static bool suspends(const provider_list *providers)
{
    const struct provider *runtime = provider_list_find(providers, PROVIDER_RUNTIME);
    return provider_list_find(providers, PROVIDER_SAMPLER) ||
           (runtime && runtime->keywords & KEYWORD_FORCING_GC);
}

// A runtime that is held before its start takes no profiler, and has no finalizer thread yet.
static bool can_try_guard(const struct target *target)
{
    return target->proc_hidden || proc_find_thread(target->pid, ".NET Finalizer");
}

static bool is_safe(struct session_safety *safety, struct error *risk)
{
    struct target target = safety->port->target;
    target.pid = safety->pid;
    if (safety->guard && can_try_guard(&target)) {
        safety->handle = safety->guard->hold(&target, true);
        safety->holder = safety->guard;
        safety->guard = NULL;
    }
    if (safety->handle || clock_now() < safety->next_look) {
        return true;
    }
    safety->next_look = clock_now() + LOOK_INTERVAL;
    return !suspension_risk_find(&target, risk);
}

// The runtime serves one connection at a time, so this one is closed before the agent is attached.
static pid_t find_pid(const struct port *port)
{
    if (port->kind != PORT_KIND_PATH) {
        return target_visible_pid(&port->target);
    }
    struct error ignored;
    CLEANUP(cleanup_close)
    int connection = port_connect(port, clock_now() + CONNECT_WAIT, &ignored);
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool is_known = getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return is_known && !peer_is_hidden(&peer) ? peer.pid : 0;
}

static bool hides_limits(const struct target *target)
{
    CLEANUP(budget_close) struct budget budget = {0};
    return target->proc_hidden && !session_memory_open_budget(&budget, target);
}

bool session_safety_begin(struct session_safety *safety, const struct port *port,
                          const provider_list *providers, const struct session_guard *guard,
                          struct error *error)
{
    // From a sidecar, only the agent sees the process's libraries and its limits.
    if (guard && hides_limits(&port->target)) {
        *safety = (struct session_safety){
            .holder = guard, .handle = guard->hold(&port->target, suspends(providers))};
    }
    pid_t pid = suspends(providers) && !safety->handle ? find_pid(port) : 0;
    if (pid <= 0) {
        safety->is_blind = suspends(providers) && !safety->handle;
        return true;
    }
    *safety = (struct session_safety){.port = port, .pid = pid, .guard = guard};
    struct error risk;
    bool seems_safe = is_safe(safety, &risk);
    safety->is_blind = !safety->handle && !suspension_risk_can_be_seen(pid);
    return seems_safe ||
           error_set(error, "%s; dnprof's agent prevents that, so let it load: %s", risk.message,
                     guard ? "`dnprof ps` says what keeps it out"
                           : "use `dnprof record`, `heap` or `trace`, without --no-agent");
}

struct process *session_safety_process(const struct session_safety *safety)
{
    return safety->handle ? safety->holder->process(safety->handle) : NULL;
}

bool session_safety_check(struct session_safety *safety, uint64_t *deadline, struct error *reason)
{
    if (!safety->port || safety->handle) {
        return true;
    }
    if (!is_safe(safety, reason)) {
        return error_prefix(reason, "the session was ended");
    }
    uint64_t next = safety->guard ? clock_now() + START_UP_INTERVAL : safety->next_look;
    *deadline = MINIMUM(*deadline, next);
    return true;
}

void session_safety_end(struct session_safety *safety, bool has_session_ended)
{
    if (safety->handle) {
        safety->holder->release(safety->handle, has_session_ended);
    }
    *safety = (struct session_safety){0};
}
