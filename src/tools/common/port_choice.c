// Goes from the target on a command line to a running EventPipe session.
#include "tools/common/port_choice.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "process/proc.h"
#include "runtime/rundown.h"
#include "tools/common/child.h"
#include "tools/common/spelling.h"

#define POLL_TIME (20 * MILLISECOND)
#define CONNECT_TIME (10 * SECOND)

static bool parse_pid(void *field, const char *value, struct error *error)
{
    return target_choice_rows[0].parse(field, value, error);
}

static bool parse_name(void *field, const char *value, struct error *error)
{
    return target_choice_rows[1].parse(field, value, error);
}

#define FIELD(name) offsetof(struct port_choice, name)

const struct option_row port_choice_rows[] = {
    {"p", "process-id", "PID", "the target's pid", parse_pid, FIELD(target.pid)},
    {"", "pid", "PID", "the same", parse_pid, FIELD(target.pid)},
    {"n", "name", "NAME", "the target's name, as `dnprof ps` shows it", parse_name,
     FIELD(target.name)},
    {"", "diagnostic-port", "P", "wait for a runtime at the path P; or P,connect", option_set_text,
     FIELD(diagnostic_port)},
    {"", "dport", "P", "the same", option_set_text, FIELD(diagnostic_port)},
    {"", "resume-runtime", OPTION_BOOL, "let a waiting runtime start (default: true)",
     option_set_switch, FIELD(resume_runtime)},
    {"", "show-child-io", OPTION_BOOL, "give COMMAND dnprof's input and output", option_set_flag,
     FIELD(show_child_io)},
    {0},
};

const struct option_row port_choice_running_rows[] = {
    {"p", "process-id", "PID", "the target's pid", parse_pid, FIELD(target.pid)},
    {"n", "name", "NAME", "the target's name, as `dnprof ps` shows it", parse_name,
     FIELD(target.name)},
    {"", "diagnostic-port", "P", "PATH,connect: the process that listens there", option_set_text,
     FIELD(diagnostic_port)},
    {"", "dport", "P", "the same", option_set_text, FIELD(diagnostic_port)},
    {0},
};

static const char *port_mode(const char *text)
{
    const char *comma = strchr(text, ',');
    return comma ? comma + 1 : "listen";
}

bool port_choice_settle(struct port_choice *choice, const struct operands *operands,
                        struct error *error)
{
    choice->command = operands->command;
    if (!target_choice_settle(&choice->target, operands, error)) {
        return false;
    }
    if (choice->show_child_io && !choice->command) {
        return error_set(error, "--show-child-io needs a command to launch: `-- COMMAND`");
    }
    const char *text = choice->diagnostic_port;
    if (text && (choice->command || choice->target.pid || choice->target.name)) {
        return error_set(error, "--diagnostic-port is a target of its own; give no pid, name or "
                                "command with it");
    }
    return !text ||
           (text[0] != ',' && (strcasecmp(port_mode(text), "listen") == 0 ||
                               strcasecmp(port_mode(text), "connect") == 0)) ||
           error_set(error, "'%s' is not a diagnostic port; give PATH, PATH,listen or PATH,connect",
                     text);
}

