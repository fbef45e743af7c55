// One client's call tracing, as the parts of this folder share it.
#pragma once

#include <pthread.h>

#include "agent/calls/timing.h"
#include "agent/calls/traced.h"
#include "agent/host/dispatch.h"
#include "agent/host/reply.h"
#include "base/cursor.h"

// What the client sent for one module: wire_traced_methods.
struct upload {
    struct upload *next;
    size_t size;
    uint8_t bytes[];
};

struct session {
    struct timing timing;
    uint64_t number; // in the high half
    _Atomic bool is_counting;
    _Atomic bool has_ended;
    bool has_reverted; // the traced methods, if not yet their inliners
    enum wire_calls_mode mode;
    unsigned client;
    int doorbell; // an eventfd, rung when a module loads or the process exits
    struct upload *unfinished;
    struct upload *uploads;
    _Atomic clr_id held_module;
    pthread_mutex_t holding; // keeps it held while the agent thread answers one request about it
    struct reply held_description;
    struct traced traced;
};

// Load it after rcu_enter(). NULL if there is none.
extern struct session *_Atomic session_current;

// The same, unless the probe's argument is from the code of an earlier session.
static inline struct session *session_of_probe(uint64_t argument)
{
    struct session *session = session_current;
    return session && argument - session->number < 2 * (uint64_t)WIRE_CALLS_METHOD_LIMIT ? session
                                                                                         : NULL;
}

// callbacks.c: what the target's threads run.
enum wire_status callbacks_start(enum wire_calls_mode mode);
void callbacks_stop(void);
void callbacks_probe_enter(uint64_t argument);
void callbacks_probe_leave(uint64_t argument);
void callbacks_probe_unwind(uint64_t argument);
int32_t callbacks_probe_may_keep_frame(uint64_t argument);

// guarding.c: the fault handlers of hooked methods. For the agent thread.
bool guarding_start(void);
// From now on, no method is compiled in the first tier.
void guarding_keep_all_jumps(void);
// Before any of the module's code is compiled. The method must never be freed.
bool guarding_add(clr_id module, bool is_collectible, struct wire_traced_method *method);
// Once no filter wants them: has the methods compiled again, from their own IL and without hooks.
// After a later session, only those that were compiled during it. False, as when no thread can be
// started: call it again later.
bool guarding_revert(void);
// A later session traces the method, and its revert would bring back the IL of the launch.
void guarding_note_rewriting(clr_id module, uint32_t token);
// For the callback that then asks for a method's IL. Empty if it is no such method. It wants the
// stack guard if it may be compiled for having inlined a method that a later session traces.
struct cursor guarding_find_original(clr_id module, uint32_t token, bool *wants_guard);

// inliners.c. For the agent thread.
// It owns the traced methods, and is asked about them and about those that nobody has claimed.
extern const struct collector inliners_collector;
// Before any ReJIT is requested.
bool inliners_start(void);
// Makes it the current one, and ends any hold for an inliner of an earlier one.
void inliners_begin_session(struct session *session);
// While nothing is traced. It then releases the stack guard. False: call it again later.
bool inliners_revert(void);

// new_body.c. For the agent thread and callbacks, while the module cannot be unloaded.
enum wire_status new_body_define_probe(clr_id module, struct reply *reply);
// The token of `int32 (int64)`, or 0.
uint32_t new_body_define_question(clr_id module);
// The method's IL, where the runtime has it. Empty if the runtime does not give it.
struct cursor new_body_find_present(clr_id module, uint32_t token);
// Whether the runtime's IL is what the client rewrote.
bool new_body_fits(struct cursor present, const struct wire_traced_method *method);
// Gives the body's locals their token.
hresult new_body_complete(clr_id module, struct wire_traced_method *method);
const struct wire_offset_pair *new_body_map(const struct wire_traced_method *method);
void new_body_note_failure(struct session *session, const struct wire_traced_method *method,
                           uint32_t cause);

// first_tier.c. For the callbacks that come around a method's compilation.
void first_tier_begin_skip(clr_id module, uint32_t token);
void first_tier_end_skip(clr_id module, uint32_t token);

// rewriting.c. All but the last three are for the agent thread, and for modules that cannot be
// unloaded.
// Whether the method can be rewritten; it is then claimed. If not, its failure is noted.
bool rewriting_claim(struct session *session, clr_id module,
                     const struct wire_traced_method *method);
// For the traced methods from this index on.
void rewriting_request(struct session *session, uint32_t first);
// Neither claims or releases a method. The first leaves their inliners alone.
bool rewriting_request_these(const clr_id *modules, const uint32_t *tokens, uint32_t count);
bool rewriting_revert_these(const clr_id *modules, const uint32_t *tokens, uint32_t count);
// Once no callback can be under way. False, as when no thread can be started: call it again later.
bool rewriting_revert(struct session *session);
// From the first request until the revert. For any thread.
bool rewriting_is_in_force(void);
// False if the current session does not trace the method.
bool rewriting_give_body(clr_id module, uint32_t token, void *control);
void rewriting_note_error(void *context, clr_id module, uint32_t token, clr_id function,
                          hresult cause);
