// An EventPipe session in another process: start it, read its nettrace stream, stop it. Every wait
// is bounded, and the process never waits for the caller. One thread at a time.
#pragma once

#include "base/buffer.h"
#include "link/port.h"
#include "link/provider.h"
#include "link/session_memory.h"
#include "link/session_safety.h"

// The methods and modules that name a trace's stacks.
#define EVENTPIPE_DEFAULT_RUNDOWN UINT64_C(0x80020139)

struct eventpipe_request {
    provider_list providers;
    uint32_t buffer_megabytes; // the most that the target may hold, if it fits; 0 for the default
    uint32_t usual_megabytes;  // that default, where the target's limits can be seen; 0 for 256
    uint64_t extra_bytes;      // that its providers allocate in the target
    // For a caller that has claimed the memory itself: the size of the relay's queue. Else 0.
    uint64_t claimed_queue_bytes;
    bool without_relay;                // the process then waits whenever the caller does not read
    uint64_t rundown_keywords;         // 0 for no rundown; .NET 8 has only the default or none
    bool has_lean_rundown;             // see runtime/rundown.h
    uint64_t extra_patience_ns;        // for a session that keeps the runtime busy as it starts
    const struct session_guard *guard; // or NULL
    bool can_forgo_sampler; // nobody asked for it, so it is left out unless it is known to be safe
};

struct eventpipe {
    const struct port *port; // NULL in one that is not started
    uint64_t id;
    int stream;
    struct relay *relay;
    bool lacks_sampler; // see can_forgo_sampler
    struct session_memory memory;
    uint64_t next_check; // of the memory
    struct session_safety safety;
    struct error stop_reason; // why it was stopped for the process's sake, or an empty message
    int stop_connection;
    uint64_t stop_time; // 0 until eventpipe_stop
    uint64_t last_heard;
    uint64_t extra_patience_ns;
    bool ended;
    bool is_abandoned; // closed with neither a stop nor an end, or given up by the caller
    bool has_dropped;  // events, as they were not read in time
};

enum eventpipe_result {
    EVENTPIPE_OPEN,   // more may come
    EVENTPIPE_ENDED,  // the runtime closed the stream; only its reader can tell if it is whole
    EVENTPIPE_FAILED, // it did not finish in time, or ended early for the process's sake
};

// The port must outlast the session.
bool eventpipe_start(struct eventpipe *session, const struct port *port,
                     const struct eventpipe_request *request, struct error *error);
// Replaces `bytes` with what has arrived, maybe nothing. Waits for some until the deadline, a
// clock_now() time, or until a signal comes.
enum eventpipe_result eventpipe_read(struct eventpipe *session, uint64_t deadline,
                                     struct buffer *bytes, struct error *error);
// Asks for the end, and does not wait: read on for the rest. Later calls do nothing.
void eventpipe_stop(struct eventpipe *session);
// Stops the session if need be, and drops what is unread. Accepts a zeroed one. Fits CLEANUP().
void eventpipe_close(struct eventpipe *session);
