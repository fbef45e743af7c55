// The arm64 part of cpu.h, which alone includes it.
#pragma once

#define CPU_NAME "arm64"
#define CPU_ELF_MACHINE EM_AARCH64
#define CPU_HAS_LINK_REGISTER true
#define CPU_COUNTER_NAME "arch_sys_counter"

// Without the barrier, the reading may be taken ahead of the code that is being timed.
static inline uint64_t cpu_read_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline unsigned cpu_dwarf_number(unsigned number)
{
    return cpu_arm64_dwarf_number(number);
}

static inline uint64_t cpu_register_number(uint64_t dwarf_number)
{
    return cpu_arm64_register_number(dwarf_number);
}

// Pointer authentication signs a return address in as many high bits as the kernel leaves free.
// XPACLRI clears those with no key, and does nothing on a processor that signs nothing.
static inline uint64_t cpu_code_address(uint64_t saved)
{
    register uint64_t link __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(link));
    return link;
}
