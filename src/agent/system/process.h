// What /proc and the kernel's clocks say of this process and its threads.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

struct process_thread {
    pid_t tid;
    pid_t listed_as; // in /proc, which may belong to an outer PID namespace
};

typedef void process_thread_visitor(void *context, struct process_thread thread);

// Decimal, after any spaces; 0 if there is none.
unsigned long long process_parse_number(const char *text);
// In clock ticks since boot; 0 if unknown.
unsigned long long process_start_time(void);
// Its private resident bytes, which the copies after a fork do not add to; 0 if unknown.
uint64_t process_anonymous_bytes(void);
// Signal-safe. The calling thread's voluntary context switches.
uint64_t process_own_sleeps(void);
// Of the calling thread; 0 if unknown, as before Linux 5.9.
unsigned process_seccomp_filters(void);
bool process_may_have_locked_memory(void);
// Of another process. False if that cannot be told.
bool process_is_runnable(pid_t pid);
// A number that changes with the count of threads, at the cost of one system call.
uint64_t process_thread_tally(void);
// Holds a descriptor meanwhile, as most of the cost of a tally is in looking up its path.
void process_expect_tallies(bool many);
// The calling thread's number in /proc; 0 if that cannot be read.
pid_t process_own_listed_tid(void);
// Visits every thread but the caller; one may be missed while others end. False if /proc could not
// be read.
bool process_visit_threads(process_thread_visitor *visit, void *context);
// Whether the thread is in an interruptible sleep, or has ended. False if that cannot be told.
bool process_thread_is_at_rest(struct process_thread thread);
bool process_thread_blocks_signal(struct process_thread thread, int number);
// Leaves `name` as it was if the thread has ended.
void process_thread_name(struct process_thread thread, char name[16]);

enum process_activity {
    PROCESS_THREAD_RUNNABLE,
    PROCESS_THREAD_BLOCKED,
    PROCESS_THREAD_BLOCKED_UNSEEN,
};

struct process_place {
    uint64_t stack_pointer;
    uint64_t instruction_pointer;
    bool is_in_system_call;
    uint64_t fourth_argument;
};

// Fills `place` for PROCESS_THREAD_BLOCKED. The thread is not disturbed.
enum process_activity process_thread_activity(struct process_thread thread,
                                              struct process_place *place);
// False, with errno set, if the kernel keeps those places to root, as it does once a process is not
// dumpable.
bool process_shows_places(void);

static inline uint64_t process_cpu_time_of_others(void)
{
    uint64_t own = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return clock_read(CLOCK_PROCESS_CPUTIME_ID) - own;
}

// The CPU time of any process.
static inline clockid_t process_clock(pid_t pid)
{
    return (clockid_t)(~(unsigned)pid << 3 | 2);
}

// A thread's exact CPU time. Reading it fails once the thread has ended.
static inline clockid_t process_thread_clock(pid_t tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

// A live thread's clock can read 0, as under gVisor until a tick has found it running.
static inline bool process_thread_has_ended(pid_t tid)
{
    struct timespec time;
    return clock_gettime(process_thread_clock(tid), &time) != 0;
}

// Signal-safe, and with no system call: libc makes that clock from the id that it has kept.
static inline pid_t process_own_tid(void)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}

// A thread's CPU time as the kernel's tick accounts it: a whole tick each time that one finds the
// thread running.
static inline clockid_t process_thread_tick_clock(pid_t tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | 4);
}

// The same, for the ticks that find it in user mode.
static inline clockid_t process_thread_user_clock(pid_t tid)
{
    return (clockid_t)(~(unsigned)tid << 3 | 5);
}
