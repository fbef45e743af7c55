// A stack of the traced calls that are under way on each thread. Each says when it ends, but for
// the few that throw with no fault handler around them. Those end when their stack is used again.
#include "agent/calls/timing.h"

#include <stdatomic.h>
#include <string.h>

#include "base/macros.h"

#define RARE __attribute__((cold, noinline))

enum {
    PROBES = 16,
    FIRST_FRAMES = 32,
    FRAME_LIMIT = 1 << 15,
    SHALLOW_DEPTH = 64,
    CACHE_LINE = 64,
};

static void *at(const struct timing *timing, uint32_t link)
{
    return (char *)timing->memory + link;
}

static RARE uint32_t allocate(const struct timing *timing, size_t size)
{
    size = ALIGN_UP(size, CACHE_LINE);
    uint64_t room = timing->capacity - sizeof *timing->memory;
    if (timing->memory->used + size > room) {
        return 0;
    }
    uint64_t used = atomic_fetch_add(&timing->memory->used, size);
    return used + size <= room ? (uint32_t)(sizeof *timing->memory + used) : 0;
}

// Follows a link, which is first made if it is missing.
static inline void *follow(const struct timing *timing, uint32_t *link, size_t size)
{
    if (__builtin_expect(!*link, 0)) {
        *link = allocate(timing, size);
    }
    return *link ? at(timing, *link) : NULL;
}

static __attribute__((noinline)) struct wire_calls_thread *
search_thread(const struct timing *timing, uint64_t self, size_t home, bool may_add)
{
    for (size_t probe = 0; probe < PROBES; probe++) {
        struct wire_calls_slot *slot =
            &timing->memory->slots[(home + probe) % WIRE_CALLS_THREAD_LIMIT];
        uint64_t owner = atomic_load_explicit(&slot->owner, memory_order_relaxed);
        if (owner == 0 && !may_add) {
            break;
        }
        if (owner == self ||
            (owner == 0 && atomic_compare_exchange_strong(&slot->owner, &owner, self))) {
            return follow(timing, &slot->thread, sizeof(struct wire_calls_thread));
        }
    }
    return NULL;
}

// A thread that gets the address of one that has ended carries its figures on.
static inline struct wire_calls_thread *own_thread(const struct timing *timing, bool may_add)
{
    uint64_t self = (uintptr_t)__builtin_thread_pointer();
    size_t home = (self * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - WIRE_CALLS_THREAD_BITS);
    const struct wire_calls_slot *slot = &timing->memory->slots[home];
    return __builtin_expect(slot->owner == self && slot->thread, 1)
               ? at(timing, slot->thread)
               : search_thread(timing, self, home, may_add);
}

static inline struct wire_call_frame *top_frame(const struct timing *timing,
                                                const struct wire_calls_thread *thread)
{
    return thread->depth ? (struct wire_call_frame *)at(timing, thread->frames) + thread->depth - 1
                         : NULL;
}

static inline __attribute__((always_inline)) void
pop(const struct timing *timing, struct wire_calls_thread *thread, uint64_t end)
{
    const struct wire_call_frame *frame = top_frame(timing, thread);
    thread->depth--;
    thread->overflow = 0;
    struct wire_call_frame *caller = top_frame(timing, thread);
    struct wire_tally *tally = at(timing, frame->tally);
    uint64_t elapsed = end > frame->began ? end - frame->began : 0;
    tally->self += elapsed - MINIMUM(elapsed, frame->in_callees);
    tally->total += --tally->active == 0 ? elapsed : 0;
    if (caller) {
        caller->in_callees += elapsed;
    }
    // An async method's first step is part of the call that starts it.
    if (!(frame->word & WIRE_CALLS_STEP) || !caller || caller->word + 1 != frame->word) {
        tally->buckets[wire_calls_bucket(elapsed)]++;
        tally->longest = MAXIMUM(tally->longest, elapsed);
        tally->shortest = MINIMUM(tally->shortest - 1, elapsed) + 1;
    }
}

static RARE void pop_thrown(const struct timing *timing, struct wire_calls_thread *thread,
                            uint64_t end)
{
    ((struct wire_tally *)at(timing, top_frame(timing, thread)->tally))->thrown++;
    pop(timing, thread, end);
}

// Nothing says when it ended, so it gets only the time that it is known to have taken.
static RARE void pop_lost(const struct timing *timing, struct wire_calls_thread *thread)
{
    const struct wire_call_frame *frame = top_frame(timing, thread);
    pop_thrown(timing, thread, frame->began + frame->in_callees);
}

