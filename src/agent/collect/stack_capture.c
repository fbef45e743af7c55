// The x86-64 registers, and the bounds of a stack that is safe to copy.
#include "agent/collect/stack_capture.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/host/safe_memory.h"
#include "base/macros.h"

enum {
    RED_ZONE = 128,
    LARGEST_STACK = 64 * 1024 * 1024,
};

static const uint8_t by_dwarf_number[WIRE_REGISTER_COUNT] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
    REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
};

static pid_t main_thread;
static uintptr_t main_stack_top;

void stack_capture_setup(void)
{
    main_thread = getpid();
    main_stack_top = getauxval(AT_RANDOM); // the kernel puts these bytes above the first frame
}

// glibc and musl both keep a thread's descriptor just above its stack.
static uintptr_t stack_top(void)
{
    return syscall(SYS_gettid) == main_thread ? main_stack_top : (uintptr_t)pthread_self();
}

void stack_capture_top(const ucontext_t *context, size_t checked, struct event_stack *stack)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    *stack = (struct event_stack){.state.address = (uintptr_t)registers[REG_RSP]};
    for (size_t i = 0; i < WIRE_REGISTER_COUNT; i++) {
        stack->state.registers[i] = (uint64_t)registers[by_dwarf_number[i]];
    }

    // The thread may just have jumped to a bad address. The next page is not ours to read.
    uintptr_t code = (uintptr_t)registers[REG_RIP];
    if (safe_memory_is_readable(code, code + 1)) {
        stack->state.code_size =
            MINIMUM(WIRE_CODE_BYTES, SAFE_MEMORY_PAGE - code % SAFE_MEMORY_PAGE);
        memcpy(stack->state.code, (const void *)code, stack->state.code_size);
    }

    // A guard page lies below every thread's stack. With none between here and the top, this is
    // the thread's own stack, not an alternate or a coroutine's, and it stays while we copy.
    uintptr_t bottom = stack->state.address - RED_ZONE;
    uintptr_t top = stack_top();
    if (top - bottom <= LARGEST_STACK &&
        safe_memory_is_readable(bottom, bottom + MINIMUM(top - bottom, checked))) {
        stack->state.address = bottom;
        stack->size = MINIMUM(top - bottom, STACK_CAPTURE_LIMIT);
    }
}

void stack_capture(const ucontext_t *context, struct event_stack *stack)
{
    stack_capture_top(context, SIZE_MAX, stack);
}

// The syscall instruction leaves its return address in RCX. A call that is to be restarted has
// been wound back by that instruction's two bytes.
bool stack_capture_follows_system_call(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] || registers[REG_RCX] == registers[REG_RIP] + 2;
}

// A thread's descriptor starts with its own address, and has the process's stack canary.
static bool is_descriptor(const uint8_t *bytes, uintptr_t address)
{
    enum {
        CANARY_OFFSET = 0x28
    };
    return memcmp(bytes, &address, sizeof address) == 0 &&
           safe_memory_read(address + CANARY_OFFSET, &address, sizeof address) &&
           memcmp(&address, (const char *)pthread_self() + CANARY_OFFSET, sizeof address) == 0;
}

size_t stack_capture_copy(pid_t tid, uintptr_t bottom, uint8_t bytes[STACK_CAPTURE_LIMIT])
{
    size_t limit = tid == main_thread ? MINIMUM(main_stack_top - bottom, STACK_CAPTURE_LIMIT)
                                      : STACK_CAPTURE_LIMIT;
    size_t size = 0;
    while (size < limit) {
        size_t step = MINIMUM(SAFE_MEMORY_PAGE - (bottom + size) % SAFE_MEMORY_PAGE, limit - size);
        if (!safe_memory_read(bottom + size, bytes + size, step)) {
            break;
        }
        size_t at = ALIGN_UP(bottom + size, 8) - bottom;
        for (size += step; at + 8 <= size; at += 8) {
            if (is_descriptor(bytes + at, bottom + at)) {
                return at;
            }
        }
    }
    return size;
}
