// Attaching: try the agent's socket, load the agent if nobody is there, and try again.
#include "link/agent.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/unicode.h"
#include "link/seccomp_trial.h"
#include "link/session_memory.h"
#include "process/proc.h"

#define ATTACH_WAIT (5 * SECOND)
#define AGENT_BYTES (2 * MEBIBYTE) // its file, its tables and its thread
#define UNLOAD_WAIT (800 * MILLISECOND)

enum {
    MOST_PLACEHOLDERS = 8
};

extern const char agent_library_start[], agent_library_end[];
extern const char placeholder_library_start[], placeholder_library_end[];

const char *agent_inherited_list(void)
{
    const char *enabled = getenv(AGENT_ENABLE_VARIABLE);
    return enabled && strtoul(enabled, NULL, 16) ? getenv(AGENT_LIST_VARIABLE) : NULL;
}

struct attach_library agent_library(void)
{
    return (struct attach_library){WIRE_AGENT_STEM, agent_library_start,
                                   (size_t)(agent_library_end - agent_library_start),
                                   WIRE_AGENT_CLSID};
}

struct attach_library agent_placeholder_library(void)
{
    return (struct attach_library){"dnprof-placeholder", placeholder_library_start,
                                   (size_t)(placeholder_library_end - placeholder_library_start),
                                   WIRE_AGENT_CLSID};
}

static struct wire_attach socket_place(const struct target *target)
{
    struct wire_attach attach = {.size = sizeof attach};
    snprintf(attach.socket_name, sizeof attach.socket_name, WIRE_SOCKET_NAME_FORMAT,
             target->inner_pid, (unsigned long long)target->start_time);
    snprintf(attach.socket_folder, sizeof attach.socket_folder, "%s", target->temp_path);
    return attach;
}

// So little may come out of the reserve, or `dnprof mem` could not tell what has filled a pod.
static bool has_room_for_agent(const struct target *target, struct error *error)
{
    CLEANUP(budget_close) struct budget budget = {0};
    session_memory_open_budget(&budget, target);
    return budget_room(&budget) >= 2 * AGENT_BYTES ||
           budget_refuse(&budget, "dnprof's agent", AGENT_BYTES, error);
}

struct link *agent_connect(const struct target *target, struct error *error)
{
    if (!target->attachable) {
        *error = target->reason;
        return NULL;
    }
    struct wire_attach attach = socket_place(target);
    struct attach_library library = agent_library();
    uint64_t deadline = clock_now() + ATTACH_WAIT;
    bool has_loaded = false;
    for (unsigned declines = 0; target_check_running(target, error);) {
        int socket = target_connect(target, attach.socket_name, SOCK_SEQPACKET, deadline, error);
        bool retry = true;
        uint32_t hresult;
        if (socket >= 0) {
            struct link *link = link_open(socket, target, &retry, error);
            if (link) {
                link->has_loaded_for_good =
                    has_loaded && mappings_have_musl(process_list_mappings(&link->process));
                return link;
            }
        } else if ((error->number != ENOENT && error->number != ECONNREFUSED) ||
                   !has_room_for_agent(target, error) || !seccomp_trial_of_agent(target, error)) {
            return NULL;
        } else if (attach_load_library(target, &library, &attach, sizeof attach, deadline, &hresult,
                                       error)) {
            has_loaded = true;
            error_set(error, "its agent loaded but does not answer; try again");
            if (clock_now() < deadline) {
                continue;
            }
        } else if (hresult != ATTACH_DECLINED) {
            retry = false;
        } else {
            // Most often another dnprof's agent came first.
            retry = ++declines < 3;
            CLEANUP(buffer_free) struct buffer folder = {0};
            utf8_append_printable(&folder, target->temp_path);
            error_set(error,
                      "the agent could not make its socket in %s; see that the folder is "
                      "writable and the process has descriptors to spare",
                      buffer_text(&folder));
        }
        if (!retry || clock_now() >= deadline) {
            return NULL;
        }
        clock_sleep(10 * MILLISECOND);
    }
    return NULL;
}

bool agent_restore_notifications(struct link *link, struct error *error)
{
    if (link->placeholders >= MOST_PLACEHOLDERS) {
        return error_set(error, "other profilers' failures or detaches have stopped the runtime's "
                                "notifications; restart the process");
    }
    struct attach_library library = agent_placeholder_library();
    uint32_t hresult;
    if (!attach_load_library(link->target, &library, "", 1, clock_now() + ATTACH_WAIT, &hresult,
                             error)) {
        return false;
    }
    link->placeholders++;
    link_request(link, WIRE_CHECK_CALLBACKS, NULL, 0, NULL);
    return true;
}

bool agent_owes_placeholder_notice(struct link *link)
{
    bool owes = link->placeholders && !link->has_told_of_placeholders;
    link->has_told_of_placeholders |= owes;
    return owes;
}

static bool is_agent_mapped(const struct target *target)
{
    CLEANUP(buffer_free) struct buffer maps = {0};
    proc_read(target_visible_pid(target), "maps", &maps);
    return strstr(buffer_text(&maps), "/" WIRE_AGENT_STEM "-") != NULL;
}

static bool await_unload(struct link *link)
{
    uint64_t deadline = clock_now() + UNLOAD_WAIT;
    while (!link->is_broken && clock_now() < deadline) {
        link_wait(link, deadline);
    }
    // It hangs up just before it is unmapped. One that is still seen after that is the next one.
    deadline = clock_now() + 50 * MILLISECOND;
    while (link->is_broken && is_agent_mapped(link->target) && clock_now() < deadline) {
        clock_sleep(MILLISECOND);
    }
    return link->is_broken;
}

bool agent_await_detach(struct link *link, struct error *notice)
{
    uint32_t status = link->detach_status;
    if (status == WIRE_IN_USE && link->has_loaded_for_good) {
        return error_set(notice, "the agent stays loaded for the next run: musl cannot unload it");
    }
    // What holds it up is most often one collection.
    bool is_leaving = status == WIRE_OK || status == WIRE_LATER;
    if (status == WIRE_IN_USE || (is_leaving && await_unload(link))) {
        return true;
    }
    if (status == LINK_BROKEN) {
        // A dying process closes its sockets a moment before it becomes a zombie.
        for (int i = 0; i < 100 && target_is_alive(link->target); i++) {
            clock_sleep(2 * MILLISECOND);
        }
    }
    if (!target_is_alive(link->target)) {
        attach_remove_socket(link->target, socket_place(link->target).socket_name);
        return true;
    }
    if (status == WIRE_HANDLER_HELD) {
        return error_set(notice, "the agent stays loaded, and idle: another library has put its "
                                 "signal handler over the agent's");
    }
    if (status == WIRE_NO_CALLBACKS) {
        return error_set(notice, "the agent stays loaded, and idle: after another profiler's "
                                 "failure or detach, the runtime would crash in unloading it");
    }
    return error_set(notice, "the agent has not unloaded yet; it will as soon as the process has "
                             "run for long enough to make that safe");
}

uint32_t agent_request_detach(struct link *link)
{
    struct error ignored;
    while (!link->has_requested_detach) {
        link->detach_status = link_request(link, WIRE_LEAVE, NULL, 0, NULL);
        link->has_requested_detach = link->detach_status != WIRE_NO_CALLBACKS ||
                                     !agent_restore_notifications(link, &ignored);
    }
    return link->detach_status;
}
