// The relay shares our memory, as a fork would come to copy all that a host of libdnprof has. A
// thread that only waits for it lends it a stack and an errno. We may be stopped with any lock
// held, so the relay allocates nothing.
#include "link/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "formats/nettrace/backlog.h"
#include "link/ipc.h"

#define TURN (100 * MILLISECOND)

enum {
    CONNECTION,
    STREAM,
    STACK_SIZE = 128 * 1024,
    READ_SIZE = 256 * 1024,
    LARGEST_BLOCK = 4 << 20, // the runtime's have 100 KiB, and a sequence point 12 bytes a thread
};

// The kernel sends these if the relay has not run for so long. The first undoes a SIGSTOP. The
// second works in a frozen cgroup too, and the runtime ends a session whose connection is closed.
// The rest undo a SIGSTOP that comes after the first, before the relay could set the timers anew.
static const struct {
    int signal;
    uint64_t delay;
} alarms[] = {{SIGCONT, 2 * TURN}, {SIGKILL, 5 * SECOND}, {SIGCONT, SECOND}, {SIGCONT, 3 * SECOND}};

struct relay {
    size_t mapped_size;
    int descriptors[2]; // in the caller's table
    pthread_t thread;
    sem_t started;
    int failure; // an errno of the start; ENOSYS also if a seccomp filter killed the relay
    atomic_bool is_ready;
    atomic_bool has_dropped;
    const char *_Atomic reason_for_cut;
    // The rest is the relay's.
    int timers[COUNT_OF(alarms)];
    bool has_replied;
    struct nettrace_backlog backlog;
    size_t input_size;
    uint8_t input[LARGEST_BLOCK + READ_SIZE];
    uint8_t ring[];
};

// libc's timers allocate.
static void create_alarms(struct relay *relay)
{
    for (size_t i = 0; i < COUNT_OF(alarms); i++) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = alarms[i].signal};
        relay->timers[i] = -1;
        syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &relay->timers[i]);
    }
}

static void set_alarms(const struct relay *relay, bool is_on)
{
    // A blocked SIGCONT has its effect all the same, but is not sent again while it is pending.
    sigset_t continuing;
    sigemptyset(&continuing);
    sigaddset(&continuing, SIGCONT);
    while (sigtimedwait(&continuing, NULL, &(struct timespec){0}) > 0) {
    }
    for (size_t i = 0; i < COUNT_OF(alarms); i++) {
        struct itimerspec time = {.it_value = clock_timespec(is_on ? alarms[i].delay : 0)};
        syscall(SYS_timer_settime, relay->timers[i], 0, &time, NULL);
    }
}

// Nothing has been sent before it, so it fits.
static bool pass_reply(struct relay *relay, struct cursor *input)
{
    size_t size = input->size < IPC_HEADER_SIZE ? SIZE_MAX : ipc_message_size(input->data);
    size = size ? size : input->size; // for the caller to refuse
    if (size <= input->size) {
        send(STREAM, cursor_bytes(input, size), size, MSG_DONTWAIT | MSG_NOSIGNAL);
        relay->has_replied = true;
    }
    return relay->has_replied;
}

// False once the connection is over.
static bool receive(struct relay *relay)
{
    ssize_t size = recv(CONNECTION, relay->input + relay->input_size, READ_SIZE, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        relay->reason_for_cut = NULL;
        return false;
    }
    struct cursor input = cursor_make(relay->input, relay->input_size + (size_t)MAXIMUM(size, 0));
    bool goes_on = !(relay->has_replied || pass_reply(relay, &input)) ||
                   nettrace_backlog_add(&relay->backlog, &input);
    relay->has_dropped = relay->backlog.dropped_bytes > 0;
    relay->input_size = cursor_remaining(&input);
    memmove(relay->input, relay->input + input.position, relay->input_size);
    if (!goes_on || relay->input_size > LARGEST_BLOCK) {
        relay->reason_for_cut = relay->has_dropped
                                    ? "its stream was left unread for too long"
                                    : "the runtime sent something that is no nettrace stream";
        return false;
    }
    return true;
}

