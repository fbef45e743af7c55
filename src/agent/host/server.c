// The agent thread's poll loop.
#include "agent/host/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/host/detach.h"
#include "agent/host/event_pipe.h"
#include "agent/host/feature.h"
#include "agent/host/launcher.h"
#include "agent/host/main_slot.h"
#include "agent/host/requests.h"
#include "agent/system/endpoint.h"
#include "agent/system/own_thread.h"
#include "base/clock.h"
#include "base/macros.h"

#define FIRST_CLIENT_WAIT (1500 * MILLISECOND)
#define ATTACH_COMPLETE_WAIT (50 * MILLISECOND)
#define HELLO_WAIT SECOND
#define WORK_INTERVAL (20 * MILLISECOND)

enum {
    STACK_SIZE = 1024 * 1024
};

enum client_state {
    CLIENT_FREE,
    CLIENT_NEW, // its hello has not come
    CLIENT_ACTIVE,
    CLIENT_LEAVING, // what it had is not yet free
    CLIENT_LEFT,    // it waits for us to hang up
    CLIENT_GONE,    // its ring is not yet free
};

struct client {
    enum client_state state;
    int socket;
    uint64_t hello_deadline;
    bool is_launcher;
};

static struct client clients[CLIENT_LIMIT];
static int listener;
static int wake_up;
static pthread_t thread;
static uint64_t stay_until;
static uint64_t admit_from;
static atomic_bool admits_clients, stopping, ended, launcher_holds, launcher_present;
static atomic_bool launcher_was_late;

static unsigned number_of(const struct client *client)
{
    return (unsigned)(client - clients);
}

static bool release_collection(struct client *client)
{
    if (client->is_launcher) {
        client->is_launcher = false;
        launcher_holds = false;
        launcher_present = false;
    }
    bool has_released = true;
    for_each_feature_with (release_client) {
        has_released &= feature->release_client(number_of(client));
    }
    return event_pipe_close(number_of(client), clock_now() + FEATURE_RELEASE_WAIT) && has_released;
}

static void drop(struct client *client)
{
    close(client->socket);
    client->socket = -1;
    client->state = release_collection(client) ? CLIENT_FREE : CLIENT_GONE;
}

static bool is_any(enum client_state state)
{
    for (size_t i = 0; i < CLIENT_LIMIT; i++) {
        if (clients[i].state == state) {
            return true;
        }
    }
    return false;
}

static const struct wire_hello own_hello = {WIRE_MAGIC, WIRE_VERSION, WIRE_OLDEST_VERSION, 0, 0};

