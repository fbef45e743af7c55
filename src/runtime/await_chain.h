// Who awaits an async method or a task: the chain of continuations from it up to the outermost
// method, or to the request that it serves. The objects must not move meanwhile.
#pragma once

#include "runtime/async_types.h"
#include "runtime/methods.h"

// A suspended call of an async method.
struct await_step {
    uint64_t object;
    struct runtime_type *state_machine; // or, for runtime async, NULL
    int32_t state;                      // which of its awaits it is in; negative if none
    uint64_t resume_address;            // for runtime async: one in the code of that await
};

// Zeroed at first.
struct await_chain {
    ARRAY(struct await_step) steps; // innermost first
    bool is_whole;                  // nothing awaits the last step, or nothing that matters
    bool serves_requests;           // the last step is Kestrel's loop
    uint64_t request;               // the HttpProtocol whose request it is serving, or 0
    uint64_t root; // the box or the task of runtime async that has Kestrel's loop, or 0
};

// Whether the first has all the calls of the second, at the same awaits, from the innermost on.
bool await_chain_starts_with(const struct await_chain *chain, const struct await_chain *start);

// The call that a box holds. It has no state machine if the object is no box, or cannot be read.
struct await_step await_step_of_box(struct async_types *types, struct process *memory,
                                    uint64_t box);
// The MoveNext of a step that has a state machine, as its code is named: reference types among the
// arguments share that code, and are left out.
bool await_step_method(struct runtime *runtime, const struct await_step *step,
                       struct runtime_method *method);
// The `resume_address` of a continuation that has this ResumeInfo, or 0.
uint64_t await_resume_address(struct runtime *runtime, uint64_t resume_info);
// Whether a thread is in that call, or in the delegate of that task, just now.
bool await_is_running(struct async_types *types, struct process *memory, uint64_t object);

// For a task or a box of any kind: whether it has ended, and whether it has no delegate to run.
bool await_has_completed(struct async_types *types, struct process *memory, uint64_t object);
bool await_is_promise(struct async_types *types, struct process *memory, uint64_t object);

// Replaces the chain with the awaiters of a box or a task.
void await_chain_follow(struct await_chain *chain, struct async_types *types,
                        struct process *memory, uint64_t awaited);
// The same for a task of runtime async that is running, given the continuation that is to run next,
// or 0 for none.
void await_chain_follow_running(struct await_chain *chain, struct async_types *types,
                                struct process *memory, uint64_t task, uint64_t next);
// The same for a box or a task that is suspended, starting with its own calls.
void await_chain_follow_suspended(struct await_chain *chain, struct async_types *types,
                                  struct process *memory, uint64_t object);
// Appends the calls of one box, iterator or task of runtime async, and none of their awaiters.
void await_chain_append(struct await_chain *chain, struct async_types *types,
                        struct process *memory, uint64_t object);
// Fits CLEANUP().
void await_chain_free(struct await_chain *chain);
