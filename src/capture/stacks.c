// Scans stacks conservatively. A thread that is stopped for the runtime, or has left managed code,
// has put a Frame on its stack, and all its references, those in registers too, lie above that.
#include "capture/roots.h"

#define NO_FRAME UINT64_MAX
#define LARGEST_STACK (UINT64_C(1) << 32)

enum {
    THREAD_WORDS = 96, // in which a Thread has the bounds of its stack
    FIRST_FRAME_WORD = 1,
    LAST_FRAME_WORD = 2,
    // The Frame of a P/Invoke lies among its caller's locals, and says where those begin.
    FRAME_CALL_SITE = 24,
    LARGEST_METHOD_FRAME = 1 << 20,
};

struct stack {
    uint64_t limit;
    uint64_t frame;
    uint64_t base;
};

// A Thread has its newest Frame near its start, and later a base and a limit that enclose that.
static bool find_stack(struct walker *walker, uint64_t thread, struct stack *stack)
{
    uint64_t words[THREAD_WORDS];
    for (size_t i = 0; i < THREAD_WORDS; i++) {
        words[i] = walker_read_word(walker, thread + i * sizeof *words);
    }
    for (size_t frame = FIRST_FRAME_WORD; frame <= LAST_FRAME_WORD; frame++) {
        if (words[frame] == NO_FRAME) {
            *stack = (struct stack){0};
            return true;
        }
        for (size_t i = frame + 1; i + 1 < THREAD_WORDS; i++) {
            *stack = (struct stack){words[i + 1], words[frame], words[i]};
            if (stack->limit < stack->frame && stack->frame < stack->base &&
                stack->base - stack->limit < LARGEST_STACK && stack->base % 4096 == 0 &&
                stack->limit % 4096 == 0) {
                return true;
            }
        }
    }
    return false;
}

static void scan_stack(struct walker *walker, const struct stack *stack,
                       const struct gc_layout *layout, word_list *candidates)
{
    uint64_t call_site = walker_read_word(walker, stack->frame + FRAME_CALL_SITE);
    bool is_call = call_site > stack->limit && stack->frame - call_site < LARGEST_METHOD_FRAME;
    uint64_t word;
    for (uint64_t at = (is_call ? call_site : stack->frame) & ~UINT64_C(7);
         at < stack->base && walker_read(walker, at, &word, sizeof word); at += sizeof word) {
        if (word >= layout->lowest && word < layout->highest) {
            array_push(candidates, word);
        }
    }
}

bool roots_scan_stacks(struct roots *roots, const inspect_threads *threads,
                       const struct gc_layout *layout, word_list *candidates)
{
    // One that began after the walker, or ended before it, is not recognised and need not be.
    bool has_frames = false;
    array_for_each (thread, threads) {
        struct stack stack;
        if (find_stack(roots->walker, thread->thread, &stack) && stack.frame) {
            scan_stack(roots->walker, &stack, layout, candidates);
            has_frames = true;
        }
    }
    return has_frames;
}
