// Hands the first runtime's connections to dnprof, and lets every other runtime start.
#include "link/port_keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "link/ipc.h"
#include "process/own_memory.h"
#include "process/proc.h"
#include "process/sdk.h"
#include "wire/peer.h"

#define REPLY_TIME (2 * SECOND)
#define CENSUS_PERIOD (500 * MILLISECOND)
#define STAND_IN_PERIOD (200 * MILLISECOND)
// A process shows no environment while it is in the middle of an exec.
#define RECOUNT_PAUSE (10 * MILLISECOND)

enum {
    LISTENER,
    LINK,
    FIRST_GUEST,
    // dnprof starts its session on one connection, and resumes the runtime on the next.
    STARTING_CONNECTIONS = 2,
};

// What a runtime says first on each connection.
struct advertisement {
    char magic[8];
    uint8_t cookie[16];
    uint8_t pid_and_reserve[10];
};

struct keeper {
    const char *path;
    bool inherited;
    // A runtime reconnects whenever its connection is closed, so idle ones are held.
    ARRAY(struct pollfd) waits;
    ARRAY(struct advertisement) resumed; // and not yet back
    struct advertisement first;
    pid_t first_pid;
    uint64_t first_start_time;
    unsigned connections_to_watch;
    int watched; // a copy of the one that was handed over last, or -1
    pid_t launcher;
    _Atomic unsigned *others;
    pid_t heir; // the last process that was seen to have the path
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static bool hand_over(int link, int connection, pid_t pid)
{
    union descriptor_space space = {.header = {.cmsg_len = CMSG_LEN(sizeof connection),
                                               .cmsg_level = SOL_SOCKET,
                                               .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&space.header), &connection, sizeof connection);
    struct msghdr message = {.msg_iov = &(struct iovec){&pid, sizeof pid},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = sizeof space};
    return sendmsg(link, &message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

int port_keeper_take(int link, int flags, pid_t *pid)
{
    *pid = 0;
    union descriptor_space space = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){pid, sizeof *pid},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = sizeof space};
    int connection = -1;
    if (recvmsg(link, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) > 0 &&
        CMSG_FIRSTHDR(&message)) {
        memcpy(&connection, CMSG_DATA(&space.header), sizeof connection);
    }
    return connection;
}

static bool is_heir(const struct keeper *keeper, pid_t pid)
{
    CLEANUP(buffer_free) struct buffer environment = {0};
    return pid > 0 && proc_read(pid, "environ", &environment) &&
           memmem(buffer_text(&environment), environment.size, keeper->path, strlen(keeper->path));
}

static bool find_heir(struct keeper *keeper)
{
    DIR *processes = is_heir(keeper, keeper->heir) ? NULL : opendir("/proc");
    if (processes) {
        keeper->heir = 0;
        for (struct dirent *entry; !keeper->heir && (entry = readdir(processes));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            keeper->heir = is_heir(keeper, pid) ? pid : 0;
        }
        closedir(processes);
    }
    return keeper->heir != 0;
}

// A runtime's environment may be closed to us, as that of a program with capabilities is.
static bool is_needed(struct keeper *keeper)
{
    if (!keeper->inherited || keeper->waits.count > FIRST_GUEST ||
        proc_is_running(keeper->first_pid, keeper->first_start_time) || find_heir(keeper)) {
        return keeper->inherited;
    }
    clock_sleep(RECOUNT_PAUSE);
    return find_heir(keeper);
}

// Where the kernel does not say, the runtime's own word must do.
static struct ucred identify_guest(int connection, const struct advertisement *guest)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (peer_is_hidden(&peer)) {
        struct proc_status status;
        memcpy(&peer.pid, guest->pid_and_reserve, sizeof peer.pid);
        peer.uid = proc_read_status(peer.pid, &status) ? status.uid : (uid_t)-1;
    }
    return peer;
}

// An inherited port is open to all, since a command may change its user.
static bool may_be_first(const struct keeper *keeper, struct ucred peer)
{
    return !keeper->inherited || ((peer.uid == geteuid() || is_heir(keeper, peer.pid)) &&
                                  !sdk_is_preparing(peer.pid, keeper->launcher));
}

// The runtime connects again once a connection has had its request.
static void watch_connection(struct keeper *keeper, int connection)
{
    cleanup_close(&keeper->watched);
    if (keeper->connections_to_watch > 0) {
        keeper->connections_to_watch--;
        keeper->watched = dup(connection);
    }
}

// The reply is not read, as it may be the reply to a request that dnprof has just sent.
static void stand_in(struct keeper *keeper)
{
    struct proc_stat launcher;
    struct error ignored;
    if (keeper->watched >= 0 && proc_read_stat(keeper->launcher, &launcher) &&
        (launcher.state == 'T' || launcher.state == 't')) {
        ipc_send(keeper->watched, IPC_RESUME_RUNTIME, NULL, clock_now() + REPLY_TIME, &ignored);
        cleanup_close(&keeper->watched);
    }
}

