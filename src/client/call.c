// Carries structs and failures across the library's border.
#include "client/call.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

struct attempt {
    call_work *work;
    void *context;
    struct call call;
    bool succeeded;
};

static const struct {
    int number;
    enum dnprof_failure failure;
} failures[] = {
    {ENOMEM, DNPROF_FAILURE_MEMORY},
    {ESRCH, DNPROF_FAILURE_NO_PROCESS},
    {ETIMEDOUT, DNPROF_FAILURE_TIMEOUT},
};

const char *dnprof_client_version(void)
{
    return DNPROF_VERSION;
}

static void run_work(void *context)
{
    struct attempt *attempt = context;
    attempt->succeeded = attempt->work(attempt->context, &attempt->call);
}

static enum dnprof_failure failure_of(const struct call *call)
{
    for (size_t index = 0; !call->failure && index < COUNT_OF(failures); index++) {
        if (failures[index].number == call->error.number) {
            return failures[index].failure;
        }
    }
    return call->failure ? call->failure : DNPROF_FAILURE_OTHER;
}

bool call_run(call_work *work, void *context, struct dnprof_client_error *error)
{
    struct attempt attempt = {work, context, .succeeded = false};
    struct call *call = &attempt.call;
    if (!memory_attempt(run_work, &attempt)) {
        error_set(&call->error, "out of memory");
        call->failure = DNPROF_FAILURE_MEMORY;
    }
    if (!attempt.succeeded && error) {
        struct dnprof_client_error told = {error->size, failure_of(call), call->hresult, ""};
        memcpy(told.message, call->error.message, strlen(call->error.message));
        memcpy(error, &told, MINIMUM(told.size, sizeof told));
    }
    return attempt.succeeded;
}

// Each struct has had one size so far. Once one grows, accept its older sizes here.
bool call_take_struct(void *ours, size_t size, const void *theirs, struct call *call)
{
    size_t their_size = theirs ? *(const size_t *)theirs : 0;
    if (!theirs || their_size < size) {
        error_set(&call->error, "a struct's size is given as %zu; set it to the struct's sizeof",
                  their_size);
        return call_fail(call, DNPROF_FAILURE_ARGUMENT);
    }
    for (size_t at = size; at < their_size; at++) {
        if (((const char *)theirs)[at] != 0) {
            error_set(&call->error, "an option is set that libdnprof " DNPROF_VERSION
                                    " does not have; install a newer one");
            return call_fail(call, DNPROF_FAILURE_ARGUMENT);
        }
    }
    memcpy(ours, theirs, size);
    return true;
}

bool call_fail(struct call *call, enum dnprof_failure failure)
{
    call->failure = failure;
    return false;
}
