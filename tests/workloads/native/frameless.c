// A native library for workloads to call; the harness builds it without frame pointers.
#include <stdint.h>

uint64_t frameless_spin(int64_t rounds)
{
    uint64_t state = (uint64_t)rounds;
    for (int64_t round = 0; round < rounds; round++) {
        state = (state ^ (state >> 29)) * 6364136223846793005U + 1;
    }
    return state;
}

// Leaves junk in the frame pointer's register, as optimised code may.
__attribute__((noinline)) uint64_t frameless_inner(uint64_t (*callback)(void))
{
#ifdef __x86_64__
    __asm__ volatile("mov $1, %%ebp" ::: "rbp");
#endif
    return callback() + 1;
}

uint64_t frameless_outer(uint64_t (*callback)(void))
{
    return frameless_inner(callback) + 1;
}
