// Open addressing over arrays that only grow, so that readers need no lock.
#include "agent/calls/traced.h"

#include "agent/clr/info.h"
#include "base/macros.h"

static size_t home(clr_id module, uint32_t token)
{
    return ((module + token) * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

bool traced_add(struct traced *traced, clr_id module, struct wire_traced_method *method)
{
    uint32_t index = traced->count;
    if (index == WIRE_CALLS_METHOD_LIMIT) {
        return false;
    }
    traced->modules[index] = module;
    traced->tokens[index] = method->token;
    traced->methods[index] = method;
    size_t slot = home(module, method->token);
    while (traced->by_hash[slot % COUNT_OF(traced->by_hash)]) {
        slot++;
    }
    traced->by_hash[slot % COUNT_OF(traced->by_hash)] = ++traced->count;
    return true;
}

uint32_t traced_number(const struct traced *traced, clr_id module, uint32_t token)
{
    uint32_t number;
    for (size_t slot = home(module, token);
         (number = traced->by_hash[slot % COUNT_OF(traced->by_hash)]); slot++) {
        if (traced->modules[number - 1] == module && traced->tokens[number - 1] == token) {
            break;
        }
    }
    return number;
}

struct wire_traced_method *traced_find(const struct traced *traced, clr_id module, uint32_t token)
{
    uint32_t number = traced_number(traced, module, token);
    return number ? traced->methods[number - 1] : NULL;
}

struct wire_traced_method *traced_find_function(const struct traced *traced, clr_id function,
                                                clr_id *module)
{
    uint32_t token = 0;
    hresult result =
        clr_get_function_info2(clr_info, function, 0, NULL, module, &token, 0, NULL, NULL);
    return result == CLR_OK ? traced_find(traced, *module, token) : NULL;
}

void traced_forget_module(struct traced *traced, clr_id module)
{
    for (uint32_t i = 0; i < traced->count; i++) {
        if (traced->modules[i] == module) {
            traced->modules[i] = 0;
        }
    }
}
