// The border of the library: what every public function does on its way in and out.
#pragma once

#include <dnprof/client.h>

#include "base/error.h"

struct call {
    struct error error;
    enum dnprof_failure failure; // if 0, it follows from error.number
    uint32_t hresult;
};

typedef bool call_work(void *context, struct call *call);

// Runs the work so that a lack of memory is a failure, and tells the caller of any failure.
bool call_run(call_work *work, void *context, struct dnprof_client_error *error);
// Copies the caller's struct, which begins with its size, whichever version it is of.
bool call_take_struct(void *ours, size_t size, const void *theirs, struct call *call);
// For a call whose message is set. Returns false.
bool call_fail(struct call *call, enum dnprof_failure failure);
