// The SIGSEGV handlers of crash reporters and Wasm engines: an empty mask, the alternate stack, and
// a call to the last handler for a fault that is not their own. Each function returns 0 if all is
// well.
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sigaction previous;
static char *trap;
static size_t page;

static void on_fault(int number, siginfo_t *signal, void *context)
{
    volatile long canary = 0x5a5a;
    if (trap && signal->si_addr == trap) {
        // Long enough for ticks to come. The mask shows that a change to the context is heeded.
        for (volatile int i = 0; i < 100000; i++) {
        }
        sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGUSR2);
        mprotect(trap, page, PROT_READ | PROT_WRITE);
    } else {
        previous.sa_sigaction(number, signal, context);
    }
    if (canary != 0x5a5a) {
        _exit(99);
    }
}

long install(void)
{
    page = (size_t)getpagesize();
    trap = mmap(NULL, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    return sigaction(SIGSEGV, &action, &previous);
}

long uninstall(void)
{
    return sigaction(SIGSEGV, &previous, NULL);
}

// A fault from which the handler returns, with the vector registers as they were.
long fault_and_recover(void)
{
    sigset_t changed, mask;
    sigemptyset(&changed);
    sigaddset(&changed, SIGUSR2);
    mprotect(trap, page, PROT_NONE);
    double kept = (double)page;
    __asm__ volatile("" : "+X"(kept));
    *(volatile char *)trap = 1;
    __asm__ volatile("" : "+X"(kept) : : "memory");
    sigprocmask(SIG_UNBLOCK, &changed, &mask);
    return kept != (double)page || !sigismember(&mask, SIGUSR2) || sigismember(&mask, SIGUSR1);
}

long ignore_activations(void)
{
    return signal(SIGRTMIN, SIG_IGN) == SIG_ERR;
}

static struct sigaction saved_activation;

long save_activations(void)
{
    return sigaction(SIGRTMIN, NULL, &saved_activation);
}

long restore_activations(void)
{
    return sigaction(SIGRTMIN, &saved_activation, NULL);
}

// These two end the process.
long dereference_null(const volatile char *null)
{
    return *null;
}

long overflow_stack(const volatile char *above)
{
    volatile char room[256] = {1};
    return above && !*above ? 0 : overflow_stack(room) + room[0];
}
