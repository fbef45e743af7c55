// Brings the agent's parts up and takes them down. Whatever goes wrong at the start, it declines to
// load and leaves nothing behind.
#include "agent/host/lifecycle.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/clr/com.h"
#include "agent/clr/info.h"
#include "agent/host/detach.h"
#include "agent/host/feature.h"
#include "agent/host/heartbeat.h"
#include "agent/host/launcher.h"
#include "agent/host/masks.h"
#include "agent/host/rcu.h"
#include "agent/host/server.h"
#include "agent/host/thread_exit.h"
#include "agent/system/endpoint.h"
#include "agent/system/loaded_libraries.h"
#include "agent/system/own_library.h"
#include "agent/system/own_stack.h"
#include "agent/system/safe_memory.h"
#include "base/clock.h"
#include "base/macros.h"
#include "wire/message.h"
#include "wire/plugins.h"

#define RESUME_WAIT (10 * SECOND)
#define LAST_NAMES_WAIT SECOND
#define SHUTDOWN_WAIT (200 * MILLISECOND)

// The same file, loaded a second time, shares these globals with the first.
static bool has_started;
static bool was_launched;
static bool shares_file; // with the other processes of a launched command

static bool start_features(void)
{
    for_each_feature_with (start) {
        if (!feature->start()) {
            return false;
        }
    }
    return true;
}

static hresult start(void *info, const char *folder, const char *name, int launcher)
{
    if (has_started) {
        return CLR_CANCEL_ACTIVATION;
    }
    int listener = endpoint_open(folder, name);
    if (listener < 0) {
        return CLR_CANCEL_ACTIVATION;
    }
    has_started = true;
    own_library_hold();
    rcu_setup();
    own_stack_setup();
    clr_info = clr_info_acquire(info);
    bool at_start_up = !name;
    masks_note_starting(at_start_up ? clr_info : NULL);
    if (clr_info && safe_memory_open() && loaded_libraries_setup() && heartbeat_setup() &&
        thread_exit_setup() && start_features() && server_start(listener, launcher, at_start_up)) {
        return CLR_OK;
    }
    own_library_release();
    safe_memory_close();
    endpoint_close();
    return CLR_FAILED;
}

void lifecycle_note_last_load(void)
{
    if (was_launched && !shares_file) {
        own_library_remove();
    }
}

static void leave_shared_file(void)
{
    if (shares_file) {
        own_library_remove_if_abandoned();
    }
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && strcmp(value, "1") == 0;
}

void lifecycle_hold_start_up(void)
{
    heartbeat_postpone_checking();
    features_run(hold_start_up);
    server_await_resume(clock_now() + RESUME_WAIT);
    masks_note_starting(NULL);
    heartbeat_start_checking(true);
    server_admit_clients();
}

// At start-up. A launched command's children inherit the variables; those that find nobody
// listening decline, unless the agent is always on.
hresult lifecycle_initialize(void *self UNUSED, void *info)
{
    const char *launch_socket = getenv(WIRE_LAUNCH_VARIABLE);
    int launcher = launch_socket ? launcher_connect(launch_socket) : -1;
    bool is_always_on = is_set(WIRE_ALWAYS_ON_VARIABLE);
    shares_file = is_set(WIRE_CHILDREN_VARIABLE) && (launcher >= 0 || !is_always_on);
    if (is_always_on) {
        detach_forbid();
    } else if (launcher < 0) {
        leave_shared_file();
        return CLR_CANCEL_ACTIVATION;
    }
    const char *folder = getenv("TMPDIR");
    hresult result = start(info, folder && *folder ? folder : "/tmp", NULL, launcher);
    if (result == CLR_OK) {
        was_launched = launcher >= 0;
        lifecycle_hold_start_up();
    } else if (launcher >= 0) {
        close(launcher);
    }
    return result;
}

hresult lifecycle_initialize_for_attach(void *self UNUSED, void *info, const void *data,
                                        uint32_t size)
{
    struct wire_attach attach;
    wire_read_struct(cursor_make(data, size), &attach, sizeof attach);
    attach.socket_name[sizeof attach.socket_name - 1] = '\0';
    attach.socket_folder[sizeof attach.socket_folder - 1] = '\0';
    hresult result = CLR_CANCEL_ACTIVATION;
    if (attach.socket_name[0]) {
        heartbeat_start_checking(false);
        result = start(info, attach.socket_folder, attach.socket_name, -1);
    }
    own_library_remove();
    return result;
}

hresult lifecycle_attach_complete(void *self UNUSED)
{
    server_admit_clients();
    return CLR_OK;
}

// The library is unmapped when this returns, so the thread must have ended, however long it takes.
hresult lifecycle_detach_succeeded(void *self UNUSED)
{
    if (server_stop(UINT64_MAX)) {
        safe_memory_close();
        endpoint_close();
        server_close();
    }
    leave_shared_file();
    return CLR_OK;
}

// The process is exiting. A process that dnprof launched waits while its last samples are named;
// no other waits for a client.
hresult lifecycle_shutdown(void *self UNUSED)
{
    features_run(shutdown);
    heartbeat_stop_checking();
    features_run(process_exiting);
    server_await_launcher(clock_now() + LAST_NAMES_WAIT);
    server_stop(clock_now() + SHUTDOWN_WAIT);
    endpoint_close();
    leave_shared_file();
    return CLR_OK;
}
