// The agent is named in the command's environment, and connects back to an abstract socket. The
// runtime's reverse diagnostic port is not used: every .NET child would inherit it, and hang for
// ever once nobody answers.
#include "link/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "link/agent.h"
#include "link/inlining.h"
#include "process/own_memory.h"
#include "process/proc.h"
#include "process/sdk.h"
#include "wire/peer.h"
#include "wire/plugins.h"

// It has an abstract name. Linux would choose one, but gVisor does not.
static int open_listener(struct sockaddr_un *address, struct error *error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    uint64_t unique = clock_now();
    if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) < 0) {
        unique ^= (uint64_t)getpid() << 40;
    }
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "dnprof-%016" PRIx64, unique);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, address, size) != 0 || listen(listener, SOMAXCONN) != 0) {
        error_set_errno(error, "cannot make a socket for the agent");
        cleanup_close(&listener);
    }
    return listener;
}

static bool sets_variable(const char *setting, const char *other)
{
    return strncmp(setting, other, strcspn(setting, "=") + 1) == 0;
}

static bool spawn(const struct launch_options *options, const char *library, const char *socket,
                  pid_t *child, struct error *error)
{
    // .NET 9 and 10 ignore an entry with no semicolon after it.
    const char *others = agent_inherited_list();
    CLEANUP(buffer_free) struct buffer list = {0};
    buffer_append_format(
        &list, AGENT_LIST_VARIABLE "=%s=" WIRE_AGENT_CLSID_TEXT ";%s=" WIRE_MAIN_CLSID_TEXT ";%s",
        library, library, others ? others : "");
    CLEANUP(buffer_free) struct buffer launcher = {0};
    buffer_append_format(&launcher, WIRE_LAUNCH_VARIABLE "=%s", socket);
    char *children = options->children ? WIRE_CHILDREN_VARIABLE "=1" : WIRE_CHILDREN_VARIABLE "=0";
    char enable[] = AGENT_ENABLE_VARIABLE "=1";
    char *ours[] = {enable, list.data, launcher.data, children, NULL};

    CLEANUP(array_free) ARRAY(char *) environment = {0};
    for (char **setting = environ; *setting; setting++) {
        bool replaced = false;
        for (size_t i = 0; ours[i]; i++) {
            replaced |= sets_variable(ours[i], *setting);
        }
        if (!replaced) {
            array_push(&environment, *setting);
        }
    }
    if (!inlining_choice()) {
        array_push(&environment, INLINING_VARIABLE "=1");
    }
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        array_push(&environment, ours[i]);
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (options->output_to_stderr) {
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t ignored_by_us;
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    sigaddset(&ignored_by_us, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    own_memory_set_first_to_kill(false);
    errno = posix_spawnp(child, options->command[0], &actions, &attributes, options->command,
                         environment.items);
    own_memory_set_first_to_kill(true);
    bool started = errno == 0 || error_set_errno(error, "cannot run %s", options->command[0]);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

enum {
    INTRODUCTION_WAIT_MS = 2000
};

// All that the application starts is its own, even a build.
static bool is_wanted(struct launch_children *children, pid_t pid)
{
    if (!sdk_is_preparing(pid, getpid())) {
        return true;
    }
    struct proc_status status = {.parent = pid};
    while (status.parent > 0 && proc_read_status(status.parent, &status)) {
        if (map_get(&children->accepted, (uint64_t)status.parent)) {
            return true;
        }
    }
    children->has_left_out_sdk = true;
    return false;
}

// The socket is open to every process on the machine, so look at who came. An agent that is hung up
// on declines to load. The error's number is ETIME for one that has given up waiting, and has gone.
struct link *launch_accept_child(struct launch_children *children, struct target *target,
                                 struct error *error)
{
    *error = (struct error){0};
    int socket = accept4(children->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        error_set_errno(error, "cannot take its connection");
        return NULL;
    }
    bool is_late = poll(&(struct pollfd){socket, POLLRDHUP, 0}, 1, 0) > 0;
    struct ucred peer;
    bool is_known = peer_introduce(socket, INTRODUCTION_WAIT_MS, &peer);
    if (is_known && (peer.uid != geteuid() || !is_wanted(children, peer.pid))) {
        close(socket);
        return NULL;
    }
    struct link *link = NULL;
    if (!(is_known ? target_open(peer.pid, target, error)
                   : error_set(error, "it did not say which process it is"))) {
        close(socket);
    } else {
        bool retry;
        link = link_open(socket, target, &retry, error);
        // It has started without us, if we were stopped.
        link = link ? link : agent_connect(target, error);
        if (link) {
            *map_insert(&children->accepted, (uint64_t)peer.pid) = true;
            return link;
        }
        target_close(target);
    }
    if (is_late) {
        error_set(error, LAUNCH_LATE_MESSAGE);
        error->number = ETIME;
    }
    return NULL;
}

bool launch_has_waiting_child(const struct launch_children *children)
{
    return poll(&(struct pollfd){children->listener, POLLIN, 0}, 1, 0) > 0;
}

void launch_children_close(struct launch_children *children)
{
    if (children->library) {
        unlink(children->library);
        free(children->library);
    }
    cleanup_close(&children->listener);
    cleanup_close(&children->library_lock);
    map_free(&children->accepted);
    *children = LAUNCH_CHILDREN_CLOSED;
}

static struct link *await_agent(const struct launch_options *options,
                                struct launch_children *children, pid_t child,
                                struct target *target, struct error *error)
{
    while (options->keep_waiting(options->context)) {
        struct pollfd wait = {children->listener, POLLIN, 0};
        if (poll(&wait, 1, 20) > 0) {
            struct link *link = launch_accept_child(children, target, error);
            if (link) {
                return link;
            }
            children->missed_at_first += error->number == ETIME;
        }
        int status;
        bool has_ended = waitpid(child, &status, WNOHANG) != 0;
        if (has_ended && children->missed_at_first) {
            error_set(error, "%s ran and ended while dnprof was stopped", options->command[0]);
            return NULL;
        }
        if (has_ended) {
            error_set(error,
                      "%s ended with status %d, and no .NET runtime in it loaded the agent; see "
                      "that it runs a .NET program, as this user, with DOTNET_EnableDiagnostics on",
                      options->command[0],
                      WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
            return NULL;
        }
    }
    kill(child, SIGTERM);
    error_set(error, "interrupted before %s had started a .NET runtime", options->command[0]);
    return NULL;
}

// Each process takes a dozen descriptors. The command has been given the old limit.
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}

struct link *launch_command(const struct launch_options *options, struct target *target,
                            pid_t *child, struct error *error)
{
    struct sockaddr_un address;
    CLEANUP(launch_children_close) struct launch_children children = LAUNCH_CHILDREN_CLOSED;
    children.listener = open_listener(&address, error);
    struct target ourselves = {
        .pid = getpid(), .uid = geteuid(), .gid = getegid(), .temp_folder = -1};
    const char *folder = getenv("TMPDIR");
    snprintf(ourselves.temp_path, sizeof ourselves.temp_path, "%s", folder ? folder : "/tmp");
    struct attach_library library = agent_library();
    char path[PATH_MAX];
    if (children.listener < 0 ||
        !attach_write_inherited_library(&ourselves, &library, path, error)) {
        return NULL;
    }
    struct link *link = NULL;
    if (spawn(options, path, address.sun_path + 1, child, error)) {
        link = await_agent(options, &children, *child, target, error);
    }
    if (!link) {
        attach_remove_library(&ourselves, path);
        *child = 0;
    } else if (options->children) {
        children.library = memory_copy_string(path);
        children.library_lock = attach_take_library_lock();
        *options->children = children;
        children = LAUNCH_CHILDREN_CLOSED;
        raise_descriptor_limit();
    } else {
        // The runtime has yet to load the second class, for which musl opens the file again.
        link->launch_library = memory_copy_string(path);
    }
    return link;
}

bool launch_kill_if_held(struct link *link)
{
    return link_request(link, WIRE_ASK_WAITED, NULL, 0, NULL) == WIRE_OK &&
           kill(link->target->pid, SIGKILL) == 0;
}
