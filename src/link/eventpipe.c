// Speaks the EventPipe commands of the diagnostics protocol.
#include "link/eventpipe.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "link/ipc.h"
#include "link/relay.h"
#include "process/quota.h"
#include "wire/peer.h"

#define START_TIME (10 * SECOND)
#define STOP_REQUEST_TIME (100 * MILLISECOND)
#define LONGEST_SILENCE (10 * SECOND)
#define LONGEST_STOP (120 * SECOND)
#define CHECK_INTERVAL (100 * MILLISECOND)
#define UNKNOWN_COMMAND UINT32_C(0x80131385)

enum {
    NETTRACE_FORMAT = 1,
    READ_SIZE = 256 * 1024,
};

static void close_stream(struct eventpipe *session)
{
    relay_destroy(session->relay, session->stream);
    session->relay = NULL;
    cleanup_close(&session->stream);
}

static bool claim_memory(struct eventpipe *session, const struct port *port, int connection,
                         const struct eventpipe_request *request, struct error *error)
{
    struct session_memory *memory = &session->memory;
    if (request->claimed_queue_bytes) {
        memory->buffer_megabytes = request->buffer_megabytes;
        memory->queue_bytes = request->claimed_queue_bytes;
        session->next_check = UINT64_MAX;
        return true;
    }
    struct target target = port->target;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (target.pid == 0 && getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        !peer_is_hidden(&peer)) {
        target.pid = peer.pid;
    }
    target.is_outside |= target.pid == 0;
    struct session_needs needs = {
        .chosen_megabytes = request->buffer_megabytes,
        .usual_megabytes =
            request->usual_megabytes ? request->usual_megabytes : SESSION_DEFAULT_MEGABYTES,
        .extra_bytes = request->extra_bytes,
        .has_rundown = request->rundown_keywords != 0,
        .is_rundown_lean = request->has_lean_rundown,
    };
    return session_memory_claim(memory, &target, session_safety_process(&session->safety), needs,
                                error);
}

// Every runtime has the older command, which knows one rundown only.
static bool request_session(struct eventpipe *session, const struct port *port,
                            const struct eventpipe_request *request, uint64_t rundown,
                            struct ipc_reply *reply, struct error *error)
{
    uint64_t deadline = clock_now() + START_TIME + request->extra_patience_ns;
    close_stream(session);
    CLEANUP(cleanup_close) int connection = port_connect(port, deadline, error);
    if (connection < 0 || (!session->memory.queue_bytes &&
                           !claim_memory(session, port, connection, request, error))) {
        return false;
    }
    bool is_custom = rundown != 0 && rundown != EVENTPIPE_DEFAULT_RUNDOWN;
    CLEANUP(buffer_free) struct buffer payload = {0};
    buffer_append_integer(&payload, session->memory.buffer_megabytes, 4);
    buffer_append_integer(&payload, NETTRACE_FORMAT, 4);
    if (is_custom) {
        buffer_append_integer(&payload, rundown, 8);
        buffer_append_integer(&payload, true, 1); // with stacks
    } else {
        buffer_append_integer(&payload, rundown != 0, 1);
    }
    buffer_append_integer(&payload, request->providers.count - session->lacks_sampler, 4);
    array_for_each (provider, &request->providers) {
        if (session->lacks_sampler && strcmp(provider->name, PROVIDER_SAMPLER) == 0) {
            continue;
        }
        buffer_append_integer(&payload, provider->keywords, 8);
        buffer_append_integer(&payload, provider->level, 4);
        ipc_append_string(&payload, provider->name);
        if (provider->arguments) {
            ipc_append_string(&payload, provider->arguments);
        } else {
            buffer_append_integer(&payload, 0, 4);
        }
    }
    enum ipc_command command = is_custom ? IPC_COLLECT_TRACING_4 : IPC_COLLECT_TRACING_2;
    if (request->without_relay) {
        session->stream = connection;
        connection = -1;
        return ipc_exchange(session->stream, command, &payload, deadline, reply, error);
    }
    session->relay = relay_start(connection, session->memory.queue_bytes, &session->stream, error);
    bool is_sent = session->relay && ipc_send(connection, command, &payload, deadline, error);
    cleanup_close(&connection); // or the relay's death would not close it
    return is_sent && ipc_receive_reply(session->stream, deadline, reply, error);
}