static void pass_on(struct relay *relay)
{
    for (struct cursor next; (next = nettrace_backlog_peek(&relay->backlog)).size > 0;) {
        ssize_t size = send(STREAM, next.data, next.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (size <= 0) {
            return;
        }
        nettrace_backlog_take(&relay->backlog, (size_t)size);
    }
}

// Holds nothing else of ours, so that no reader of our output waits for the relay.
static void cut_loose(struct relay *relay)
{
    setsid();
    prctl(PR_SET_NAME, "dnprof-relay");
    int connection = relay->descriptors[CONNECTION];
    int stream = relay->descriptors[STREAM];
    if (stream == CONNECTION) {
        stream = fcntl(stream, F_DUPFD, STREAM + 1);
    }
    dup2(connection, CONNECTION);
    dup2(stream, STREAM);
    closefrom(STREAM + 1);
    create_alarms(relay);
    set_alarms(relay, true);
}

static int run(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    cut_loose(relay);
    relay->is_ready = true;
    sem_post(&relay->started);
    for (bool is_open = true;;) {
        bool has_bytes = nettrace_backlog_peek(&relay->backlog).size > 0;
        if (!is_open && !has_bytes) {
            return 0;
        }
        set_alarms(relay, is_open);
        struct pollfd waits[] = {{is_open ? CONNECTION : -1, POLLIN, 0},
                                 {STREAM, has_bytes ? POLLOUT : 0, 0}};
        poll(waits, COUNT_OF(waits), is_open ? (int)(TURN / MILLISECOND) : -1);
        if (waits[STREAM].revents & ~POLLOUT) {
            return 0;
        }
        if (waits[CONNECTION].revents && !receive(relay)) {
            close(CONNECTION);
            is_open = false;
        }
        pass_on(relay);
    }
}

// The relay sends no signal when it ends, so the waits of a host of libdnprof do not see it.
static void *lend_thread(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    _Alignas(16) char stack[STACK_SIZE];
    pid_t pid = clone(run, stack + sizeof stack, CLONE_VM, relay);
    relay->failure = pid < 0 ? errno : 0;
    // libc's waitpid would change the state of this thread, which is now the relay's.
    int status = 0;
    while (pid > 0 && syscall(SYS_wait4, pid, &status, __WALL, NULL) < 0 && errno == EINTR) {
    }
    if (pid > 0 && !relay->is_ready) {
        relay->failure = WTERMSIG(status) == SIGSYS ? ENOSYS : ECANCELED;
    }
    sem_post(&relay->started);
    return NULL;
}

// Returns 0 or an errno.
static int start_process(struct relay *relay)
{
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&relay->started, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)8 * STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&relay->thread, &attributes, lend_thread, relay);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    while (failure == 0 && sem_wait(&relay->started) != 0) {
    }
    if (failure == 0 && relay->failure != 0) {
        pthread_join(relay->thread, NULL);
        return relay->failure;
    }
    return failure;
}

struct relay *relay_start(int connection, size_t capacity, int *stream, struct error *error)
{
    capacity = MAXIMUM(capacity, RELAY_LEAST_CAPACITY);
    size_t size = sizeof(struct relay) + capacity;
    struct relay *relay = mmap(NULL, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int ends[2] = {-1, -1};
    if (relay != MAP_FAILED &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0) {
        madvise(relay, size, MADV_NOHUGEPAGE);
        relay->mapped_size = size;
        relay->descriptors[CONNECTION] = connection;
        relay->descriptors[STREAM] = ends[1];
        relay->reason_for_cut = "the process that reads its stream was frozen or killed";
        relay->backlog = (struct nettrace_backlog){.ring = relay->ring, .capacity = capacity};
        errno = start_process(relay);
        cleanup_close(&ends[1]);
        if (errno == 0) {
            *stream = ends[0];
            return relay;
        }
    }
    if (errno == ENOSYS) {
        error_set(error, "a seccomp filter forbids the process that would read the stream; allow "
                         "`clone`, `setsid` and the timer calls, or run dnprof on the host");
    } else {
        error_set_errno(error, "dnprof cannot start the process that reads the stream");
    }
    cleanup_close(&ends[0]);
    if (relay != MAP_FAILED) {
        munmap(relay, size);
    }
    return NULL;
}

bool relay_has_dropped(const struct relay *relay)
{
    return relay && relay->has_dropped;
}

const char *relay_reason_for_cut(const struct relay *relay)
{
    return relay ? relay->reason_for_cut : NULL;
}

void relay_destroy(struct relay *relay, int stream)
{
    if (relay) {
        shutdown(stream, SHUT_RDWR); // a fork of ours may hold a copy
        pthread_join(relay->thread, NULL);
        munmap(relay, relay->mapped_size);
    }
}