static bool greet(int socket, enum wire_greeting greeting)
{
    struct wire_hello hello = own_hello;
    hello.greeting = greeting;
    return send(socket, &hello, sizeof hello, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof hello &&
           greeting == WIRE_GREETING_READY;
}

static void admit(int socket)
{
    enum wire_greeting refusal = WIRE_GREETING_DENIED;
    if (endpoint_trusts(socket)) {
        for (size_t i = 0; i < CLIENT_LIMIT; i++) {
            if (clients[i].state == CLIENT_FREE) {
                clients[i] = (struct client){CLIENT_NEW, socket, clock_now() + HELLO_WAIT, false};
                return;
            }
        }
        refusal = detach_has_begun() ? WIRE_GREETING_RETRY : WIRE_GREETING_FULL;
    }
    greet(socket, refusal);
    close(socket);
}

static bool handle_hello(struct client *client, struct cursor packet)
{
    struct wire_hello hello;
    if (!cursor_read(&packet, &hello, sizeof hello) || hello.magic != WIRE_MAGIC) {
        return false;
    }
    if (detach_has_begun() || !(admits_clients || client->is_launcher)) {
        return greet(client->socket, WIRE_GREETING_RETRY);
    }
    if (!wire_versions_agree(&hello, &own_hello)) {
        return greet(client->socket, WIRE_GREETING_MISMATCH);
    }
    client->state = CLIENT_ACTIVE;
    stay_until = 0;
    detach_reconsider();
    return greet(client->socket, WIRE_GREETING_READY);
}

static enum wire_status leave(struct client *client)
{
    client->state = release_collection(client) ? CLIENT_LEFT : CLIENT_LEAVING;
    if (is_any(CLIENT_ACTIVE) || is_any(CLIENT_NEW)) {
        return WIRE_IN_USE;
    }
    detach_reconsider();
    enum wire_status status =
        is_any(CLIENT_LEAVING) || is_any(CLIENT_GONE) ? WIRE_LATER : detach_try();
    return detach_is_ruled_out() ? WIRE_IN_USE : status;
}

static bool handle_request(struct client *client, struct cursor packet)
{
    static struct reply reply;
    struct wire_message request;
    if (!wire_parse(packet.data, packet.size, &request)) {
        return false;
    }
    reply.fixed_size = 0;
    reply.data_size = 0;
    reply.overflowed = false;
    reply.descriptor = -1;
    enum wire_status status = WIRE_BAD_REQUEST;
    if (request.code == WIRE_LEAVE) {
        status = leave(client);
    } else if (request.code == WIRE_RESUME || request.code == WIRE_ASK_WAITED) {
        launcher_holds = launcher_holds && !(client->is_launcher && request.code == WIRE_RESUME);
        status = client->is_launcher && !launcher_was_late ? WIRE_OK : WIRE_LATER;
    } else if (client->state == CLIENT_ACTIVE) {
        status = requests_handle(number_of(client), &request, &reply);
    }
    struct wire_message answer = {
        .code = reply.overflowed ? WIRE_NOT_FOUND : status,
        .fixed = cursor_make(reply.fixed, reply.fixed_size),
    };
    answer.data = cursor_make(reply.data, answer.code == WIRE_OK ? reply.data_size : 0);
    bool sent = wire_send(client->socket, &answer, reply.descriptor);
    if (reply.descriptor >= 0) {
        close(reply.descriptor);
    }
    features_run(after_reply);
    return sent;
}

static void serve(struct client *client)
{
    uint8_t packet[REQUEST_LIMIT];
    ssize_t size = wire_receive(client->socket, packet, sizeof packet, NULL);
    if (size < 0 && errno == EAGAIN) {
        return;
    }
    bool (*handle)(struct client *, struct cursor) =
        client->state == CLIENT_NEW ? handle_hello : handle_request;
    launcher_set_serving(true);
    if (size <= 0 || !handle(client, cursor_make(packet, (size_t)size))) {
        drop(client);
    }
    launcher_set_serving(false);
}

// Returns whether there will be more to do without a word from any client.
static bool do_periodic_work(void)
{
    for (struct client *client = clients; client < clients + CLIENT_LIMIT; client++) {
        if (client->state == CLIENT_NEW && clock_now() > client->hello_deadline) {
            drop(client);
        } else if (client->state == CLIENT_GONE && release_collection(client)) {
            client->state = CLIENT_FREE;
        } else if (client->state == CLIENT_LEAVING && release_collection(client)) {
            client->state = CLIENT_LEFT;
        }
    }
    // An agent that gets no callbacks is not told that its attach is complete.
    if (clock_now() >= admit_from) {
        admits_clients = true;
    }
    bool is_settled = true;
    for_each_feature_with (periodic_work) {
        is_settled &= feature->periodic_work();
    }
    if (is_any(CLIENT_NEW) || is_any(CLIENT_GONE) || !admits_clients || is_any(CLIENT_LEAVING) ||
        clock_now() < stay_until) {
        return true;
    }
    return (!is_any(CLIENT_ACTIVE) && detach_try() == WIRE_LATER) || !is_settled;
}

static void *run(void *unused UNUSED)
{
    prctl(PR_SET_NAME, "dnprof-agent");
    uint64_t next_work = 0;
    uint64_t accept_after = 0;
    while (!stopping) {
        struct pollfd waits[CLIENT_LIMIT + 2] = {
            [CLIENT_LIMIT] = {clock_now() >= accept_after ? listener : -1, POLLIN, 0},
            [CLIENT_LIMIT + 1] = {wake_up, POLLIN, 0},
        };
        for (size_t i = 0; i < CLIENT_LIMIT; i++) {
            waits[i] = (struct pollfd){clients[i].socket, POLLIN, 0};
        }
        uint64_t wake_at = next_work;
        for_each_feature_with (timed_work) {
            uint64_t due = feature->timed_work();
            wake_at = MINIMUM(wake_at, due);
        }
        if (poll(waits, COUNT_OF(waits),
                 wake_at == UINT64_MAX ? -1 : clock_milliseconds_until(wake_at)) < 0) {
            clock_sleep(WORK_INTERVAL);
        }
        for (size_t i = 0; i < CLIENT_LIMIT && !stopping; i++) {
            if (waits[i].revents) {
                serve(&clients[i]);
            }
        }
        if (waits[CLIENT_LIMIT].revents) {
            int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
            if (socket >= 0) {
                admit(socket);
            } else {
                accept_after = clock_now() + WORK_INTERVAL; // out of descriptors: do not spin
            }
        }
        if (waits[CLIENT_LIMIT + 1].revents) {
            eventfd_read(wake_up, &(eventfd_t){0});
        }
        // To wake costs more than the work does, so that is done early if the thread is awake.
        if (!stopping &&
            (next_work == UINT64_MAX || clock_now() + WORK_INTERVAL / 2 >= next_work)) {
            bool more = do_periodic_work() || clock_now() < accept_after;
            next_work = more ? clock_now() + WORK_INTERVAL : UINT64_MAX;
        }
    }
    features_run(halt);
    ended = true;
    return NULL;
}

bool server_start(int own_listener, int launcher, bool at_start_up)
{
    listener = own_listener;
    stay_until = clock_now() + FIRST_CLIENT_WAIT;
    admit_from = at_start_up ? UINT64_MAX : clock_now() + ATTACH_COMPLETE_WAIT;
    for (size_t i = 0; i < CLIENT_LIMIT; i++) {
        clients[i] = (struct client){.socket = -1};
    }
    if (launcher >= 0) {
        clients[0] = (struct client){CLIENT_NEW, launcher, UINT64_MAX, true};
        launcher_holds = true;
        launcher_present = true;
    }
    wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_up >= 0 && !own_thread_start(&thread, STACK_SIZE, run, NULL)) {
        close(wake_up);
        wake_up = -1;
    }
    return wake_up >= 0;
}

