// The requests of `dnprof calls`, and the memory in which the agent counts. The client only reads
// that memory, and can still do so when the target has died.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/cpu.h"

enum wire_calls_mode {
    WIRE_CALLS_HOOKS, // only before the runtime has started
    WIRE_CALLS_REJIT,
};

enum {
    WIRE_CALLS_METHOD_LIMIT = 1 << 16,
    WIRE_CALLS_CHUNK_LIMIT = 7 * 1024,
    WIRE_CALLS_SMALLEST = 4 << 20,
    WIRE_CALLS_LARGEST = 64 << 20,
};

struct wire_start_calls {
    uint32_t mode;
    uint32_t uses_tsc;
    uint32_t capacity; // of the memory
};

// Rewritten code calls the five functions with `session | word`.
struct wire_calls_started {
    uint64_t ticks;
    uint64_t session;
    uint64_t enter;
    uint64_t leave;
    uint64_t unwind;
    uint64_t may_keep_frame;     // returns an int32
    uint64_t has_async_versions; // any method that returns a task can be suspended
    uint64_t must_wait;          // returns an int32
};

struct wire_calls_module {
    uint64_t module;
    uint64_t is_last;         // of its batches of methods: a held module is let go
    uint64_t keeps_all_jumps; // with hooks: the application was optimized from its start
};

struct wire_calls_signature {
    uint32_t token;          // a StandAloneSig for `void (int64)`
    uint32_t question_token; // one for `int32 (int64)`
};

// The first tier of compilation makes no jumps of tail calls. The JIT skips that tier for a method
// with a loop and a `localloc`, which it could not replace while it runs, even if nothing reaches
// them. This IL goes after a body's last instruction: ldc.i4.0, localloc, pop, br.s to the first.
#define WIRE_CALLS_SKIP_FIRST_TIER 0x16, 0xfe, 0x0f, 0x26, 0x2b, 0xfa

// A word is twice a counter's number, plus this for a state machine's MoveNext. Methods may share
// a counter.
enum {
    WIRE_CALLS_STEP = 1
};

// Followed by the new body, the map, and the signature of the body's locals, if that is new. Each
// is padded to four bytes. With hooks, a method may come without them.
struct wire_traced_method {
    uint32_t token;
    uint32_t word;
    uint32_t original_size;
    uint32_t original_hash;
    uint32_t body_size;
    uint32_t map_count;
    uint32_t locals_size;
    uint32_t has_own_probes; // for entering and leaving, so it is to get no hooks
};

// As COR_IL_MAP.
struct wire_offset_pair {
    uint32_t original;
    uint32_t rewritten;
    uint32_t is_accurate;
};

// FNV-1a.
static inline uint32_t wire_calls_hash(const uint8_t *bytes, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ bytes[i]) * 16777619U;
    }
    return hash;
}

static inline uint64_t wire_calls_ticks(bool uses_tsc)
{
    return uses_tsc ? cpu_read_counter() : clock_now();
}

// In the memory, a link is an offset from its start, or 0.
enum {
    WIRE_CALLS_THREAD_BITS = 13,
    WIRE_CALLS_THREAD_LIMIT = 1 << WIRE_CALLS_THREAD_BITS,
    WIRE_CALLS_PAGE = 256,
    WIRE_CALLS_BUCKETS = 168,
};

// Four buckets to each power of two.
static inline unsigned wire_calls_bucket(uint64_t ticks)
{
    unsigned shift = 61 - (unsigned)__builtin_clzll(ticks | 4);
    unsigned bucket = 4 * shift + (unsigned)(ticks >> shift);
    return bucket < WIRE_CALLS_BUCKETS ? bucket : WIRE_CALLS_BUCKETS - 1;
}

static inline uint64_t wire_calls_bucket_start(unsigned bucket)
{
    return bucket < 4 ? bucket : (uint64_t)(4 + bucket % 4) << (bucket / 4 - 1);
}

// One thread's figures for one counter. Times are in ticks.
struct wire_tally {
    uint64_t entries[2]; // by the word's low bit
    uint64_t total;
    uint64_t self;
    uint64_t shortest; // plus one; 0 at first
    uint64_t longest;
    uint64_t thrown;
    uint64_t active; // frames on the thread's stack
    uint64_t buckets[WIRE_CALLS_BUCKETS];
};

struct wire_call_frame {
    uint64_t position; // higher for an outer frame
    uint64_t began;
    uint64_t in_callees;
    uint32_t tally;
    uint32_t word : 31;
    uint32_t is_unguarded : 1; // it runs outside its fault handler
};

struct wire_calls_thread {
    uint32_t frames;
    uint32_t depth;
    uint32_t frame_capacity;
    uint32_t overflow; // calls under way that found no frame
    uint32_t pages[WIRE_CALLS_METHOD_LIMIT / WIRE_CALLS_PAGE]; // each has links to tallies
};

struct wire_calls_slot {
    _Atomic uint64_t owner;
    uint32_t thread;
};

enum wire_calls_failure {
    WIRE_CALLS_OTHER_BODY = 1, // the runtime's IL is not what was rewritten
    WIRE_CALLS_OWNED,          // by a plug-in
    // Any other is the runtime's HRESULT.
};

struct wire_calls_memory {
    _Atomic uint64_t used;
    _Atomic uint32_t is_exiting;
    _Atomic uint32_t has_given_up; // a module was let go without the client's reply
    _Atomic uint64_t unhooked;     // compilations that went without their hooks
    // The counter, plus one, of the method at which a stack was filling (or UINT32_MAX if it is not
    // traced), and the tick of that. The agent then ends the session by itself.
    _Atomic uint32_t filled_stack;
    _Atomic uint64_t stopped_at;
    _Alignas(64) struct wire_calls_slot slots[WIRE_CALLS_THREAD_LIMIT];
    _Atomic uint64_t untimed[2 * WIRE_CALLS_METHOD_LIMIT]; // entries, by word, that found no room
    _Atomic uint32_t failures[WIRE_CALLS_METHOD_LIMIT];    // by counter
};
