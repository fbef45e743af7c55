// The x86-64 part of cpu.h, which alone includes it.
#pragma once

#define CPU_NAME "x86-64"
#define CPU_ELF_MACHINE EM_X86_64
#define CPU_HAS_LINK_REGISTER false
// The kernel's name for the clock that cpu_read_counter() reads.
#define CPU_COUNTER_NAME "tsc"

static inline uint64_t cpu_read_counter(void)
{
    return __builtin_ia32_rdtsc();
}

static inline unsigned cpu_dwarf_number(unsigned number)
{
    return number;
}

// CPU_REGISTER_COUNT or more for a register that is not followed.
static inline uint64_t cpu_register_number(uint64_t dwarf_number)
{
    return dwarf_number;
}

// The address in a saved return address.
static inline uint64_t cpu_code_address(uint64_t saved)
{
    return saved;
}
