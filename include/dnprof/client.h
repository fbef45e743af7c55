// libdnprof: lists .NET processes, attaches a profiler, runs EventPipe sessions and reads nettrace.
//
// Compatibility. Every struct is opaque or begins with its size, and grows only at its tail. Zero
// one that you fill in, and set `size`; a member left at zero takes its default. In one that the
// library fills in, a member is there if it ends within `size`. Enums may gain values.
//
// Threads. Any thread may call any function, but an object belongs to one thread at a time. No
// function is safe in a signal handler. Do not leave one by longjmp, an exception or cancellation.
//
// The host. The library does not exit, print, handle a signal or raise SIGPIPE. It starts no thread
// or process but a stream's relay. Running out of memory is an error like any other. Descriptors
// are closed on exec.
//
// Text is UTF-8. What comes from a process or a trace may be malformed or hold control characters.
#ifndef DNPROF_CLIENT_H
#define DNPROF_CLIENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// The version of the library that is running, such as "0.1.0".
const char *dnprof_client_version(void);

// Errors

enum dnprof_failure {
    DNPROF_FAILURE_OTHER = 1,
    DNPROF_FAILURE_ARGUMENT = 2,
    DNPROF_FAILURE_MEMORY = 3,
    DNPROF_FAILURE_NO_PROCESS = 4,
    DNPROF_FAILURE_TIMEOUT = 5,
    DNPROF_FAILURE_REFUSED = 6,      // by the runtime or the profiler: see `hresult`
    DNPROF_FAILURE_AGENT_LOADED = 7, // see dnprof_attach_profiler
    DNPROF_FAILURE_TRACE_CUT = 8,    // every whole event before the cut has been handed over
    DNPROF_FAILURE_STOPPED = 9,      // by your handler
};

// A function that fails returns false or NULL, and fills this in, unless it is given NULL for it.
struct dnprof_client_error {
    size_t size;
    uint32_t failure;   // a dnprof_failure
    uint32_t hresult;   // or 0
    char message[1024]; // one line: the cause, then the fix
};

// Processes

struct dnprof_process {
    size_t size;
    int32_t pid;
    uint32_t uid;
    const char *name;    // its entry assembly, else its executable
    const char *runtime; // such as "8.0.15"; NULL if unknown
    const char *reason;  // why no profiler can be attached, and the fix; NULL if one can
};

struct dnprof_process_list;

// The .NET processes in order of pid, other users' too. Sends nothing to any of them. After them
// come those of other PID namespaces whose sockets are in our temp folder, which are asked their
// names.
struct dnprof_process_list *dnprof_process_list_create(struct dnprof_client_error *error);
// NULL past the end. The process and its texts last as long as the list.
const struct dnprof_process *dnprof_process_list_get(const struct dnprof_process_list *list,
                                                     size_t index);
// Accepts NULL, as do the other two destroy functions.
void dnprof_process_list_destroy(struct dnprof_process_list *list);

// Profilers

struct dnprof_profiler {
    size_t size;
    const char *clsid; // 8-4-4-4-12 hexadecimal digits, with or without braces
    const char *path;  // absolute, and as the process sees it
    const void *client_data;
    size_t client_data_size;
    uint64_t timeout_ms; // by default 10,000
};

// Loads a COM profiler into a process, and returns once its InitializeForAttach has. After a
// time-out it may load yet. Refused while dnprof's agent is in the process: a main profiler that
// fails or detaches makes the runtime stop calling the others.
bool dnprof_attach_profiler(int32_t pid, const struct dnprof_profiler *profiler,
                            struct dnprof_client_error *error);

// EventPipe streams

struct dnprof_stream_options {
    size_t size;
    const char *providers; // Name[:Keywords[:Level[:key=value;...]]][,Name...]
    // The most that the process holds; by default 256, if that fits. Where its memory limit cannot
    // be seen, as from a sidecar, the default is 4, and a stream with a rundown must give a size.
    uint32_t buffer_megabytes;
    uint32_t rundown; // not 0: end with the events that list its methods and modules
    // A relay reads the process's stream while you do not, and drops the events that you are too
    // far behind to take. It is a thread, and a child process that your waits and SIGCHLD do not
    // see. Not 0: start neither. The process then cannot exit while you are stopped or not reading.
    uint64_t without_relay;
};

