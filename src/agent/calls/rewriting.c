// Has the runtime compile methods again from the client's IL, and go back to their own.
#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "agent/host/own_thread.h"
#include "agent/host/rejit_owners.h"
#include "base/macros.h"

enum {
    OPEN_FOR_WRITING = 0x1,
    // Without the second, a traced method that has inlined another may lose its own new body.
    WITH_INLINERS_AND_THEIR_CALLBACKS = 0x3,
    STACK_SIZE = 1024 * 1024,
};

static struct job {
    bool is_revert;
    uint32_t count;
    const clr_id *modules;
    const uint32_t *tokens;
    hresult result;
} job;

static void *do_job(void *unused UNUSED)
{
    job.result =
        job.is_revert
            ? clr_request_revert(clr_main_info, job.count, job.modules, job.tokens, NULL)
            : clr_request_rejit_with_inliners(clr_main_info, WITH_INLINERS_AND_THEIR_CALLBACKS,
                                              job.count, job.modules, job.tokens);
    return NULL;
}

// The runtime adopts a thread that asks for a ReJIT, and refuses it most other calls from then on.
static hresult run_apart(struct job wanted)
{
    job = wanted;
    pthread_t thread;
    if (job.count &&
        (!own_thread_start(&thread, STACK_SIZE, do_job) || pthread_join(thread, NULL) != 0)) {
        return CLR_FAILED;
    }
    return job.result;
}

static void note_failure(struct session *session, const struct wire_traced_method *method,
                         uint32_t cause)
{
    session->timing.memory->failures[method->word / 2] = cause;
}

enum wire_status rewriting_define_signature(clr_id module, struct reply *reply)
{
    static const struct clr_guid emit = {
        0xba3fee4c, 0xecb9, 0x4e41, {0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59}};
    // The managed calling convention, which passes an integer as C does and changes no GC mode.
    static const uint8_t void_of_int64[] = {0x00, 1, 0x01, 0x0a};
    void *metadata;
    if (clr_get_module_metadata(clr_main_info, module, OPEN_FOR_WRITING, &emit, &metadata) !=
        CLR_OK) {
        return WIRE_NOT_FOUND;
    }
    struct wire_calls_signature signature = {0};
    hresult result = clr_get_token_from_signature(metadata, void_of_int64, sizeof void_of_int64,
                                                  &signature.token);
    clr_release(metadata);
    reply_set(reply, signature);
    return result >= 0 ? WIRE_OK : WIRE_NOT_FOUND;
}

bool rewriting_claim(struct session *session, clr_id module,
                     const struct wire_traced_method *method)
{
    const uint8_t *body;
    uint32_t size;
    if (clr_get_il_function_body(clr_main_info, module, method->token, &body, &size) != CLR_OK ||
        size < method->original_size ||
        wire_calls_hash(body, method->original_size) != method->original_hash) {
        note_failure(session, method, WIRE_CALLS_OTHER_BODY);
        return false;
    }
    if (rejit_claim(&callbacks_collector, module, method->token) != DNPROF_OK) {
        note_failure(session, method, WIRE_CALLS_OWNED);
        return false;
    }
    return true;
}

static struct job job_for_traced(const struct traced *traced, uint32_t first, bool is_revert)
{
    return (struct job){is_revert, traced->count - first, (const clr_id *)&traced->modules[first],
                        &traced->tokens[first], CLR_OK};
}

void rewriting_request(struct session *session, uint32_t first)
{
    hresult result = run_apart(job_for_traced(&session->traced, first, false));
    for (uint32_t i = first; result < 0 && i < session->traced.count; i++) {
        note_failure(session, session->traced.methods[i], (uint32_t)result);
    }
}

bool rewriting_revert(struct session *session)
{
    // Only once: a plug-in may claim the methods as soon as they are released.
    if (!session->has_reverted) {
        if (run_apart(job_for_traced(&session->traced, 0, true)) < 0) {
            return false;
        }
        session->has_reverted = true;
        rejit_release_all(&callbacks_collector);
    }
    // An inliner's first code may have a plug-in's method in it too. Its new code is sound, and
    // only inlines less.
    const struct inliners *inliners = &session->inliners;
    return rejit_has_owners() ||
           run_apart((struct job){true, MINIMUM(inliners->count, COUNT_OF(inliners->tokens)),
                                  inliners->modules, inliners->tokens, CLR_OK}) >= 0;
}

void rewriting_give_body(void *context UNUSED, clr_id module, uint32_t token, void *control)
{
    struct session *session = session_current;
    if (!session) {
        return;
    }
    const struct wire_traced_method *method = traced_find(&session->traced, module, token);
    if (!method) {
        uint32_t index = session->inliners.count++;
        if (index < COUNT_OF(session->inliners.tokens)) {
            session->inliners.modules[index] = module;
            session->inliners.tokens[index] = token;
        }
        return;
    }
    const uint8_t *body = (const uint8_t *)(method + 1);
    hresult result = clr_control_set_il_body(control, method->body_size, body);
    if (result == CLR_OK) {
        clr_control_set_map(control, method->map_count, body + ALIGN_UP(method->body_size, 4));
    } else {
        note_failure(session, method, (uint32_t)result);
    }
}

void rewriting_note_error(void *context UNUSED, clr_id module, uint32_t token,
                          clr_id function UNUSED, hresult cause)
{
    struct session *session = session_current;
    const struct wire_traced_method *method =
        session ? traced_find(&session->traced, module, token) : NULL;
    if (method) {
        note_failure(session, method, (uint32_t)cause);
    }
}