bool eventpipe_start(struct eventpipe *session, const struct port *port,
                     const struct eventpipe_request *request, struct error *error)
{
    *session = (struct eventpipe){.port = port, .stream = -1, .stop_connection = -1};
    if (!session_safety_begin(&session->safety, port, &request->providers, request->guard, error)) {
        return false;
    }
    session->lacks_sampler = request->can_forgo_sampler && session->safety.is_blind;
    CLEANUP(ipc_reply_free) struct ipc_reply reply = {0};
    uint64_t rundown = request->rundown_keywords;
    bool answered = request_session(session, port, request, rundown, &reply, error);
    if (answered && reply.hresult == UNKNOWN_COMMAND) {
        bool has_default = (rundown & EVENTPIPE_DEFAULT_RUNDOWN) == EVENTPIPE_DEFAULT_RUNDOWN;
        answered = request_session(session, port, request,
                                   has_default ? EVENTPIPE_DEFAULT_RUNDOWN : 0, &reply, error);
    }
    struct cursor cursor = cursor_make(reply.payload.data, reply.payload.size);
    session->id = cursor_u64(&cursor);
    if (answered && session->id != 0) {
        session->extra_patience_ns = request->extra_patience_ns;
        return true;
    }
    eventpipe_close(session);
    return answered &&
           error_set(error,
                     "the runtime refused the session (0x%08" PRIx32 "); it allows 64 at a time, "
                     "so end another tool's, or try a smaller buffer",
                     reply.hresult);
}

// The reply comes only after the rundown, and says no more than the end of the stream does. A
// request that cannot be made now, as to a stopped process, is tried again with each read.
static void request_stop(struct eventpipe *session)
{
    if (session->stop_connection >= 0) {
        return;
    }
    CLEANUP(buffer_free) struct buffer payload = {0};
    buffer_append_integer(&payload, session->id, 8);
    uint64_t deadline = clock_now() + STOP_REQUEST_TIME;
    struct error ignored;
    session->stop_connection = port_connect(session->port, deadline, &ignored);
    if (session->stop_connection >= 0 &&
        !ipc_send(session->stop_connection, IPC_STOP_TRACING, &payload, deadline, &ignored)) {
        cleanup_close(&session->stop_connection);
    }
}

void eventpipe_stop(struct eventpipe *session)
{
    if (session->id == 0 || session->stop_time != 0 || session->ended) {
        return;
    }
    session->stop_time = clock_now();
    session->last_heard = session->stop_time;
    request_stop(session);
}

static void check_memory(struct eventpipe *session)
{
    uint64_t now = clock_now();
    if (now >= session->next_check) {
        session->next_check = now + CHECK_INTERVAL;
        if (!session_memory_check(&session->memory, &session->stop_reason)) {
            eventpipe_stop(session);
        }
    }
}

static enum eventpipe_result explain_end(struct eventpipe *session, struct error *error)
{
    const char *reason = relay_reason_for_cut(session->relay);
    if (reason) {
        error_set(&session->stop_reason, "the session was ended, as %s", reason);
    }
    if (!session->stop_reason.message[0]) {
        return EVENTPIPE_ENDED;
    }
    *error = session->stop_reason;
    return EVENTPIPE_FAILED;
}

enum eventpipe_result eventpipe_read(struct eventpipe *session, uint64_t deadline,
                                     struct buffer *bytes, struct error *error)
{
    if (session->stop_time != 0) {
        request_stop(session);
        deadline = MINIMUM(deadline, clock_now() + STOP_REQUEST_TIME);
    } else {
        check_memory(session);
        if (!session_safety_check(&session->safety, &deadline, &session->stop_reason)) {
            eventpipe_stop(session);
        }
    }
    poll(&(struct pollfd){session->stream, POLLIN, 0}, 1, clock_milliseconds_until(deadline));
    buffer_truncate(bytes, 0);
    ssize_t size = recv(session->stream, buffer_extend(bytes, READ_SIZE), READ_SIZE, MSG_DONTWAIT);
    session->ended = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    buffer_truncate(bytes, (size_t)MAXIMUM(size, 0));
    session->has_dropped = relay_has_dropped(session->relay);
    if (session->ended) {
        return explain_end(session, error);
    }
    uint64_t now = clock_now();
    session->last_heard = size > 0 ? now : session->last_heard;
    if (session->stop_time == 0 || size > 0 ||
        (now - session->last_heard < LONGEST_SILENCE + session->extra_patience_ns &&
         now - session->stop_time < LONGEST_STOP + session->extra_patience_ns)) {
        return EVENTPIPE_OPEN;
    }
    error_set(error,
              "the runtime had not finished the trace %" PRIu64 " s after it was asked to; it may "
              "be stopped, held before its start, or short of CPU",
              (now - session->stop_time) / SECOND);
    if (session->port->target.pid > 0 && !quota_check(&session->port->target, error)) {
        error_prefix(error, "the runtime cannot take the request to finish the trace");
    }
    return EVENTPIPE_FAILED;
}

void eventpipe_close(struct eventpipe *session)
{
    if (session->port) {
        session->is_abandoned = session->stop_time == 0 && !session->ended;
        // The runtime notices a closed stream only when it next has an event to write.
        eventpipe_stop(session);
        close_stream(session);
        cleanup_close(&session->stop_connection);
        session_memory_release(&session->memory);
        session_safety_end(&session->safety, session->id == 0 || session->ended);
        session->port = NULL;
    }
}
