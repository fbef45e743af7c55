// Runs a function on a stack that is not its thread's.
#include <ucontext.h>

void coroutine_run(void (*function)(void))
{
    static char stack[1 << 20];
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, function, 0);
    swapcontext(&caller, &coroutine);
}
