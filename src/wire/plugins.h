// The messages about plug-ins and the runtime's main profiler slot.
#pragma once

#include <stdint.h>

// Set by `dnprof env`. The agent then loads at start-up with no client, and never leaves.
#define WIRE_ALWAYS_ON_VARIABLE "DNPROF_ALWAYS_ON"
// With a number from 1 after it: PATH or PATH=ARGUMENTS of a plug-in to load at start-up.
#define WIRE_PLUGIN_VARIABLE "DNPROF_PLUGIN_"
#define WIRE_PLUGIN_COUNT_VARIABLE "DNPROF_PLUGIN_COUNT"
// 1 lets those plug-ins have the mask for exception callbacks where it can crash the runtime.
#define WIRE_UNSAFE_EXCEPTIONS_VARIABLE "DNPROF_UNSAFE_EXCEPTIONS"
#define WIRE_PLUGIN_STEM "dnprof-plugin"

// The agent's second class, which takes the main slot.
#define WIRE_MAIN_CLSID_TEXT "{D4B9F0C1-6E70-4F72-8F66-2D2D6D61696E}"
#define WIRE_MAIN_CLSID                                                                            \
    {                                                                                              \
        0xc1, 0xf0, 0xb9, 0xd4, 0x70, 0x6e, 0x72, 0x4f, 0x8f, 0x66, 0x2d, 0x2d, 0x6d, 0x61, 0x69,  \
            0x6e                                                                                   \
    }

// Under this class, which starts with this word, the placeholder loads only if the environment has
// a main profiler: each profiler that is loaded adds to the cost of every callback.
#define WIRE_SPARE_CLSID_TEXT "{D4B9F0C2-6E70-4F72-8F66-2D7370617265}"
#define WIRE_SPARE_CLSID_START 0xd4b9f0c2

enum {
    WIRE_PLUGIN_LIMIT = 16,
    WIRE_PLUGIN_NAME_SIZE = 64,
};

struct wire_main_slot_request {
    uint32_t expect;           // let the second class load; otherwise this only asks
    uint32_t no_background_gc; // turn it off on arrival, the only moment at which that can be done
};

enum wire_main_slot_state {
    WIRE_MAIN_SLOT_NOT_OURS,
    WIRE_MAIN_SLOT_EXPECTED,
    WIRE_MAIN_SLOT_HELD,
    WIRE_MAIN_SLOT_PROMISED, // at start-up: the environment gives it to another profiler
};

struct wire_main_slot {
    uint32_t state;
    uint32_t is_starting; // the runtime is held in its start-up, so nothing need be attached
    int32_t gc_result;    // of turning background GC off
};

struct wire_load_plugin {
    uint32_t is_lasting; // otherwise it is unloaded when this client leaves
    char name[WIRE_PLUGIN_NAME_SIZE];
    char path[1024];
    uint32_t allows_unsafe_exceptions;
};

struct wire_unload_plugin {
    uint64_t wait_ns;
};

enum wire_plugin_state {
    WIRE_PLUGIN_GONE,
    WIRE_PLUGIN_LOADED,
    WIRE_PLUGIN_PINNED,    // loaded for good; the detail says why
    WIRE_PLUGIN_UNLOADING, // it gets no more callbacks, but a thread is still in one
    // Why it was not loaded:
    WIRE_PLUGIN_NAME_TAKEN,
    WIRE_PLUGIN_TOO_MANY,
    WIRE_PLUGIN_UNLOADABLE, // the detail is dlerror()
    WIRE_PLUGIN_NOT_ONE,
    WIRE_PLUGIN_TOO_NEW,
    WIRE_PLUGIN_MASK_REFUSED,
    WIRE_PLUGIN_START_FAILED, // the detail is the plug-in's
};

struct wire_plugin {
    uint64_t mask;
    uint32_t state;
    uint32_t refusal; // of the mask: a dnprof_result
    uint32_t sdk_version;
    uint32_t host_sdk_version;
    char name[WIRE_PLUGIN_NAME_SIZE];
    char detail[400];
};

struct wire_plugin_list {
    uint32_t entry_size;
    uint32_t holds_main_slot;
};

// The default name of the plug-in at `path`: "jitlog" for /opt/libjitlog.so.1.
void wire_plugin_name(const char *path, char name[WIRE_PLUGIN_NAME_SIZE]);