// Ends the frames whose part of the stack is free again, and returns the next.
static inline struct wire_call_frame *prune(const struct timing *timing,
                                            struct wire_calls_thread *thread, uintptr_t position)
{
    struct wire_call_frame *frame;
    while ((frame = top_frame(timing, thread)) && frame->position < position) {
        pop_lost(timing, thread);
    }
    return frame;
}

static RARE bool grow_frames(const struct timing *timing, struct wire_calls_thread *thread)
{
    uint32_t capacity = MAXIMUM(2 * thread->frame_capacity, FIRST_FRAMES);
    size_t size = sizeof(struct wire_call_frame);
    uint32_t frames = capacity <= FRAME_LIMIT ? allocate(timing, capacity * size) : 0;
    if (frames) {
        memcpy(at(timing, frames), at(timing, thread->frames), thread->depth * size);
        thread->frames = frames;
        thread->frame_capacity = capacity;
    }
    return frames != 0;
}

// The link to the thread's tally for a word, or 0.
static inline uint32_t find_tally(const struct timing *timing, struct wire_calls_thread *thread,
                                  uint32_t word)
{
    uint32_t counter = word / 2;
    uint32_t *page =
        follow(timing, &thread->pages[counter / WIRE_CALLS_PAGE], WIRE_CALLS_PAGE * sizeof *page);
    uint32_t *link = page ? &page[counter % WIRE_CALLS_PAGE] : NULL;
    return link && follow(timing, link, sizeof(struct wire_tally)) ? *link : 0;
}

void timing_enter(const struct timing *timing, uint32_t word, uintptr_t position)
{
    struct wire_calls_thread *thread = own_thread(timing, true);
    uint32_t link = 0;
    if (thread) {
        prune(timing, thread, position + 1);
        link = find_tally(timing, thread, word);
    }
    if (link && thread->depth == thread->frame_capacity && !grow_frames(timing, thread)) {
        thread->overflow++;
        link = 0;
    }
    if (!link) {
        atomic_fetch_add_explicit(&timing->memory->untimed[word], 1, memory_order_relaxed);
        return;
    }
    struct wire_tally *tally = at(timing, link);
    tally->entries[word & WIRE_CALLS_STEP]++;
    tally->active++;
    struct wire_call_frame *frames = at(timing, thread->frames);
    frames[thread->depth] = (struct wire_call_frame){
        .position = position,
        .began = wire_calls_ticks(timing->uses_tsc),
        .tally = link,
        .word = word,
    };
    atomic_signal_fence(memory_order_release); // the process may die at any instruction
    thread->depth++;
}

bool timing_may_keep_frame(const struct timing *timing, uint32_t word)
{
    const struct wire_calls_thread *thread = own_thread(timing, false);
    struct wire_call_frame *frame = thread && !thread->overflow ? top_frame(timing, thread) : NULL;
    if (!frame || frame->word != word) {
        return false;
    }
    const struct wire_tally *tally = at(timing, frame->tally);
    frame->is_unguarded = thread->depth > SHALLOW_DEPTH && tally->active > 1;
    return !frame->is_unguarded;
}

void timing_leave(const struct timing *timing, uint32_t word, uintptr_t position)
{
    uint64_t now = wire_calls_ticks(timing->uses_tsc);
    struct wire_calls_thread *thread = own_thread(timing, false);
    const struct wire_call_frame *frame = thread ? prune(timing, thread, position) : NULL;
    if (frame && thread->overflow && frame->position > position) {
        thread->overflow--;
    } else if (frame && frame->word == word) {
        pop(timing, thread, now);
    }
}

void timing_unwind(const struct timing *timing, uint32_t word)
{
    uint64_t now = wire_calls_ticks(timing->uses_tsc);
    struct wire_calls_thread *thread = own_thread(timing, false);
    if (!thread) {
        return;
    }
    if (thread->overflow) {
        thread->overflow--;
        return;
    }
    const struct wire_call_frame *frames = at(timing, thread->frames);
    uint32_t depth = thread->depth;
    while (depth && (frames[depth - 1].word != word || frames[depth - 1].is_unguarded)) {
        depth--;
    }
    if (depth) {
        while (thread->depth > depth) {
            pop_lost(timing, thread);
        }
        pop_thrown(timing, thread, now);
    }
}
