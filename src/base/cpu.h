// What the agent and the CLI must both know of the processor that they are built for. dnprof
// profiles only processes of its own kind.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Unwinding follows this many registers. Those with a role have the same number on every processor.
enum {
    CPU_FRAME_POINTER = 6,
    CPU_STACK_POINTER = 7,
    CPU_LINK_REGISTER = 12, // if it has one
    CPU_INSTRUCTION_POINTER = 16,
    CPU_REGISTER_COUNT = 17,
};

// arm64 has more registers than that. These are the ones that a call preserves, and three by which
// compilers and glibc's assembly at times describe a frame.
static inline unsigned cpu_arm64_dwarf_number(unsigned number)
{
    static const uint8_t numbers[CPU_REGISTER_COUNT] = {19, 20, 21, 22, 23, 24, 29, 31, 25,
                                                        26, 27, 28, 30, 9,  12, 15, 32};
    return numbers[number];
}

// CPU_REGISTER_COUNT for a register that is not followed.
static inline unsigned cpu_arm64_register_number(uint64_t dwarf_number)
{
    unsigned number = 0;
    while (number < CPU_REGISTER_COUNT && cpu_arm64_dwarf_number(number) != dwarf_number) {
        number++;
    }
    return number;
}

#if defined(__x86_64__)
#include "base/cpu_x86_64.h"
#elif defined(__aarch64__)
#include "base/cpu_arm64.h"
#else
#error "dnprof supports x86-64 and arm64"
#endif