void server_wake(void)
{
    eventfd_write(wake_up, 1);
}

void server_admit_clients(void)
{
    admits_clients = true;
}

static bool await_end(uint64_t deadline)
{
    while (!ended && clock_now() < deadline) {
        clock_sleep(200 * MICROSECOND);
    }
    return ended;
}

void server_await_resume(uint64_t deadline)
{
    struct launcher_wait wait = {.deadline = deadline};
    while (launcher_holds && !main_slot_is_expected() && !launcher_was_late) {
        launcher_was_late = !launcher_wait_turn(&wait);
    }
}

void server_await_launcher(uint64_t deadline)
{
    struct launcher_wait wait = {.deadline = deadline};
    while (launcher_present && launcher_wait_turn(&wait)) {
    }
}

bool server_stop(uint64_t deadline)
{
    if (atomic_exchange(&stopping, true)) {
        return false;
    }
    server_wake();
    return await_end(deadline) && pthread_join(thread, NULL) == 0;
}

void server_close(void)
{
    close(wake_up);
    for (unsigned i = 0; i < CLIENT_LIMIT; i++) {
        event_pipe_close(i, clock_now() + FEATURE_RELEASE_WAIT);
        if (clients[i].socket >= 0) {
            close(clients[i].socket);
        }
    }
}
