// Installs and removes the handler, and passes on the signals that are the runtime's.
#include "agent/signals/signal_hook.h"

#include <errno.h>
#include <string.h>

#include "agent/signals/signal_frame.h"
#include "agent/system/own_stack.h"
#include "base/macros.h"

enum {
    ATTEMPTS = 3
};

struct handover {
    signal_handler *handler; // NULL if the signal has been dealt with
    uintptr_t distance;      // by which the frame has moved
};

// In signal_entry.S: calls signal_hook_run with its own first stack pointer, and jumps as told.
signal_handler signal_hook_entry;
struct handover signal_hook_run(int number, siginfo_t *signal, ucontext_t *context,
                                uintptr_t frame);

static signal_handler *_Atomic runtime_handler;
static signal_hook_handler *_Atomic own_handler;
static bool is_installed;
static bool is_pinned; // whoever displaced the handler may have kept its address
static bool wants_alternate_stacks;
static bool has_added_flag;
static unsigned witnesses_before;

// The runtime's handler walks the stack and waits out a GC, for which its alternate stack is too
// small. So the frame moves to where the kernel would have put it without SA_ONSTACK, unless that
// is a goroutine's or a fiber's stack, where the handler finds native code and soon returns.
static uintptr_t move_to_own_stack(const siginfo_t *signal, ucontext_t *context, uintptr_t frame)
{
    if (!signal_frame_has_switched(context) || !machine_is_signal_frame(frame, signal, context)) {
        return 0;
    }
    uintptr_t top = machine_stack_pointer(context) - MACHINE_RED_ZONE;
    uintptr_t distance = signal_frame_distance(context, top);
    int saved_errno = errno;
    bool has_room = own_stack_holds(top) && own_stack_holds(frame + distance);
    errno = saved_errno;
    if (!has_room) {
        return 0;
    }
    memcpy((void *)(frame + distance), (void *)frame, signal_frame_alternate_top(context) - frame);
    machine_move_context((ucontext_t *)((uintptr_t)context + distance), distance);
    return distance;
}

struct handover signal_hook_run(int number UNUSED, siginfo_t *signal, ucontext_t *context,
                                uintptr_t frame)
{
    signal_hook_handler *handler = own_handler;
    if (signal->si_code != SI_TKILL && handler) {
        int saved_errno = errno;
        bool handled = handler(signal, context);
        errno = saved_errno;
        if (handled) {
            return (struct handover){0};
        }
    }
    return (struct handover){runtime_handler, move_to_own_stack(signal, context, frame)};
}

static struct sigaction action_of(int number)
{
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    return action;
}

// Go adds SA_ONSTACK to every handler that lacks it, and has one of its own for SIGURG. If ours has
// the flag already, only the others show that Go has come.
static unsigned witnesses_of_go(void)
{
    return (action_of(SIGURG).sa_flags & SA_ONSTACK ? 1 : 0) |
           (action_of(SIGTERM).sa_flags & SA_ONSTACK ? 2 : 0);
}

bool signal_hook_install(signal_hook_handler *handler)
{
    if (handler) {
        own_handler = handler;
    }
    // A library may have put back an action that it saved before we came.
    if (is_installed && action_of(SIGRTMIN).sa_sigaction == runtime_handler) {
        is_installed = false;
        is_pinned = true;
    }
    for (int attempt = 0; attempt < ATTEMPTS && !is_installed; attempt++) {
        struct sigaction current = action_of(SIGRTMIN);
        if (!(current.sa_flags & SA_SIGINFO) || !signal_action_is_a_handler(&current)) {
            return false;
        }
        if (current.sa_sigaction != signal_hook_entry) {
            runtime_handler = current.sa_sigaction;
        }
        struct sigaction own = current;
        own.sa_sigaction = signal_hook_entry;
        is_installed = signal_action_replace(SIGRTMIN, &current, &own);
    }
    return is_installed;
}

void signal_hook_use_alternate_stacks(void)
{
    wants_alternate_stacks = true;
}

bool signal_hook_is_sound(void)
{
    struct sigaction current = action_of(SIGRTMIN);
    if (current.sa_sigaction == runtime_handler) {
        signal_hook_install(NULL);
        current = action_of(SIGRTMIN);
    }
    wants_alternate_stacks |= (current.sa_flags & SA_ONSTACK) != 0;
    if (!wants_alternate_stacks || current.sa_flags & SA_ONSTACK) {
        return signal_action_is_a_handler(&current);
    }
    if (current.sa_sigaction != signal_hook_entry) {
        return false;
    }
    struct sigaction own = current;
    own.sa_flags |= SA_ONSTACK;
    witnesses_before = witnesses_of_go();
    has_added_flag = signal_action_replace(SIGRTMIN, &current, &own);
    return has_added_flag;
}

// Go may have read our action just before it was removed, and written it back just after. So this
// looks even if the handler is believed to be gone.
bool signal_hook_remove(void)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct sigaction current = action_of(SIGRTMIN);
        if (current.sa_sigaction != signal_hook_entry) {
            break;
        }
        struct sigaction original = current;
        original.sa_sigaction = runtime_handler;
        if (has_added_flag && !(witnesses_of_go() & ~witnesses_before)) {
            original.sa_flags &= ~SA_ONSTACK;
        }
        is_installed = !signal_action_replace(SIGRTMIN, &current, &original);
    }
    if (!is_installed) {
        has_added_flag = wants_alternate_stacks = false;
    }
    return !is_installed && !is_pinned;
}
