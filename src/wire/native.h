// The messages and events by which a client follows native memory.
#pragma once

#include <stdint.h>

#define WIRE_NATIVE_PROVIDER "Dnprof.Agent.Native"
// How the name of the file with the hooks starts.
#define WIRE_HOOKS_STEM "dnprof-malloc"

enum wire_native_refusal {
    WIRE_NATIVE_ACCEPTED,
    WIRE_NATIVE_PROCESSOR,
    WIRE_NATIVE_LIBC,     // it is not glibc
    WIRE_NATIVE_VERSION,  // of glibc, which is the text
    WIRE_NATIVE_REPLACED, // the text is the library that has replaced one of the functions
    WIRE_NATIVE_BEHAVIOUR,
    WIRE_NATIVE_NOT_LOADED, // the text is the loader's
    WIRE_NATIVE_REFUSAL_COUNT,
};

enum {
    // The versions of glibc, as the N of 2.N.
    WIRE_NATIVE_OLDEST_GLIBC = 27,
    WIRE_NATIVE_NEWEST_GLIBC = 41,
    WIRE_NATIVE_CHECK_LIMIT = 256, // blocks in one request
    // Sampled in one recording. Each that lasts may take one of the process's 65,530 entries.
    WIRE_NATIVE_MAPPING_LIMIT = 8192,
};

// A text follows as data.
struct wire_native_started {
    uint32_t refusal;
};

struct wire_native_totals {
    uint64_t lost_samples;
    uint64_t unhooked_imports; // whose pages could not be made writable
};

// What tells a block of malloc from one that has its address later.
struct wire_native_block {
    uint64_t address;
    uint64_t chunk_size; // 0 for a mapping, whose address is never used again
    uint64_t tag;
};

enum {
    WIRE_EVENT_NATIVE_ALLOCATION = 1
};

// It comes with no stack from a thread that has too little room on its own, or runs on another.
struct wire_native_sample {
    struct wire_native_block block;
    uint64_t size;   // that was asked for
    uint64_t weight; // the bytes that it stands for
    char thread_name[16];
};
