// The runtime compiles the callers that had inlined a traced method again, and names each only at
// its next call, which may be long after the session. So this listens for good, and reverts each
// once nothing is traced. Until then it skips the first tier and asks the stack guard, as it is not
// inlined itself. A traced method that is first called as its session ends is treated alike.
#include <stdlib.h>

#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "agent/calls/stack_guard.h"
#include "agent/calls/wrapped_body.h"
#include "agent/host/rejit_owners.h"
#include "agent/host/server.h"
#include "base/macros.h"
#include "formats/dotnet/il_body.h"

enum {
    LDIND_I4 = 0x4a,
    BRFALSE_S = 0x2c,
    BRTRUE_S = 0x2d,
    VOLATILE = 0x13, // after IL_TWO_BYTES
};

// while (stack_guard_probe(0)) { while (zero) {} }
// A GC can stop a method anywhere, and so in the wait, only if it has a loop without a call.
struct __attribute__((packed)) prefix {
    uint8_t load_argument;
    uint64_t argument;
    uint8_t load_probe;
    uint64_t probe;
    uint8_t call[2];
    uint32_t signature;
    uint8_t leave[2];
    uint8_t load_zero;
    uint64_t zero;
    uint8_t loop[8];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static clr_id modules[WIRE_CALLS_METHOD_LIMIT];
static uint32_t tokens[WIRE_CALLS_METHOD_LIMIT];
static uint32_t count;

static struct prefix make_prefix(uint32_t signature)
{
    static const int32_t zero;
    enum {
        TAIL = sizeof(struct prefix) - offsetof(struct prefix, load_zero)
    };
    return (struct prefix){
        .load_argument = IL_LDC_I8,
        .load_probe = IL_LDC_I8,
        .probe = (uintptr_t)stack_guard_probe,
        .call = {IL_CONV_I, IL_CALLI},
        .signature = signature,
        .leave = {BRFALSE_S, TAIL},
        .load_zero = IL_LDC_I8,
        .zero = (uintptr_t)&zero,
        .loop = {IL_CONV_I, IL_TWO_BYTES, VOLATILE, LDIND_I4, BRTRUE_S, (uint8_t)(2 - TAIL),
                 IL_BR_S, (uint8_t) - sizeof(struct prefix)},
    };
}

// For the line numbers of stack traces. The runtime takes the nearest pair before an offset.
static void give_map(void *control, uint32_t code_size, uint32_t shift)
{
    struct wire_offset_pair *map = calloc(code_size, sizeof *map);
    for (uint32_t i = 0; map && i < code_size; i++) {
        map[i] = (struct wire_offset_pair){i, i ? i + shift : 0, true};
    }
    if (map) {
        clr_control_set_map(control, code_size, map);
    }
    free(map);
}

// The method may have been optimized by now, with frames smaller than those of the first tier.
// The runtime does not revert one that was emitted, so there the guard would be of no use.
static void give_wrapped(clr_id module, struct cursor original, bool wants_guard, void *control)
{
    struct prefix prefix =
        make_prefix(wants_guard && !clr_is_emitted(module) ? new_body_define_question(module) : 0);
    struct cursor start = cursor_make(&prefix, prefix.signature ? sizeof prefix : 0);
    struct wrapped_body body = wrapped_body_make(original, start);
    if (body.bytes && clr_control_set_il_body(control, body.size, body.bytes) == CLR_OK &&
        start.size) {
        give_map(control, body.own_code_size, (uint32_t)start.size);
    }
    free(body.bytes);
}

static void give_body(void *context UNUSED, clr_id module, uint32_t token, void *control)
{
    if (rewriting_give_body(module, token, control)) {
        return;
    }
    // To revert a method that once had hooks would bring them back, so it is not listed.
    bool wants_guard = false;
    struct cursor unhooked = guarding_find_original(module, token, &wants_guard);
    if (unhooked.size) {
        give_wrapped(module, unhooked, wants_guard, control);
        return;
    }
    give_wrapped(module, new_body_find_present(module, token), true, control);
    pthread_mutex_lock(&lock);
    if (count < COUNT_OF(tokens)) {
        modules[count] = module;
        tokens[count] = token;
        count++;
    }
    if (!session_current) {
        stack_guard_hold();
        server_wake();
    }
    pthread_mutex_unlock(&lock);
}

const struct collector inliners_collector = {.mask = CLR_MASK_REJIT,
                                             .get_rejit_parameters = give_body};

bool inliners_start(void)
{
    return dispatch_add(&inliners_collector);
}

void inliners_begin_session(struct session *session)
{
    pthread_mutex_lock(&lock);
    stack_guard_release();
    session_current = session;
    pthread_mutex_unlock(&lock);
}

// An inliner's first code may have a plug-in's method in it too, whose calls that would then miss.
bool inliners_revert(void)
{
    pthread_mutex_lock(&lock);
    for (uint32_t taken; (taken = count) && !rejit_has_owners();) {
        pthread_mutex_unlock(&lock);
        if (!rewriting_revert_these(modules, tokens, taken)) {
            return false;
        }
        pthread_mutex_lock(&lock);
        count -= taken;
        memmove(modules, modules + taken, count * sizeof *modules);
        memmove(tokens, tokens + taken, count * sizeof *tokens);
    }
    stack_guard_release();
    pthread_mutex_unlock(&lock);
    return true;
}