static void admit(struct keeper *keeper)
{
    CLEANUP(cleanup_close)
    int connection =
        accept4(keeper->waits.items[LISTENER].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0) {
        clock_sleep(RECOUNT_PAUSE); // out of descriptors, the listener stays ready
        return;
    }
    struct advertisement guest;
    struct error ignored;
    if (!ipc_receive(connection, &guest, sizeof guest, clock_now() + REPLY_TIME, &ignored) ||
        memcmp(guest.magic, "ADVR_V1", sizeof guest.magic) != 0) {
        return;
    }
    struct ucred peer = identify_guest(connection, &guest);
    if (!keeper->first.magic[0] && may_be_first(keeper, peer)) {
        struct proc_stat stat;
        keeper->first = guest;
        keeper->first_pid = peer.pid;
        keeper->first_start_time = proc_read_stat(peer.pid, &stat) ? stat.start_time : 0;
    }
    if (memcmp(&guest, &keeper->first, sizeof guest) == 0 &&
        (hand_over(keeper->waits.items[LINK].fd, connection, peer.pid) || !keeper->inherited)) {
        watch_connection(keeper, connection);
        return;
    }
    array_for_each (known, &keeper->resumed) {
        if (memcmp(known, &guest, sizeof guest) == 0) {
            *known = keeper->resumed.items[--keeper->resumed.count];
            array_push(&keeper->waits, (struct pollfd){dup(connection), POLLIN, 0});
            return;
        }
    }
    if (keeper->others && memcmp(&guest, &keeper->first, sizeof guest) != 0 &&
        may_be_first(keeper, peer)) {
        ++*keeper->others;
    }
    CLEANUP(ipc_reply_free) struct ipc_reply reply = {0};
    if (ipc_exchange(connection, IPC_RESUME_RUNTIME, NULL, clock_now() + REPLY_TIME, &reply,
                     &ignored)) {
        array_push(&keeper->resumed, guest);
    }
}

static void serve(struct keeper *keeper)
{
    for (uint64_t census = UINT64_MAX;;) {
        uint64_t wake = keeper->watched >= 0 ? clock_now() + STAND_IN_PERIOD : census;
        if (poll(keeper->waits.items, keeper->waits.count, clock_milliseconds_until(wake)) == 0) {
            stand_in(keeper);
        }
        for (size_t index = keeper->waits.count; index-- > FIRST_GUEST;) {
            if (keeper->waits.items[index].revents) {
                close(keeper->waits.items[index].fd);
                keeper->waits.items[index] = keeper->waits.items[--keeper->waits.count];
            }
        }
        if (keeper->waits.items[LINK].revents || clock_now() >= census) {
            if (!is_needed(keeper)) {
                return;
            }
            cleanup_close(&keeper->waits.items[LINK].fd);
            cleanup_close(&keeper->watched);
            census = clock_now() + CENSUS_PERIOD;
        }
        if (keeper->waits.items[LISTENER].revents) {
            admit(keeper);
        }
    }
}

// Holds nothing of dnprof's, so that no reader of its output waits for the keeper.
static _Noreturn void become_keeper(struct keeper keeper, int listener, int link)
{
    prctl(PR_SET_NAME, "dnprof-port");
    signal(SIGTERM, SIG_DFL);
    own_memory_drop_guard(); // its death would free nothing, and leave runtimes waiting
    // Its working folder could not be unmounted; a path that the user gave may be relative.
    UNUSED int moved = keeper.inherited ? chdir("/") : 0;
    dup2(listener, LISTENER);
    dup2(link, LINK);
    closefrom(FIRST_GUEST);
    array_push(&keeper.waits, (struct pollfd){LISTENER, POLLIN, 0});
    array_push(&keeper.waits, (struct pollfd){LINK, POLLIN, 0});
    serve(&keeper);
    unlink(keeper.path);
    _exit(0);
}

static bool is_abandoned(const struct sockaddr_un *address)
{
    struct stat status;
    CLEANUP(cleanup_close) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    return lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(probe, address, sizeof *address) != 0 && errno == ECONNREFUSED;
}

static int listen_at(const char *path, bool open_to_all, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    if (is_abandoned(&address)) {
        unlink(path);
    }
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    mode_t mask = umask(0);
    umask(open_to_all ? 0 : mask);
    if (bind(listener, &address, sizeof address) != 0 || listen(listener, SOMAXCONN) != 0) {
        error_set_errno(error, "cannot listen at %s", path);
        cleanup_close(&listener);
    }
    umask(mask);
    return listener;
}

int port_keeper_start(const char *path, enum port_keeper_duty duty, _Atomic unsigned *others,
                      struct error *error)
{
    bool inherited = duty != PORT_KEEPER_LISTENS;
    CLEANUP(cleanup_close) int listener = listen_at(path, inherited, error);
    if (listener < 0) {
        return -1;
    }
    struct keeper setup = {
        .path = path,
        .inherited = inherited,
        .connections_to_watch = duty == PORT_KEEPER_STANDS_IN ? STARTING_CONNECTIONS : 0,
        .watched = -1,
        .launcher = getpid(),
        .others = others,
    };
    int ends[2] = {-1, -1};
    pid_t middle = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (middle == 0) {
        setsid();
        pid_t keeper = fork();
        if (keeper == 0) {
            become_keeper(setup, listener, ends[1]);
        }
        _exit(keeper < 0 ? errno : 0);
    }
    int status = 0;
    if (middle > 0) {
        waitpid(middle, &status, 0);
        errno = WEXITSTATUS(status);
    }
    if (middle < 0 || status != 0) {
        error_set_errno(error, "cannot start a process to answer %s", path);
        unlink(path);
        cleanup_close(&ends[0]);
    }
    cleanup_close(&ends[1]);
    return ends[0];
}

void port_keeper_leave(int *link)
{
    if (*link >= 0 && shutdown(*link, SHUT_WR) == 0) {
        poll(&(struct pollfd){*link, POLLRDHUP, 0}, 1, REPLY_TIME / MILLISECOND);
    }
    cleanup_close(link);
}
