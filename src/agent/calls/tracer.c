// The agent's side of `dnprof calls`, for one client at a time: a session's memory, the methods
// that the client sends, and its end.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/calls/session.h"
#include "agent/calls/stack_guard.h"
#include "agent/clr/version.h"
#include "agent/host/feature.h"
#include "agent/host/hooks.h"
#include "agent/host/rcu.h"
#include "agent/inspect/enumeration.h"
#include "base/macros.h"
#include "wire/code.h"
#include "wire/message.h"

#define STOP_WAIT (2 * SECOND)

enum {
    UPLOAD_LIMIT = 32 << 20,
    SEAL_FUTURE_WRITE = 0x10, // since Linux 5.1
};

struct session *_Atomic session_current;
static struct session *session; // the same, and then until no thread can be using it
static _Atomic bool is_exiting;

// Pages are taken as they are used. The client can neither shrink it nor write to it.
static int share_memory(struct timing *timing)
{
    int file = (int)syscall(SYS_memfd_create, "dnprof-calls", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *memory = file >= 0 && syscall(SYS_ftruncate, file, (off_t)timing->capacity) == 0
                       ? mmap(NULL, timing->capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        int cause = errno;
        close(file);
        errno = cause;
        return -1;
    }
    timing->memory = memory;
    madvise(memory, timing->capacity, MADV_DONTDUMP);
    fcntl(file, F_ADD_SEALS, SEAL_FUTURE_WRITE);
    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    return file;
}

static void free_session(void)
{
    free(session->unfinished);
    // With hooks, the runtime reads the bodies in place for as long as it runs.
    struct upload *unused = session->mode == WIRE_CALLS_HOOKS ? NULL : session->uploads;
    for (struct upload *upload = unused, *next; upload; upload = next) {
        next = upload->next;
        free(upload);
    }
    if (session->timing.memory) {
        munmap(session->timing.memory, session->timing.capacity);
    }
    close(session->doorbell);
    munmap(session, sizeof *session);
    session = NULL;
}

static enum wire_status start(unsigned client, struct cursor fixed, struct reply *reply)
{
    static uint64_t sessions;
    struct wire_start_calls wanted;
    wire_read_struct(fixed, &wanted, sizeof wanted);
    if (session) {
        return WIRE_IN_USE;
    }
    if (wanted.mode > WIRE_CALLS_REJIT || wanted.capacity < WIRE_CALLS_SMALLEST ||
        wanted.capacity > WIRE_CALLS_LARGEST) {
        return WIRE_BAD_REQUEST;
    }
    if (!stack_guard_start()) {
        errno = ENOTSUP;
        return reply_system_error(reply);
    }
    void *memory =
        mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return reply_system_error(reply);
    }
    session = memory;
    session->timing = (struct timing){.capacity = wanted.capacity, .uses_tsc = wanted.uses_tsc};
    session->number = ++sessions << 32;
    session->mode = wanted.mode;
    session->client = client;
    session->holding = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    session->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    reply->descriptor = session->doorbell >= 0 ? share_memory(&session->timing) : -1;
    enum wire_status status =
        reply->descriptor >= 0 ? callbacks_start(session->mode) : reply_system_error(reply);
    if (status != WIRE_OK) {
        callbacks_stop();
        free_session();
        return status;
    }
    inliners_begin_session(session);
    struct wire_calls_started started = {
        wire_calls_ticks(wanted.uses_tsc), session->number,
        (uintptr_t)callbacks_probe_enter,  (uintptr_t)callbacks_probe_leave,
        (uintptr_t)callbacks_probe_unwind, (uintptr_t)callbacks_probe_may_keep_frame,
        clr_traits().has_async_versions,   (uintptr_t)stack_guard_probe};
    reply_set(reply, started);
    return WIRE_OK;
}

static void note_unhooked(const struct session *ending)
{
    ending->timing.memory->unhooked = ending->mode == WIRE_CALLS_HOOKS ? hooks_missed() : 0;
}

// The traced methods only once: a plug-in may claim them as soon as they are released.
static bool revert(void)
{
    session->has_reverted =
        session->has_reverted || session->mode == WIRE_CALLS_HOOKS || rewriting_revert(session);
    return session->has_reverted && guarding_revert() && inliners_revert();
}

// Reverts what was rewritten. False: call it again later.
static bool end_session(unsigned client, uint64_t deadline)
{
    if (!session || session->client != client) {
        return true;
    }
    if (!session->has_ended) {
        stack_guard_hold();
    }
    session_current = NULL;
    session->has_ended = true;
    note_unhooked(session);
    callbacks_stop();
    if (!rcu_wait(deadline)) {
        return false;
    }
    if (!is_exiting && !revert()) {
        return false;
    }
    free_session();
    return true;
}

static bool release_client(unsigned client)
{
    return end_session(client, clock_now() + FEATURE_RELEASE_WAIT);
}

static bool revert_unasked(void)
{
    if (!session) {
        return is_exiting || inliners_revert();
    }
    return !(session->has_ended || session->timing.memory->filled_stack) ||
           release_client(session->client);
}

static void announce_exit(void)
{
    is_exiting = true;
    struct rcu_counter *counter = rcu_enter();
    struct session *current = session_current;
    if (current) {
        stack_guard_hold(); // nothing can be reverted any more
        current->is_counting = false;
        note_unhooked(current);
        current->timing.memory->is_exiting = true;
        eventfd_write(current->doorbell, 1);
    }
    rcu_leave(counter);
}

static bool describes_lasting(const struct reply *reply)
{
    struct cursor description = cursor_make(reply->data, reply->data_size);
    struct wire_module module;
    bool has_image = cursor_u8(&description) == WIRE_NAME_TYPE;
    cursor_read(&description, &module, sizeof module);
    return has_image && !(module.flags & WIRE_MODULE_COLLECTIBLE);
}