enum dnprof_stream_state {
    DNPROF_STREAM_FAILED = 0,
    DNPROF_STREAM_OPEN = 1,
    DNPROF_STREAM_ENDED = 2, // after a stop, or the process's end; a reader tells if it is whole
};

struct dnprof_stream;

struct dnprof_stream *dnprof_stream_start(int32_t pid, const struct dnprof_stream_options *options,
                                          struct dnprof_client_error *error);
// Gives the next bytes of nettrace, which last until the next call on the stream. There are none if
// the time passes or a signal comes first, or unless the result is DNPROF_STREAM_OPEN.
enum dnprof_stream_state dnprof_stream_read(struct dnprof_stream *stream, uint32_t timeout_ms,
                                            const void **bytes, size_t *size,
                                            struct dnprof_client_error *error);
// Asks for the end, and does not wait for it. Read on until it comes.
void dnprof_stream_stop(struct dnprof_stream *stream);
// Stops the session if need be, and drops what is unread.
void dnprof_stream_destroy(struct dnprof_stream *stream);

// Reading nettrace

enum dnprof_trace_kind {
    DNPROF_TRACE_BOOLEAN = 1,  // `number` is 0 or 1
    DNPROF_TRACE_SIGNED = 2,   // `signed_number`
    DNPROF_TRACE_UNSIGNED = 3, // `number`
    DNPROF_TRACE_REAL = 4,     // `real`
    DNPROF_TRACE_TIME = 5,     // `number`: units of 100 ns since 1601, in UTC
    DNPROF_TRACE_TEXT = 6,     // `text`
    DNPROF_TRACE_GUID = 7,     // `text`
    DNPROF_TRACE_DECIMAL = 8,  // `text`
    DNPROF_TRACE_OBJECT = 9,   // `children`
    DNPROF_TRACE_ARRAY = 10,   // `children`
};

struct dnprof_trace_field {
    size_t size;
    const struct dnprof_trace_field *next;     // or NULL
    const struct dnprof_trace_field *children; // the first of them, or NULL
    const char *name;                          // "" for an array's element
    uint32_t kind;                             // a dnprof_trace_kind
    union {
        uint64_t number;
        int64_t signed_number;
        double real;
    };
    const char *text; // ends in a NUL; "" for the kinds that have none
    size_t text_size;
};

struct dnprof_trace_event {
    size_t size;
    const char *provider;
    const char *name; // the runtime's own have PerfView's names, such as "GC/Start"; may be ""
    uint32_t id;
    uint32_t version;
    uint32_t level;
    uint32_t opcode;
    uint64_t keywords;
    uint64_t time_ns; // from the start of the trace
    uint64_t thread;
    const uint64_t *stack; // addresses, leaf first
    size_t stack_depth;
    const void *payload;
    size_t payload_size;
    const struct dnprof_trace_field *fields; // the first of them, or NULL
    const char *mismatch; // NULL, or why `fields` holds only a part of the payload
};

// The first field of that name from `first` on, or NULL. Does not look into children.
const struct dnprof_trace_field *dnprof_trace_field_find(const struct dnprof_trace_field *first,
                                                         const char *name);

struct dnprof_reader_options {
    size_t size;
    // Runs inside feed and finish, and must not call either or destroy the reader. The event and
    // all that it points to last until it returns. False stops the reader for good.
    bool (*handle_event)(void *context, const struct dnprof_trace_event *event);
    void *context;
    // Not 0: hold back up to 256 MiB of events, to hand them over in the order of time. The runtime
    // writes one thread's after another's.
    uint32_t in_time_order;
    uint32_t without_fields; // not 0: spare the decoding
};

struct dnprof_reader;

// Reads versions 4 to 6, from a stream or a file.
struct dnprof_reader *dnprof_reader_create(const struct dnprof_reader_options *options,
                                           struct dnprof_client_error *error);
// Takes the next bytes, cut anywhere. After a failure, every call gives the same one.
bool dnprof_reader_feed(struct dnprof_reader *reader, const void *bytes, size_t size,
                        struct dnprof_client_error *error);
// Call after the last bytes. Fails if the trace is not whole.
bool dnprof_reader_finish(struct dnprof_reader *reader, struct dnprof_client_error *error);
// How many events the trace's writer has dropped so far, as when its buffer was full.
uint64_t dnprof_reader_lost_events(const struct dnprof_reader *reader);
void dnprof_reader_destroy(struct dnprof_reader *reader);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
