// Starts, watches and ends the one heap walker that a process may have: suspend, clone, resume,
// and reap.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/feature.h"
#include "agent/host/heartbeat.h"
#include "agent/host/suspension.h"
#include "agent/system/own_thread.h"
#include "agent/system/process.h"
#include "agent/walker/clone_call.h"
#include "agent/walker/walker.h"
#include "base/clock.h"
#include "base/macros.h"
#include "wire/walker.h"

#define SUSPENSION_WAIT (5 * SECOND)
#define LONGEST_LIFE (3600 * SECOND)
#define WATCH_INTERVAL MILLISECOND
#define LARGEST_HEAP (UINT64_C(1) << 44)

enum {
    WATCHER_STACK_SIZE = 256 * 1024
};

static struct snapshot {
    bool has_client;
    unsigned client;
    struct wire_start_walker limits;
    long pid; // 0 once it has been reaped
    void *room;
    size_t room_size;
    bool is_suspended;
    int socket; // the walker's end, kept while it walks in place; or -1
    uint64_t began;
    uint64_t own_bytes_before;
    int meter; // a file that tells the anonymous memory under the limit, or -1
    uint64_t anonymous_before;
    bool has_watcher;
    pthread_t watcher;
    atomic_bool watch_is_over;
    struct wire_walker_end end;
} snapshot = {.socket = -1, .meter = -1};

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? process_parse_number(found + strlen(label)) : 0;
}

// Of all that is under the limit: the copies, dnprof, any other process, and files on a tmpfs.
static uint64_t read_anonymous_bytes(void)
{
    static const struct {
        const char *label;
        uint64_t unit;
        const char *shared;
    } lines[] = {{"\nanon ", 1, "\nshmem "},
                 {"\ntotal_rss ", 1, "\ntotal_shmem "},
                 {"\nAnonPages:", 1024, "\nShmem:"}};
    char text[4096] = "\n";
    syscall(SYS_pread64, snapshot.meter, text + 1, sizeof text - 2, 0);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        if (strstr(text, lines[i].label)) {
            return (number_after(text, lines[i].label) + number_after(text, lines[i].shared)) *
                   lines[i].unit;
        }
    }
    return 0;
}

// The client has claimed memory for every copy. What is watched is whether the target comes to need
// that memory for itself.
static bool has_grown_too_much(void)
{
    const struct wire_start_walker *limits = &snapshot.limits;
    return read_anonymous_bytes() > snapshot.anonymous_before + limits->growth_limit ||
           (limits->own_growth_limit &&
            process_anonymous_bytes() > snapshot.own_bytes_before + limits->own_growth_limit);
}

static void resume(void)
{
    if (snapshot.is_suspended) {
        suspension_end();
        snapshot.is_suspended = false;
        snapshot.end.pause_ns = clock_now() - snapshot.began;
    }
}

static void free_room(void)
{
    if (snapshot.room) {
        munmap(snapshot.room, snapshot.room_size);
        snapshot.room = NULL;
    }
}

// Returns whether the walker is gone. It sends no SIGCHLD, so only __WALL finds it, and the
// target's own waits do not.
static bool reap(int options)
{
    int status = 0;
    if (snapshot.pid && syscall(SYS_wait4, snapshot.pid, &status, __WALL | options, NULL) != 0) {
        snapshot.pid = 0;
        if (status != 0 && snapshot.end.fate == WIRE_WALKER_FINISHED) {
            bool has_waited = WIFEXITED(status) && WEXITSTATUS(status) == WALKER_WAITED_TOO_LONG;
            snapshot.end.fate = has_waited ? WIRE_WALKER_ABANDONED : WIRE_WALKER_FAILED;
        }
    }
    return !snapshot.pid;
}

static void kill_walker(enum wire_walker_fate fate)
{
    syscall(SYS_kill, snapshot.pid, SIGKILL);
    if (snapshot.end.fate == WIRE_WALKER_FINISHED) {
        snapshot.end.fate = fate;
    }
}

static bool is_out_of_time(void)
{
    return clock_now() - snapshot.began > snapshot.limits.time_limit_ns;
}

// On a thread of its own: the agent's can be kept waiting by a GC, which is when the most is
// copied. The walker is not reaped while this runs, so its pid stays its own.
static void *watch_fork(void *unused UNUSED)
{
    for (; !snapshot.watch_is_over; clock_sleep(WATCH_INTERVAL)) {
        bool has_grown = has_grown_too_much();
        if (has_grown || is_out_of_time()) {
            kill_walker(has_grown ? WIRE_WALKER_OUT_OF_MEMORY : WIRE_WALKER_OUT_OF_TIME);
            break;
        }
    }
    return NULL;
}

static void close_if_open(int *descriptor)
{
    if (*descriptor >= 0) {
        close(*descriptor);
        *descriptor = -1;
    }
}

// The walker only reads, so the target need not wait for its death.
static void end_walker(enum wire_walker_fate fate)
{
    if (snapshot.has_watcher) {
        snapshot.watch_is_over = true;
        pthread_join(snapshot.watcher, NULL);
        snapshot.has_watcher = false;
    }
    if (!reap(WNOHANG)) {
        kill_walker(fate);
    }
    resume();
    reap(0);
    free_room();
    close_if_open(&snapshot.meter);
    close_if_open(&snapshot.socket);
}

