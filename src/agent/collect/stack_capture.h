// Works out, in a signal handler, which registers and bytes make up the interrupted thread's stack.
#pragma once

#include <ucontext.h>

#include "agent/host/event_pipe.h"

void stack_capture_setup(void);
// Signal-safe; changes errno. A thread on a stack that is not its own gives its registers alone.
void stack_capture(const ucontext_t *context, struct event_stack *stack);
// Whether the thread was interrupted on its way out of a system call.
bool stack_capture_follows_system_call(const ucontext_t *context);
