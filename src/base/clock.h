// Clocks in nanoseconds. Signal-safe, and free of dependencies, so the agent may use it too.
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

// 0 if the clock cannot be read, as when it is that of a thread that has ended.
static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    if (clock_gettime(clock, &time) != 0) {
        return 0;
    }
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

// A signal ends the sleep early.
static inline void clock_sleep(uint64_t nanoseconds)
{
    struct timespec time = clock_timespec(nanoseconds);
    nanosleep(&time, NULL);
}

// The time left until a clock_now() deadline, rounded up, as poll() wants it.
static inline int clock_milliseconds_until(uint64_t deadline)
{
    uint64_t now = clock_now();
    uint64_t left = deadline > now ? (deadline - now - 1) / MILLISECOND + 1 : 0;
    return left > INT32_MAX ? INT32_MAX : (int)left;
}