static enum wire_status clone_walker(int socket, enum clone_call call, struct reply *reply)
{
    static const enum wire_status refusals[] = {
        [SUSPENSION_BUSY] = WIRE_LATER,
        [SUSPENSION_UNSAFE] = WIRE_NOT_FOUND,
        [SUSPENSION_REFUSED] = WIRE_LATER,
    };
    snapshot.room_size = walker_room_size(MINIMUM(snapshot.limits.heap_bytes, LARGEST_HEAP));
    // Mapped without access first: under mlockall() a writable mapping would be filled at once.
    void *room = mmap(NULL, snapshot.room_size, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) {
        return reply_system_error(reply);
    }
    snapshot.room = room;
    if (process_may_have_locked_memory()) { // if not, a seccomp filter may kill for the call
        syscall(SYS_munlock, room, snapshot.room_size);
    }
    if (syscall(SYS_mprotect, room, snapshot.room_size, PROT_READ | PROT_WRITE) != 0) {
        return reply_system_error(reply);
    }
    enum suspension suspension = suspension_begin(clock_now() + SUSPENSION_WAIT, &snapshot.began);
    if (suspension != SUSPENSION_HELD) {
        return refusals[suspension];
    }
    snapshot.is_suspended = true;
    long pid = walker_start(room, snapshot.room_size, socket, snapshot.limits.in_place,
                            call == CLONE_CALL_CLONE3);
    snapshot.pid = MAXIMUM(pid, 0);
    errno = (int)-pid;
    return pid > 0 ? WIRE_OK : reply_system_error(reply);
}

// 0 is for ever.
static void limit_waits(int socket, uint64_t patience_ns)
{
    struct timeval time = {(time_t)(patience_ns / SECOND),
                           (long)(patience_ns % SECOND / MICROSECOND)};
    syscall(SYS_setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
    syscall(SYS_setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
}

// The reply gets the walker's socket.
static enum wire_status start_walker(const struct request *request, struct reply *reply)
{
    const struct wire_start_walker *limits = request->arguments;
    if (snapshot.has_client) {
        return WIRE_IN_USE;
    }
    enum wire_status heartbeat = heartbeat_check_now();
    if (heartbeat != WIRE_OK) {
        return heartbeat;
    }
    enum clone_call call = clone_call_choose(limits->filter_spares_clone);
    if (call == CLONE_CALL_UNPROVEN) {
        return WIRE_FILTERED;
    }
    int ends[2];
    if (call == CLONE_CALL_FORBIDDEN ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return reply_system_error(reply);
    }
    snapshot = (struct snapshot){.client = request->client, .limits = *limits, .socket = ends[0]};
    snapshot.meter = open(request->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    snapshot.anonymous_before = read_anonymous_bytes();
    snapshot.own_bytes_before = process_anonymous_bytes();
    limit_waits(ends[0], limits->patience_ns);
    snapshot.limits.time_limit_ns = MINIMUM(limits->time_limit_ns, LONGEST_LIFE);
    enum wire_status status = clone_walker(ends[0], call, reply);
    if (status == WIRE_OK && !limits->in_place) {
        resume();
        free_room();
        close_if_open(&snapshot.socket);
        snapshot.has_watcher =
            own_thread_start(&snapshot.watcher, WATCHER_STACK_SIZE, watch_fork, NULL);
        errno = EAGAIN;
        status = snapshot.has_watcher ? WIRE_OK : reply_system_error(reply);
    }
    snapshot.has_client = status == WIRE_OK;
    if (status == WIRE_OK) {
        reply->descriptor = ends[1];
    } else {
        close(ends[1]);
        end_walker(WIRE_WALKER_FAILED);
    }
    return status;
}

// For a walker in place, the runtime stays suspended until it has ended or run out of time, or
// dnprof has hung up. The walker would notice that only after it has marked.
static void await_walker_in_place(void)
{
    if (snapshot.is_suspended) {
        struct pollfd hang_up = {.fd = snapshot.socket};
        while (!reap(WNOHANG) && !is_out_of_time() && !hang_up.revents) {
            poll(&hang_up, 1, WATCH_INTERVAL / MILLISECOND);
        }
        end_walker(hang_up.revents ? WIRE_WALKER_FAILED : WIRE_WALKER_OUT_OF_TIME);
    }
}

static void halt(void)
{
    end_walker(WIRE_WALKER_FAILED);
    snapshot.has_client = false;
}

static bool release_client(unsigned client)
{
    if (snapshot.has_client && snapshot.client == client) {
        halt();
    }
    return true;
}

static enum wire_status stop_walker(const struct request *request, struct reply *reply)
{
    if (!snapshot.has_client || snapshot.client != request->client) {
        return WIRE_NOT_FOUND;
    }
    halt();
    reply_set(reply, snapshot.end);
    return WIRE_OK;
}

static const struct request_handler requests[] = {
    {WIRE_START_WALKER, start_walker},
    {WIRE_STOP_WALKER, stop_walker},
    {0},
};

const struct feature snapshot_feature = {
    .requests = requests,
    .after_reply = await_walker_in_place,
    .release_client = release_client,
    .halt = halt,
};
