// Works out which registers and bytes make up a thread's stack.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include "agent/host/event_pipe.h"

enum {
    STACK_CAPTURE_LIMIT = 512 * 1024
};

void stack_capture_setup(void);
// Signal-safe; changes errno. A thread on a stack that is not its own gives its registers alone.
void stack_capture(const ucontext_t *context, struct event_stack *stack);
// Whether the thread was interrupted on its way out of a system call.
bool stack_capture_follows_system_call(const ucontext_t *context);
// Copies another thread's stack from `bottom` up, and returns the size. Agent thread only.
size_t stack_capture_copy(pid_t tid, uintptr_t bottom, uint8_t bytes[STACK_CAPTURE_LIMIT]);
