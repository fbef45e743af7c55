// The walker's system calls. It may share the target's memory and be killed at any moment, so it
// calls no library that could hold a lock, and leaves errno alone.
#pragma once

#include <sys/syscall.h>

// Returns the result, or minus the error's number.
long walker_system_call(long number, long first, long second, long third, long fourth);
// Starts a process that runs `main(argument)` on `stack_top`, and sends no signal when it ends.
// Returns its id, or minus the error's number.
long walker_clone(long flags, void *stack_top, void (*main)(void *), void *argument);

// Ends the walker, which is not the target.
static inline _Noreturn void walker_exit(long status)
{
    for (;;) {
        walker_system_call(SYS_exit, status, 0, 0, 0);
    }
}
