// The messages on the agent's socket (SOCK_SEQPACKET). The client asks and the agent answers, one
// at a time. Both sides treat what the other wrote as untrusted.
#pragma once

#include <stdint.h>

#define WIRE_VERSION 2
#define WIRE_OLDEST_VERSION 2
#define WIRE_MAGIC UINT64_C(0x0100666f72706e64) // "dnprof\0\1"

// With the target's own pid and its start time. No version in it: binding it is the lock that
// keeps a process to one agent.
#define WIRE_SOCKET_NAME_FORMAT "dnprof-%d-%llu-socket"
// Names the abstract socket to which an agent that is loaded at start-up connects.
#define WIRE_LAUNCH_VARIABLE "DNPROF_LAUNCH_SOCKET"
// "1" if that dnprof wants the command's other processes too, which need the agent's file.
#define WIRE_CHILDREN_VARIABLE "DNPROF_LAUNCH_CHILDREN"

// How the name of the agent's file starts.
#define WIRE_AGENT_STEM "dnprof-agent"
#define WIRE_AGENT_CLSID_TEXT "{D4B9F0C1-6E70-4F72-8F66-2D6167656E74}"
#define WIRE_AGENT_CLSID                                                                           \
    {                                                                                              \
        0xc1, 0xf0, 0xb9, 0xd4, 0x70, 0x6e, 0x72, 0x4f, 0x8f, 0x66, 0x2d, 0x61, 0x67, 0x65, 0x6e,  \
            0x74                                                                                   \
    }

enum {
    WIRE_DATA_LIMIT = 64 * 1024,
    WIRE_MESSAGE_LIMIT = WIRE_DATA_LIMIT + 1024,
};

// The first message each way. Frozen for ever.
struct wire_hello {
    uint64_t magic;
    uint32_t version;
    uint32_t oldest_version; // of the other side, that this side accepts
    uint32_t greeting;       // from the agent
    uint32_t reserved;
};

enum wire_greeting {
    WIRE_GREETING_READY,
    WIRE_GREETING_RETRY, // arriving or leaving
    WIRE_GREETING_FULL,
    WIRE_GREETING_DENIED,
    WIRE_GREETING_MISMATCH,
};

// Every later message is this header, a struct that may only grow at its tail, and then data.
struct wire_header {
    uint32_t size; // of the header and the struct
    uint32_t code; // a wire_request, or in a reply a wire_status
};

enum wire_request {
    WIRE_OPEN_PIPE = 1, // wire_open_pipe -> wire_pipe, and the ring's descriptor
    WIRE_ENABLE,        // wire_enable, and the provider's name -> wire_provider
    WIRE_START_SAMPLER, // wire_start_sampler -> wire_sampler
    WIRE_STOP_SAMPLER,  // -> wire_sampler, with only its times
    WIRE_RESUME,        // lets a launched runtime go on starting; WIRE_LATER if it did not wait
    WIRE_STATUS,        // -> wire_agent_status
    WIRE_FIND_CODE,     // wire_code_question -> wire_code, and data (wire/code.h)
    WIRE_IL_MAP,        // wire_code_question -> wire_range (the code's start), wire_il_map_entry[]
    WIRE_READ,          // wire_range -> the bytes
    WIRE_OPEN_FILE,     // a path -> a descriptor of that regular file, for reading
    WIRE_FIND_SYMBOL,   // a name -> wire_range, with the address to which it is bound
    WIRE_LEAVE,         // the last request; WIRE_OK: the agent is unloading
    WIRE_CHECK_CALLBACKS, // after a placeholder has been loaded: WIRE_OK or WIRE_NO_CALLBACKS
    WIRE_ASK_WAITED,      // answers as WIRE_RESUME would, and lets nothing go on
    // wire/walker.h. WIRE_IN_USE: another client has one. WIRE_NOT_FOUND: suspending is not safe.
    WIRE_START_WALKER = 20, // wire_start_walker -> the descriptor of its socket
    WIRE_STOP_WALKER = 21,  // -> wire_walker_end
    // wire/runtime.h
    WIRE_ACTIVITY = 30,         // -> wire_activity
    WIRE_LIST_MODULES = 31,     // wire_list_question -> ModuleIDs, CoreLib's first
    WIRE_AWAIT_RESUME = 32,     // is answered once no suspension is under way
    WIRE_DESCRIBE_MODULE = 33,  // wire_module_question -> a wire_name_tag and a module (code.h)
    WIRE_DESCRIBE_EMITTED = 34, // wire_module_question -> wire_definition
    // For a session of the runtime's sampler. WIRE_NO_SIGNAL: it cannot be made safe.
    WIRE_GUARD_SUSPENSIONS = 55,
    WIRE_STOP_GUARDING = 56,
    WIRE_WATCH_THREADS = 50, // wire_watch_threads -> wire_thread_watch (wire/threads.h)
    WIRE_STOP_WATCHING = 51,
    WIRE_REPEAT_THREAD = 52, // wire_repeat_thread
    WIRE_DROP_THREAD = 53,   // the same; from then on, new threads are not watched either

    // wire/runtime_events.h
    WIRE_PREPARE_EVENTS = 40,  // wire_subjects; WIRE_LATER until the runtime's session runs
    WIRE_START_EVENTS = 41,    // wire_start_events -> wire_events_started
    WIRE_STOP_EVENTS = 42,     // the rest still answer afterwards
    WIRE_EVENT_TOTALS = 43,    // -> wire_event_totals
    WIRE_SWEEP_SURVIVORS = 44, // -> wire_survivors, and data
    WIRE_FIND_OPEN_WAIT = 45,  // wire_wait_question -> wire_open_wait, and data
    WIRE_IDENTIFY = 46,        // wire_identity_question -> a type or a method (wire/code.h)

