// The code that the hooks call. Only `report` touches the ring, and only in the process that has
// it.
#include "agent/native/sampler.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/host/rcu.h"
#include "agent/host/stack_capture.h"
#include "agent/native/sites.h"
#include "agent/system/own_stack.h"
#include "base/macros.h"

enum {
    USUAL_STACK_BYTES = 48 * 1024, // a larger stack counts as several samples
    // As the ring fills, the least weight doubles at each step. Its last quarter is for others.
    BEHIND_PERCENT = 30,
    STEP_PERCENT = 5,
    FULL_PERCENT = 75,
    MAPPINGS_A_HALVING = 1024,
    STACK_ROOM = 8192, // more than it takes to write a sample
};

// A forked child has no ring. It finds all of this zeroed, or before Linux 4.14 another pid.
static struct state {
    pid_t pid;
    unsigned client;
    _Atomic uint64_t least_weight;
    _Atomic uint64_t mappings;
    _Atomic uint64_t lost;
    struct sites sites;
} * state;

struct event_provider native_sampler_provider = {.name = WIRE_NATIVE_PROVIDER};

static uint64_t weigh(uint64_t weight, uint64_t site, bool is_mapping)
{
    if (!state->pid) {
        return 0;
    }
    weight = sites_weigh(&state->sites, site, weight, state->least_weight,
                         is_mapping ? state->mappings / MAPPINGS_A_HALVING : 0);
    if (weight && is_mapping && state->mappings++ >= WIRE_NATIVE_MAPPING_LIMIT) {
        state->lost++;
        return 0;
    }
    return weight;
}

// Returns whether there is room.
static bool watch_ring(void)
{
    unsigned fullness = MINIMUM(event_pipe_fullness(state->client), FULL_PERCENT);
    state->least_weight = fullness < BEHIND_PERCENT
                              ? 0
                              : (uint64_t)MALLOC_HOOKS_INTERVAL
                                    << (fullness - BEHIND_PERCENT) / STEP_PERCENT;
    return fullness < FULL_PERCENT;
}

static bool write_sample(const struct wire_native_sample *sample, uint64_t site,
                         const struct event_stack *stack)
{
    static const struct event_type type = {&native_sampler_provider, WIRE_EVENT_NATIVE_ALLOCATION,
                                           0, 0};
    sites_note_sample(&state->sites, site, &sample->block,
                      1 + (uint32_t)(stack ? stack->size / USUAL_STACK_BYTES : 0));
    return event_pipe_write(&type, 1U << state->client, sample, sizeof *sample, stack);
}

// Apart, so that a thread with little room never has this frame.
static __attribute__((noinline)) bool write_with_stack(const struct wire_native_sample *sample,
                                                       uint64_t site)
{
    ucontext_t context;
    struct event_stack stack;
    stack_capture_here(&context);
    stack_capture(&context, &stack);
    return write_sample(sample, site, &stack);
}

static void report(struct wire_native_sample *sample, uint64_t site)
{
    if (state->pid != getpid()) {
        return;
    }
    prctl(PR_GET_NAME, sample->thread_name);
    uintptr_t here = (uintptr_t)sample;
    bool has_room = own_stack_may_hold(here) && own_stack_holds(here - STACK_ROOM);
    struct rcu_counter *counter = rcu_enter();
    if (!sample->block.address || !watch_ring() ||
        !(has_room ? write_with_stack(sample, site) : write_sample(sample, site, NULL))) {
        state->lost++;
    }
    rcu_leave(counter);
}

const struct malloc_sampler native_sampler = {weigh, report};

bool native_sampler_open(unsigned client)
{
    void *memory =
        mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return false;
    }
    madvise(memory, sizeof *state, MADV_WIPEONFORK);
    state = memory;
    state->pid = getpid();
    state->client = client;
    return true;
}

void native_sampler_close(void)
{
    munmap(state, sizeof *state);
    state = NULL;
}

void native_sampler_adjust(void)
{
    sites_adjust(&state->sites);
    watch_ring();
}

uint64_t native_sampler_lost(void)
{
    return state->lost;
}