// The runtime cannot rewrite a module that may be unloaded, so the others need no guard.
static enum wire_status check_lasting(clr_id id, struct reply *reply)
{
    enum wire_status status =
        enumeration_describe_module(&(struct wire_module_question){.module = id}, reply);
    bool is_lasting = describes_lasting(reply);
    reply->data_size = 0;
    return status != WIRE_OK || is_lasting ? status : WIRE_NOT_FOUND;
}

static enum wire_status upload_chunk(struct cursor chunk, struct reply *reply)
{
    size_t size = session->unfinished ? session->unfinished->size : 0;
    if (size + chunk.size > UPLOAD_LIMIT) {
        return WIRE_BAD_REQUEST;
    }
    struct upload *upload = realloc(session->unfinished, sizeof *upload + size + chunk.size);
    if (!upload) {
        return reply_system_error(reply);
    }
    memcpy(upload->bytes + size, chunk.data, chunk.size);
    upload->size = size + chunk.size;
    session->unfinished = upload;
    return WIRE_OK;
}

static bool add_uploaded(clr_id module)
{
    struct upload *upload = session->unfinished;
    if (!upload) {
        return true;
    }
    session->unfinished = NULL;
    upload->next = session->uploads;
    session->uploads = upload;
    bool has_hooks = session->mode == WIRE_CALLS_HOOKS;
    bool is_collectible = has_hooks && !describes_lasting(&session->held_description);
    for (struct cursor rest = cursor_make(upload->bytes, upload->size); cursor_remaining(&rest);) {
        struct wire_traced_method *method = (void *)(upload->bytes + rest.position);
        if (!cursor_bytes(&rest, sizeof *method) || method->word / 2 >= WIRE_CALLS_METHOD_LIMIT ||
            !cursor_bytes(&rest, ALIGN_UP((size_t)method->body_size, 4) +
                                     method->map_count * sizeof(struct wire_offset_pair) +
                                     ALIGN_UP((size_t)method->locals_size, 4))) {
            return false;
        }
        bool is_taken = has_hooks ? guarding_add(module, is_collectible, method)
                                  : rewriting_claim(session, module, method);
        if (is_taken && !traced_add(&session->traced, module, method)) {
            return false;
        }
    }
    return true;
}

static enum wire_status trace_uploaded(const struct wire_calls_module *about)
{
    uint32_t first = session->traced.count;
    bool is_sound = add_uploaded(about->module);
    if (about->keeps_all_jumps) {
        guarding_keep_all_jumps();
    }
    if (session->mode == WIRE_CALLS_REJIT) {
        rewriting_request(session, first);
    } else if (about->is_last) {
        session->held_module = 0;
    }
    return is_sound ? WIRE_OK : WIRE_BAD_REQUEST;
}

// A module that is no longer held may have been unloaded, or had its code compiled.
static enum wire_status change_module(const struct request *request, struct reply *reply)
{
    struct wire_calls_module about;
    wire_read_struct(request->fixed, &about, sizeof about);
    pthread_mutex_lock(&session->holding);
    enum wire_status status =
        about.module && about.module == session->held_module ? WIRE_OK : WIRE_NOT_FOUND;
    status = session->mode == WIRE_CALLS_REJIT ? check_lasting(about.module, reply) : status;
    if (status == WIRE_OK) {
        status = request->code == WIRE_DEFINE_PROBE ? new_body_define_probe(about.module, reply)
                                                    : trace_uploaded(&about);
    }
    pthread_mutex_unlock(&session->holding);
    return status;
}

static enum wire_status describe_held_module(struct reply *reply)
{
    if (!session->held_module || session->timing.memory->has_given_up) {
        return WIRE_NOT_FOUND;
    }
    reply_append(reply, session->held_description.data, session->held_description.data_size);
    return WIRE_OK;
}

static enum wire_status handle(const struct request *request, struct reply *reply)
{
    unsigned client = request->client;
    if (request->code == WIRE_START_CALLS) {
        return start(client, request->fixed, reply);
    }
    if (!session || session->client != client || session->has_ended) {
        return WIRE_BAD_REQUEST;
    }
    switch (request->code) {
    case WIRE_CALLS_DOORBELL:
        reply->descriptor = fcntl(session->doorbell, F_DUPFD_CLOEXEC, 0);
        return reply->descriptor >= 0 ? WIRE_OK : reply_system_error(reply);
    case WIRE_HELD_MODULE:
        return describe_held_module(reply);
    case WIRE_UPLOAD_METHODS:
        return upload_chunk(request->fixed, reply);
    case WIRE_DEFINE_PROBE:
    case WIRE_TRACE_METHODS:
        return change_module(request, reply);
    case WIRE_COUNT_CALLS:
        session->is_counting = !session->timing.memory->filled_stack;
        return WIRE_OK;
    case WIRE_STOP_CALLS:
        return end_session(client, clock_now() + STOP_WAIT) ? WIRE_OK : WIRE_LATER;
    default:
        return WIRE_BAD_REQUEST;
    }
}

static const struct request_handler requests[] = {
    {WIRE_START_CALLS, handle},  {WIRE_CALLS_DOORBELL, handle}, {WIRE_HELD_MODULE, handle},
    {WIRE_DEFINE_PROBE, handle}, {WIRE_UPLOAD_METHODS, handle}, {WIRE_TRACE_METHODS, handle},
    {WIRE_COUNT_CALLS, handle},  {WIRE_STOP_CALLS, handle},     {0},
};

const struct feature calls_feature = {
    .requests = requests,
    .release_client = release_client,
    .periodic_work = revert_unasked,
    .process_exiting = announce_exit,
};