static bool await_runtime(const struct port_choice *choice, struct port *port, struct error *error)
{
    while (!port_await(port, clock_now() + POLL_TIME)) {
        int status;
        if (interrupt_requested()) {
            return error_set(error, "interrupted before a .NET runtime had connected");
        }
        if (choice->command && waitpid(port->child, &status, WNOHANG) > 0) {
            port->child = 0;
            return error_set(error,
                             "%s ended with status %d, and no .NET runtime in it had connected; "
                             "see that it runs a .NET program, with DOTNET_EnableDiagnostics on",
                             choice->command[0],
                             WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        }
    }
    return true;
}

static bool open_named_port(const struct port_choice *choice, struct port *port,
                            struct error *error)
{
    CLEANUP(cleanup_free) char *address = memory_copy_string(choice->diagnostic_port);
    address[strcspn(address, ",")] = '\0';
    const char *path = address;
    if (strncasecmp(path, "uds://", 6) == 0) {
        path = strchrnul(path + 6, '/');
    } else if (strncasecmp(path, "uds:", 4) == 0) {
        path += 4;
    }
    if (strcasecmp(port_mode(choice->diagnostic_port), "connect") == 0) {
        return port_open_path(port, path, error);
    }
    if (!port_listen(port, path, error)) {
        return false;
    }
    console_say("waiting for a runtime that is started with DOTNET_DiagnosticPorts=%s", path);
    return await_runtime(choice, port, error);
}

static bool open_port(const struct port_choice *choice, struct port *port, struct error *error)
{
    if (choice->command) {
        enum port_streams shown =
            choice->stdout_is_taken ? PORT_STREAMS_OFF_STDOUT : PORT_STREAMS_SHARED;
        return port_launch(port, choice->command,
                           choice->show_child_io ? shown : PORT_STREAMS_HIDDEN, error) &&
               await_runtime(choice, port, error);
    }
    if (choice->diagnostic_port) {
        return open_named_port(choice, port, error);
    }
    if (!target_choice_find(&choice->target, &port->target, error)) {
        return false;
    }
    while (proc_is_younger(port->target.start_time, choice->least_age_ns) &&
           !interrupt_requested()) {
        clock_sleep(10 * MILLISECOND);
    }
    return true;
}

bool port_choice_find_pid(const struct port_choice *choice, pid_t *pid, struct error *error)
{
    const char *text = choice->diagnostic_port;
    if (text && strcasecmp(port_mode(text), "connect") != 0) {
        return error_set(error,
                         "the process must be running already; give the port as PATH,connect");
    }
    CLEANUP(port_close) struct port port = PORT_CLOSED;
    if (!open_port(choice, &port, error)) {
        return false;
    }
    *pid = port.target.pid;
    if (!text) {
        return true;
    }
    CLEANUP(cleanup_close) int connection = port_connect(&port, clock_now() + CONNECT_TIME, error);
    if (connection < 0) {
        return false;
    }
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    *pid = peer.pid;
    return *pid > 0 || error_set(error,
                                 "the process at %s is in another PID namespace; run dnprof in "
                                 "that, or give the pid that `dnprof ps` shows",
                                 port.path);
}

bool port_choice_start(const struct port_choice *choice, const struct eventpipe_request *request,
                       struct port *port, struct eventpipe *session, struct error *error)
{
    bool resume = !choice->resume_runtime.given || choice->resume_runtime.on;
    port->stays_held = !resume;
    if (!open_port(choice, port, error)) {
        return false;
    }
    if (!choice->command && !choice->diagnostic_port) {
        target_choice_announce(&port->target);
    }
    if (port->was_late) {
        console_say("dnprof was stopped as the command started, so its start is missing");
    }
    if (choice->has_users_names) {
        spelling_correct(&request->providers, port);
    }
    struct eventpipe_request fitted = *request;
    fitted.has_lean_rundown = rundown_is_lean(&port->target);
    bool has_started = eventpipe_start(session, port, &fitted, error);
    if (has_started && (!resume || port_resume(port, error))) {
        return true;
    }
    // An application that waits at our port would otherwise never start.
    if (!has_started && resume && port->kind == PORT_KIND_REVERSE && !port->child &&
        port_resume(port, &(struct error){0})) {
        console_say("the process runs on without a session");
    }
    return port->target.pid
               ? error_prefix(error, "cannot trace %s (%d)", port->target.name, port->target.pid)
               : false;
}

static uint64_t choose_end(const struct eventpipe *session, uint64_t planned_end)
{
    if (session->stop_reason.message[0] || session->is_abandoned) {
        return planned_end;
    }
    return session->stop_time ? 0 : session->ended ? UINT64_MAX : planned_end;
}

int port_choice_finish(struct port *port, struct eventpipe *session, uint64_t planned_end)
{
    uint64_t end = choose_end(session, port->stays_held ? 0 : planned_end);
    eventpipe_close(session);
    int status = port->child ? child_finish(port->child, end, port->has_own_group) : 0;
    port_close(port);
    *port = PORT_CLOSED;
    return status;
}
