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
// The same, but only the first `checked` of the stack's bytes are known to be readable.
void stack_capture_top(const ucontext_t *context, size_t checked, struct event_stack *stack);
// Takes the registers at this place, for stack_capture(). The stack must be copied before the
// calling function returns.
static inline __attribute__((always_inline)) void stack_capture_here(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    __builtin_memset(registers, 0, sizeof context->uc_mcontext.gregs);
    __asm__ volatile("movq %%rbx, %c1(%0)\n\t"
                     "movq %%rbp, %c2(%0)\n\t"
                     "movq %%rsp, %c3(%0)\n\t"
                     "movq %%r12, %c4(%0)\n\t"
                     "movq %%r13, %c5(%0)\n\t"
                     "movq %%r14, %c6(%0)\n\t"
                     "movq %%r15, %c7(%0)\n\t"
                     "leaq 0(%%rip), %%rax\n\t"
                     "movq %%rax, %c8(%0)"
                     :
                     : "D"(registers), "i"(REG_RBX * 8), "i"(REG_RBP * 8), "i"(REG_RSP * 8),
                       "i"(REG_R12 * 8), "i"(REG_R13 * 8), "i"(REG_R14 * 8), "i"(REG_R15 * 8),
                       "i"(REG_RIP * 8)
                     : "rax", "memory");
}

// Whether the thread was interrupted on its way out of a system call.
bool stack_capture_follows_system_call(const ucontext_t *context);
// Copies another thread's stack from `bottom` up, and returns the size. Agent thread only.
size_t stack_capture_copy(pid_t tid, uintptr_t bottom, uint8_t bytes[STACK_CAPTURE_LIMIT]);
