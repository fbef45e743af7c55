// The methods that are being traced, by module and token. The agent thread adds them; any thread
// may look one up, after rcu_enter().
#pragma once

#include "agent/clr/abi.h"
#include "wire/calls.h"

struct traced {
    _Atomic clr_id modules[WIRE_CALLS_METHOD_LIMIT]; // 0 once unloaded
    uint32_t tokens[WIRE_CALLS_METHOD_LIMIT];
    struct wire_traced_method *methods[WIRE_CALLS_METHOD_LIMIT];
    _Atomic uint32_t count;
    _Atomic uint32_t by_hash[2 * WIRE_CALLS_METHOD_LIMIT]; // an index plus one
};

// The method must outlive the table, which starts zeroed. False if that is full.
bool traced_add(struct traced *traced, clr_id module, struct wire_traced_method *method);
// Its index plus one, or 0 if it is not traced.
uint32_t traced_number(const struct traced *traced, clr_id module, uint32_t token);
// NULL if it is not traced.
struct wire_traced_method *traced_find(const struct traced *traced, clr_id module, uint32_t token);
// Asks the runtime which method that is.
struct wire_traced_method *traced_find_function(const struct traced *traced, clr_id function,
                                                clr_id *module);
// Its id may be given to another module.
void traced_forget_module(struct traced *traced, clr_id module);
