// Finds the innermost async work on a stack that was walked, and the object that stands for it.
#pragma once

#include "runtime/object_copies.h"
#include "stacks/resumption.h"
#include "stacks/unwinder.h"

enum resumed_kind {
    RESUMED_NOTHING,
    RESUMED_PLUMBING, // the sample is in the code that resumes a method, or that follows it
    RESUMED_STATE_MACHINE,
    RESUMED_CONTINUATION, // a method of runtime async
    RESUMED_TASK,         // the delegate of one
    RESUMED_REQUEST,      // Kestrel's loop, however it came to run
};

struct resumed_call {
    enum resumed_kind kind;
    bool is_doubtful;   // it was called in an ExecutionContext, and only a box can tell why
    bool has_no_caller; // what is outside it on the stack must not be shown
    size_t frame;       // its method's place in the unwinder's `stack`
    size_t entry;       // and that of the outermost frame that may hold its object
    size_t rest;        // from where to look for one further out
};

// `roles` has one for each function of the stack, by its number. `from` is 0, or a call's `rest`.
struct resumed_call resumed_call_find(const struct unwinder *unwinder, const uint8_t *roles,
                                      size_t from);

// Whether a copy is of the kind of object that is sought; and, with 2, whether it is also running.
typedef int resumed_call_test(void *context, const struct object_copy *copy);

// Stale words of the stack refer to other objects. One may be what a GC left behind as it moved the
// running one, and that passes every test.
struct resumed_choice {
    uint64_t object; // 0 if there is none
    uint64_t rival;  // the next best, if that is as good or is running too; or 0
    bool is_tied;
};

// The copies that pass the test and that the call's frames refer to the most.
struct resumed_choice resumed_call_choose(const struct resumed_call *call,
                                          const struct unwinder *unwinder,
                                          const struct agent_event *event,
                                          const struct object_copies *copies,
                                          resumed_call_test *test, void *context);
// For RESUMED_CONTINUATION: the task that is being dispatched, or 0, and the continuation that is
// to run next. `sightings` is zeroed at first, and keeps where in the frames those have been.
uint64_t resumed_call_find_dispatch(const struct resumed_call *call,
                                    const struct unwinder *unwinder,
                                    const struct agent_event *event, struct object_copies *copies,
                                    struct map *sightings, uint64_t *next);
