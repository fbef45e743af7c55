// Makes the IL that the client sent ready for the runtime, in either mode.
#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "base/macros.h"

enum {
    OPEN_FOR_WRITING = 0x1,
    LOCALS_WORD = 2, // in a fat header
};

static hresult define_signature(clr_id module, const uint8_t *bytes, uint32_t size, uint32_t *token)
{
    static const struct clr_guid emit = {
        0xba3fee4c, 0xecb9, 0x4e41, {0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59}};
    void *metadata;
    hresult result =
        clr_get_module_metadata(clr_main_info, module, OPEN_FOR_WRITING, &emit, &metadata);
    if (result != CLR_OK) {
        return result < 0 ? result : CLR_FAILED;
    }
    result = clr_get_token_from_signature(metadata, bytes, size, token);
    clr_release(metadata);
    return result;
}

// The managed calling convention passes an integer as C does, and changes no GC mode.
uint32_t new_body_define_question(clr_id module)
{
    static const uint8_t int32_of_int64[] = {0x00, 1, 0x08, 0x0a};
    uint32_t token = 0;
    return define_signature(module, int32_of_int64, sizeof int32_of_int64, &token) >= 0 ? token : 0;
}

enum wire_status new_body_define_probe(clr_id module, struct reply *reply)
{
    static const uint8_t void_of_int64[] = {0x00, 1, 0x01, 0x0a};
    struct wire_calls_signature signature = {0};
    if (define_signature(module, void_of_int64, sizeof void_of_int64, &signature.token) >= 0) {
        signature.question_token = new_body_define_question(module);
    }
    reply_set(reply, signature);
    return signature.question_token ? WIRE_OK : WIRE_NOT_FOUND;
}

struct cursor new_body_find_present(clr_id module, uint32_t token)
{
    const uint8_t *body;
    uint32_t size;
    return clr_get_il_function_body(clr_main_info, module, token, &body, &size) == CLR_OK
               ? cursor_make(body, size)
               : (struct cursor){0};
}

bool new_body_fits(struct cursor present, const struct wire_traced_method *method)
{
    return present.size && present.size >= method->original_size &&
           wire_calls_hash(present.data, method->original_size) == method->original_hash;
}

const struct wire_offset_pair *new_body_map(const struct wire_traced_method *method)
{
    return (const void *)((const uint8_t *)(method + 1) + ALIGN_UP(method->body_size, 4));
}

// The runtime searches all of a module's signatures for a new one, so this waits until the method
// is compiled, which most never are.
hresult new_body_complete(clr_id module, struct wire_traced_method *method)
{
    const void *locals = new_body_map(method) + method->map_count;
    uint32_t token = 0;
    hresult result = method->locals_size
                         ? define_signature(module, locals, method->locals_size, &token)
                         : CLR_OK;
    if (result >= 0 && method->locals_size) {
        ((_Atomic uint32_t *)(method + 1))[LOCALS_WORD] = token;
    }
    return result;
}

void new_body_note_failure(struct session *session, const struct wire_traced_method *method,
                           uint32_t cause)
{
    session->timing.memory->failures[method->word / 2] = cause;
}
