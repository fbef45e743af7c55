// Has the runtime compile methods again from the client's IL, and go back to their own.
#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "agent/host/rejit_owners.h"
#include "agent/host/thread_exit.h"
#include "agent/system/own_thread.h"
#include "base/macros.h"

enum {
    // Without the second, a traced method that has inlined another may lose its own new body.
    WITH_INLINERS_AND_THEIR_CALLBACKS = 0x3,
    STACK_SIZE = 1024 * 1024,
};

static struct job {
    enum job_kind {
        JOB_REJIT,
        JOB_REJIT_WITH_INLINERS,
        JOB_REVERT
    } kind;
    uint32_t count;
    const clr_id *modules;
    const uint32_t *tokens;
    hresult result;
} job;
static _Atomic bool is_in_force;

static void *do_job(void *unused UNUSED)
{
    if (job.kind == JOB_REJIT) {
        job.result = clr_request_rejit(clr_main_info, job.count, job.modules, job.tokens);
    } else if (job.kind == JOB_REVERT) {
        job.result = clr_request_revert(clr_main_info, job.count, job.modules, job.tokens, NULL);
    } else {
        job.result = clr_request_rejit_with_inliners(
            clr_main_info, WITH_INLINERS_AND_THEIR_CALLBACKS, job.count, job.modules, job.tokens);
    }
    thread_exit_prepare();
    return NULL;
}

// The runtime adopts a thread that asks for a ReJIT, and refuses it most other calls from then on.
static hresult run_apart(struct job wanted)
{
    job = wanted;
    pthread_t thread;
    if (job.count &&
        (!own_thread_start(&thread, STACK_SIZE, do_job, NULL) || pthread_join(thread, NULL) != 0)) {
        return CLR_FAILED;
    }
    return job.result;
}

bool rewriting_claim(struct session *session, clr_id module,
                     const struct wire_traced_method *method)
{
    if (!new_body_fits(new_body_find_present(module, method->token), method)) {
        new_body_note_failure(session, method, WIRE_CALLS_OTHER_BODY);
        return false;
    }
    if (rejit_claim(&inliners_collector, module, method->token) != DNPROF_OK) {
        new_body_note_failure(session, method, WIRE_CALLS_OWNED);
        return false;
    }
    guarding_note_rewriting(module, method->token);
    return true;
}

void rewriting_request(struct session *session, uint32_t first)
{
    const struct traced *traced = &session->traced;
    is_in_force = is_in_force || traced->count > first;
    hresult result = run_apart((struct job){JOB_REJIT_WITH_INLINERS, traced->count - first,
                                            (const clr_id *)&traced->modules[first],
                                            &traced->tokens[first], CLR_OK});
    for (uint32_t i = first; result < 0 && i < traced->count; i++) {
        new_body_note_failure(session, traced->methods[i], (uint32_t)result);
    }
}

bool rewriting_request_these(const clr_id *modules, const uint32_t *tokens, uint32_t count)
{
    return run_apart((struct job){JOB_REJIT, count, modules, tokens, CLR_OK}) >= 0;
}

bool rewriting_revert_these(const clr_id *modules, const uint32_t *tokens, uint32_t count)
{
    return run_apart((struct job){JOB_REVERT, count, modules, tokens, CLR_OK}) >= 0;
}

bool rewriting_revert(struct session *session)
{
    const struct traced *traced = &session->traced;
    if (!rewriting_revert_these((const clr_id *)traced->modules, traced->tokens, traced->count)) {
        return false;
    }
    is_in_force = false;
    rejit_release_all(&inliners_collector);
    return true;
}

bool rewriting_is_in_force(void)
{
    return is_in_force;
}

bool rewriting_give_body(clr_id module, uint32_t token, void *control)
{
    struct session *session = session_current;
    struct wire_traced_method *method =
        session ? traced_find(&session->traced, module, token) : NULL;
    if (!method) {
        return false;
    }
    hresult result = new_body_complete(module, method);
    result = result < 0 ? result : clr_control_set_il_body(control, method->body_size, method + 1);
    if (result == CLR_OK) {
        clr_control_set_map(control, method->map_count, new_body_map(method));
    } else {
        new_body_note_failure(session, method, (uint32_t)result);
    }
    return true;
}

void rewriting_note_error(void *context UNUSED, clr_id module, uint32_t token,
                          clr_id function UNUSED, hresult cause)
{
    struct session *session = session_current;
    const struct wire_traced_method *method =
        session ? traced_find(&session->traced, module, token) : NULL;
    if (method) {
        new_body_note_failure(session, method, (uint32_t)cause);
    }
}
