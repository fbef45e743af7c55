// Reads the runtime's enumerators, and the metadata of modules that Reflection.Emit made.
#include "agent/inspect/enumeration.h"

#include "agent/clr/info.h"
#include "agent/code/identity.h"
#include "agent/code/unloads.h"
#include "agent/host/feature.h"
#include "agent/host/heartbeat.h"
#include "agent/host/suspension.h"
#include "base/macros.h"

enum {
    NAME_LIMIT = 1024,
    TYPE_REF = 0x01,
    TYPE_DEF = 0x02,
    FIELD = 0x04,
};

typedef hresult enumerate(void *info, void **enumerator);
typedef enum wire_status describe(const struct wire_module_question *, struct reply *);

static bool next_id(void *enumerator, clr_id *id)
{
    uint32_t count = 0;
    return clr_enumerator_next(enumerator, 1, id, &count) >= 0 && count == 1;
}

static enum wire_status list(enumerate *start, const struct wire_list_question *question,
                             struct reply *reply)
{
    void *enumerator;
    if (start(clr_info, &enumerator) != CLR_OK) {
        return WIRE_LATER;
    }
    clr_id id;
    for (size_t i = 0; reply->data_size < WIRE_DATA_LIMIT && next_id(enumerator, &id); i++) {
        if (i >= question->skipped) {
            reply_append(reply, &id, sizeof id);
        }
    }
    clr_release(enumerator);
    return WIRE_OK;
}

static enum wire_status list_modules(const struct request *request, struct reply *reply)
{
    return list(clr_enum_modules, request->arguments, reply);
}

// EnumThreads takes the lock that a GC holds while the runtime is suspended.
static enum wire_status await_resume(const struct request *request UNUSED,
                                     struct reply *reply UNUSED)
{
    void *enumerator;
    if (!suspension_await_others(clock_now() + SECOND) ||
        clr_enum_threads(clr_info, &enumerator) != CLR_OK) {
        return WIRE_LATER;
    }
    clr_release(enumerator);
    return WIRE_OK;
}

static bool is_listed(clr_id module)
{
    void *enumerator;
    if (clr_enum_modules(clr_info, &enumerator) != CLR_OK) {
        return false;
    }
    clr_id id;
    bool is_found = false;
    while (!is_found && next_id(enumerator, &id)) {
        is_found = id == module;
    }
    clr_release(enumerator);
    return is_found;
}

// A module leaves the list before its unload is announced, so one that is listed is whole until the
// next announcement.
static enum wire_status ask(describe *answer, const struct wire_module_question *question,
                            struct reply *reply)
{
    enum wire_status heartbeat = heartbeat_check(2 * SECOND);
    if (heartbeat != WIRE_OK) {
        return heartbeat;
    }
    struct wire_code_question any_module = {.epoch = unloads_epoch()};
    if (!is_listed(question->module)) {
        return WIRE_NOT_FOUND;
    }
    if (!unloads_hold(&any_module)) {
        return WIRE_UNLOADED;
    }
    unloads_release_dynamic_methods();
    enum wire_status status = answer(question, reply);
    unloads_release_modules();
    return status;
}

static enum wire_status describe_module(const struct wire_module_question *question,
                                        struct reply *reply)
{
    identity_append_module(question->module, reply);
    return WIRE_OK;
}

static enum wire_status describe_token(void *metadata, uint32_t token, struct reply *reply)
{
    clr_char name[NAME_LIMIT + 1] = {0};
    struct wire_definition definition = {0};
    const void *signature = NULL;
    uint32_t signature_size = 0;
    uint32_t length;
    hresult result = CLR_FAILED;
    if (token >> 24 == TYPE_DEF) {
        result = clr_get_type_def_props(metadata, token, name, NAME_LIMIT, NULL, NULL, NULL);
        clr_get_nested_class_props(metadata, token, &definition.enclosing);
    } else if (token >> 24 == TYPE_REF) {
        result = clr_get_type_ref_props(metadata, token, &definition.enclosing, name, NAME_LIMIT,
                                        &length);
    } else if (token >> 24 == FIELD) {
        result = clr_get_field_props(metadata, token, NULL, name, NAME_LIMIT, NULL, NULL,
                                     &signature, &signature_size, NULL, NULL, NULL);
    }
    if (result < 0) {
        return WIRE_NOT_FOUND;
    }
    length = 0;
    while (name[length]) {
        length++;
    }
    reply_set(reply, definition);
    reply_append(reply, name, (length + 1) * sizeof *name);
    reply_append(reply, signature, signature_size);
    return WIRE_OK;
}

static enum wire_status describe_emitted(const struct wire_module_question *question,
                                         struct reply *reply)
{
    void *metadata =
        clr_is_emitted(question->module) ? clr_open_emitted_metadata(question->module) : NULL;
    if (!metadata) {
        return WIRE_NOT_FOUND;
    }
    enum wire_status status = describe_token(metadata, question->token, reply);
    clr_release(metadata);
    return status;
}

enum wire_status enumeration_describe_module(const struct wire_module_question *question,
                                             struct reply *reply)
{
    return ask(describe_module, question, reply);
}

static enum wire_status describe_listed(const struct request *request, struct reply *reply)
{
    return ask(request->code == WIRE_DESCRIBE_MODULE ? describe_module : describe_emitted,
               request->arguments, reply);
}

static const struct request_handler requests[] = {
    {WIRE_LIST_MODULES, list_modules},
    {WIRE_AWAIT_RESUME, await_resume},
    {WIRE_DESCRIBE_MODULE, describe_listed},
    {WIRE_DESCRIBE_EMITTED, describe_listed},
    {0},
};

const struct feature enumeration_feature = {.requests = requests};