    // wire/plugins.h
    WIRE_MAIN_SLOT = 60,     // wire_main_slot_request -> wire_main_slot, and the agent's path
    WIRE_LOAD_PLUGIN = 61,   // wire_load_plugin, and its arguments -> wire_plugin as data
    WIRE_UNLOAD_PLUGIN = 62, // wire_unload_plugin, and its name -> wire_plugin as data
    WIRE_LIST_PLUGINS = 63,  // -> wire_plugin_list, and wire_plugin[]
    WIRE_AWAIT_THROWS = 84,  // WIRE_LATER until the plug-ins that want throws hear of them

    // wire/calls.h. WIRE_IN_USE: another client traces. WIRE_NOT_FOUND: the runtime refuses.
    WIRE_START_CALLS = 70,    // wire_start_calls -> wire_calls_started, and the memory's descriptor
    WIRE_CALLS_DOORBELL = 71, // -> an eventfd that is rung when a module loads, and at exit
    WIRE_HELD_MODULE = 72,    // -> as WIRE_DESCRIBE_MODULE, for one whose load waits for the client
    WIRE_DEFINE_PROBE = 73,   // wire_calls_module -> wire_calls_signature
    WIRE_UPLOAD_METHODS = 74, // in place of a struct, the next piece of a run of wire_traced_method
    WIRE_TRACE_METHODS = 75,  // wire_calls_module, whose methods those are; lets a held one go
    WIRE_COUNT_CALLS = 76,
    WIRE_STOP_CALLS = 77,

    // wire/plugin_events.h
    WIRE_SELECT_PLUGIN_EVENTS = 80,  // wire_enable, and a provider's name or WIRE_EVERY_PROVIDER
    WIRE_DESCRIBE_PLUGIN_EVENT = 81, // wire_plugin_event_question -> wire_plugin_event, and data
    WIRE_STOP_PLUGIN_EVENTS = 82,    // the rest still answer afterwards
    WIRE_PLUGIN_EVENT_TOTALS = 83,   // -> wire_plugin_event_totals

    // wire/native.h. WIRE_IN_USE: another client samples. WIRE_LATER: the runtime is suspended.
    WIRE_START_NATIVE = 110, // the path of the hooks, or none -> wire_native_started, and data
    WIRE_STOP_NATIVE = 111,  // -> wire_native_totals
    // In place of a struct, a run of wire_native_block -> a byte for each: 1 if it is allocated.
    WIRE_CHECK_BLOCKS = 112,

    // wire/objects.h
    WIRE_START_COPYING = 90, // wire_start_copying
    WIRE_ADD_RULES =
        91, // in place of a struct, a run of wire_rule; WIRE_LATER: the agent was full,
    // and has forgotten all the rules that it had
    WIRE_COPY_OBJECTS = 92, // wire_range, of a blocked thread's stack -> a run of wire_object

    // wire/requests.h
    WIRE_WATCH_REQUESTS = 100, // wire_watch_requests; WIRE_LATER until the sessions run
    WIRE_STOP_REQUESTS = 101,
};

enum wire_status {
    WIRE_OK,
    WIRE_BAD_REQUEST,
    WIRE_SYSTEM_ERROR, // comes with a wire_failure
    WIRE_NOT_FOUND,
    WIRE_UNLOADED,     // the code may have been unloaded since the question's epoch
    WIRE_NO_CALLBACKS, // the runtime sends no callbacks; load a placeholder and ask again
    WIRE_NO_SIGNAL,    // the runtime has no handler for its activation signal to share
    WIRE_IN_USE,       // it stays for other clients, for plug-ins, or because it is always on
    WIRE_HANDLER_HELD, // it stays for good: another signal handler chains to its own
    WIRE_LATER,        // not yet safe; after WIRE_LEAVE, it unloads as soon as it is
    WIRE_FILTERED,     // its seccomp filter may kill it for that
};

struct wire_failure {
    int32_t error_number;
};

// AttachProfiler's client data.
struct wire_attach {
    uint32_t size;
    char socket_name[124];
    char socket_folder[4096];
};

struct wire_open_pipe {
    uint64_t capacity; // a power of two
};

struct wire_pipe {
    uint64_t stamp_key;
};

struct wire_enable {
    uint64_t keywords;
    uint32_t level;
};

struct wire_provider {
    uint32_t provider; // as it stands in events
};

enum wire_engine {
    WIRE_ENGINE_TIMER,
    WIRE_ENGINE_PERF,
};

struct wire_start_sampler {
    uint64_t interval_ns;
    uint32_t engine;
};

// What really runs: clients share the first one's engine, and none is faster than its clock.
struct wire_sampler {
    uint64_t period_ns;
    uint64_t time_ns; // the target's CLOCK_MONOTONIC, as in events
    uint64_t cpu_ns;
    uint32_t engine;
};

struct wire_agent_status {
    uint64_t time_ns;
    uint64_t cpu_ns; // of the whole process, less the agent's own thread
    uint64_t lost_samples;
    uint64_t library_changes;   // goes up as native ones come and go
    uint32_t unsampled_threads; // that could not be given a timer
    int32_t unsampled_error_number;
    uint32_t lacks_callbacks;
};

struct wire_range {
    uint64_t address;
    uint64_t size;
};
