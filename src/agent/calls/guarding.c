// A hooked method that throws gets no hook, so before it is first compiled it is given the client's
// IL, which has a fault handler. All of a method's compilations must see the same IL, as one may
// take over from another in the middle of a call; so this goes on after the session has ended.
#include <stdatomic.h>

#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "agent/host/rejit_owners.h"
#include "base/macros.h"

static struct traced guarded;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for the bodies, and what is due
static struct cursor originals[WIRE_CALLS_METHOD_LIMIT]; // of those that were replaced
// To be compiled from its own IL. The runtime does no ReJIT of a collectible one.
static bool is_due[WIRE_CALLS_METHOD_LIMIT];
static atomic_bool keeps_all_jumps;
static atomic_bool is_reverting;

// Returns a wire_calls_failure, or 0. The runtime copies the map, but not the body.
static uint32_t replace_body(clr_id function, clr_id module, struct wire_traced_method *method)
{
    struct cursor present = new_body_find_present(module, method->token);
    if (!new_body_fits(present, method)) {
        return WIRE_CALLS_OTHER_BODY;
    }
    originals[traced_number(&guarded, module, method->token) - 1] = present;
    hresult result = new_body_complete(module, method);
    if (result >= 0) {
        result = clr_set_il_function_body(clr_main_info, module, method->token, method + 1);
    }
    if (result < 0) {
        return (uint32_t)result;
    }
    clr_set_il_map(clr_main_info, function, true, method->map_count, new_body_map(method));
    return 0;
}

static bool identify(clr_id function, clr_id *module, uint32_t *token)
{
    return clr_get_function_info2(clr_info, function, 0, NULL, module, token, 0, NULL, NULL) ==
           CLR_OK;
}

static void compilation_started(void *context UNUSED, clr_id function, clr_bool may_block UNUSED)
{
    clr_id module;
    uint32_t token;
    if (!identify(function, &module, &token)) {
        return;
    }
    struct wire_traced_method *method = traced_find(&guarded, module, token);
    uint32_t failure = 0;
    if (method) {
        pthread_mutex_lock(&lock);
        failure = method->body_size ? replace_body(function, module, method) : 0;
        method->body_size = 0; // there is one attempt
        pthread_mutex_unlock(&lock);
    }
    // A traced method too: it may have no new body, or one that was made before this was known.
    if (keeps_all_jumps) {
        first_tier_begin_skip(module, token);
    }
    struct session *session = session_current;
    if (failure && session && session->mode == WIRE_CALLS_HOOKS) {
        new_body_note_failure(session, method, failure);
    }
}

static void compilation_finished(void *context UNUSED, clr_id function, hresult status UNUSED,
                                 clr_bool may_block UNUSED)
{
    clr_id module;
    uint32_t token;
    if (keeps_all_jumps && identify(function, &module, &token)) {
        first_tier_end_skip(module, token);
    }
}

static void module_unload_started(void *context UNUSED, clr_id module)
{
    traced_forget_module(&guarded, module);
}

struct cursor guarding_find_original(clr_id module, uint32_t token, bool *wants_guard)
{
    uint32_t number = is_reverting ? traced_number(&guarded, module, token) : 0;
    if (!number) {
        return (struct cursor){0};
    }
    pthread_mutex_lock(&lock);
    *wants_guard = rewriting_is_in_force();
    is_due[number - 1] |= *wants_guard;
    struct cursor original = originals[number - 1];
    original = original.size ? original : new_body_find_present(module, token);
    pthread_mutex_unlock(&lock);
    return original;
}

void guarding_note_rewriting(clr_id module, uint32_t token)
{
    uint32_t number = traced_number(&guarded, module, token);
    if (number) {
        pthread_mutex_lock(&lock);
        is_due[number - 1] = true;
        pthread_mutex_unlock(&lock);
    }
}

bool guarding_start(void)
{
    static const struct collector collector = {
        .jit_compilation_started = compilation_started,
        .jit_compilation_finished = compilation_finished,
        .module_unload_started = module_unload_started,
    };
    return dispatch_set_mask(&collector, CLR_MASK_JIT | CLR_MASK_MODULES) == DNPROF_OK;
}

bool guarding_revert(void)
{
    static clr_id modules[WIRE_CALLS_METHOD_LIMIT];
    static uint32_t tokens[WIRE_CALLS_METHOD_LIMIT];
    static uint32_t indices[WIRE_CALLS_METHOD_LIMIT];
    if (!inliners_start()) {
        return true; // ReJIT is turned off
    }
    is_reverting = true;
    uint32_t count = 0;
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < guarded.count; i++) {
        clr_id module = guarded.modules[i];
        if (is_due[i] && module && !rejit_owner(module, guarded.tokens[i])) {
            indices[count] = i;
            modules[count] = module;
            tokens[count++] = guarded.tokens[i];
        }
    }
    pthread_mutex_unlock(&lock);
    if (!rewriting_request_these(modules, tokens, count)) {
        return false;
    }
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < count; i++) {
        is_due[indices[i]] = false;
    }
    pthread_mutex_unlock(&lock);
    return true;
}

void guarding_keep_all_jumps(void)
{
    keeps_all_jumps = true;
}

bool guarding_add(clr_id module, bool is_collectible, struct wire_traced_method *method)
{
    if (!traced_add(&guarded, module, method)) {
        return false;
    }
    is_due[guarded.count - 1] = !is_collectible;
    return true;
}
