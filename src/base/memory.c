// Allocation that does not fail, and scope cleanup.
#include "base/memory.h"

#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

struct attempt {
    struct _Unwind_Exception exception;
    jmp_buf landing;
    struct attempt *outer;
    bool has_failed;
};

// With any other model, a thread's first use may call malloc, and aborts if that fails.
static __thread struct attempt *innermost __attribute__((tls_model("initial-exec")));

// The last cleanup that an unwinding runs.
static void leave_attempt(struct attempt **attempt)
{
    innermost = (*attempt)->outer;
    if ((*attempt)->has_failed) {
        longjmp((*attempt)->landing, 1);
    }
}

bool memory_attempt(void (*work)(void *context), void *context)
{
    struct attempt attempt = {.outer = innermost};
    if (setjmp(attempt.landing) != 0) {
        return false;
    }
    CLEANUP(leave_attempt) struct attempt *entered = &attempt;
    innermost = entered;
    work(context);
    return true;
}

static _Unwind_Reason_Code pass_frame(int version UNUSED, _Unwind_Action actions UNUSED,
                                      _Unwind_Exception_Class class UNUSED,
                                      struct _Unwind_Exception *exception UNUSED,
                                      struct _Unwind_Context *frame UNUSED, void *argument UNUSED)
{
    return _URC_NO_REASON;
}

void memory_give_up(void)
{
    struct attempt *attempt = innermost;
    if (attempt) {
        attempt->has_failed = true;
        _Unwind_ForcedUnwind(&attempt->exception, pass_frame, NULL);
        leave_attempt(&attempt); // a frame had no unwind table
    }
    fputs("dnprof: out of memory\n", stderr);
    _exit(1);
}

static void *checked(void *block)
{
    if (!block) {
        memory_give_up();
    }
    return block;
}

void *memory_allocate(size_t count, size_t size)
{
    return checked(calloc(MAXIMUM(count, 1), MAXIMUM(size, 1)));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, MAXIMUM(count, 1), MAXIMUM(size, 1)));
}

void *memory_copy(const void *bytes, size_t size)
{
    void *copy = memory_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *memory_copy_string(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}

void cleanup_free(void *pointer_variable)
{
    free(*(void **)pointer_variable);
}

void cleanup_close(int *descriptor)
{
    if (*descriptor >= 0) {
        int cause = errno;
        close(*descriptor);
        errno = cause;
        *descriptor = -1;
    }
}

void cleanup_close_folder(DIR **folder)
{
    if (*folder) {
        closedir(*folder);
    }
}
