// Brings the agent's parts up and takes them down. Whatever goes wrong at the start, it declines to
// load and leaves nothing behind.
#include "agent/host/lifecycle.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/calls/tracer.h"
#include "agent/clr/com.h"
#include "agent/clr/info.h"
#include "agent/collect/activity.h"
#include "agent/collect/runtime_events.h"
#include "agent/collect/runtime_session.h"
#include "agent/collect/sampler.h"
#include "agent/collect/thread_watch.h"
#include "agent/collect/unloads.h"
#include "agent/host/departure.h"
#include "agent/host/dispatch.h"
#include "agent/host/endpoint.h"
#include "agent/host/evacuation.h"
#include "agent/host/hearing.h"
#include "agent/host/main_slot.h"
#include "agent/host/masks.h"
#include "agent/host/own_library.h"
#include "agent/host/safe_memory.h"
#include "agent/host/server.h"
#include "agent/plugins/plugins.h"
#include "agent/plugins/services_events.h"
#include "base/clock.h"
#include "base/macros.h"
#include "wire/message.h"

#define RESUME_WAIT (10 * SECOND)
#define LAST_NAMES_WAIT SECOND
#define SHUTDOWN_WAIT (200 * MILLISECOND)

// The same file, loaded a second time, shares these globals with the first.
static bool has_started;
static bool was_launched;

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
    evacuation_setup();
    clr_info = clr_info_acquire(info);
    bool at_start_up = !name;
    masks_note_starting(at_start_up ? clr_info : NULL);
    if (clr_info && safe_memory_open() && hearing_setup() && unloads_setup() && activity_setup() &&
        sampler_setup() && thread_watch_setup() && runtime_events_setup() &&
        services_events_setup() && server_start(listener, launcher, at_start_up)) {
        return CLR_OK;
    }
    own_library_release();
    safe_memory_close();
    endpoint_close();
    return CLR_FAILED;
}

com_object *com_find_profiler(const struct clr_guid *class_id)
{
    static const uint8_t main_class[] = WIRE_MAIN_CLSID;
    static com_object agent = dispatch_methods;
    if (memcmp(class_id, main_class, sizeof main_class) != 0) {
        return &agent;
    }
    if (was_launched) {
        own_library_remove(); // the runtime has now opened it for the last time
    }
    return main_slot_profiler();
}

static void await_throws(uint64_t deadline)
{
    while (runtime_session_lacks_throws() && clock_now() < deadline) {
        clock_sleep(200 * MICROSECOND);
    }
}

void lifecycle_hold_start_up(void)
{
    hearing_postpone_checking();
    plugins_load_from_environment();
    await_throws(clock_now() + RESUME_WAIT);
    server_await_resume(clock_now() + RESUME_WAIT);
    masks_note_starting(NULL);
    hearing_start_checking(true);
    server_open_doors();
}

hresult lifecycle_load_as_notification_only(void *self, clr_bool *answer)
{
    return com_load_as_notification_only(self, answer);
}

// At start-up. A launched command's children inherit the variables; they find nobody listening, and
// decline, unless the agent is always on.
hresult lifecycle_initialize(void *self UNUSED, void *info)
{
    const char *launch_socket = getenv(WIRE_LAUNCH_VARIABLE);
    int launcher = launch_socket ? endpoint_connect(launch_socket) : -1;
    const char *always_on = getenv(WIRE_ALWAYS_ON_VARIABLE);
    if (always_on && strcmp(always_on, "1") == 0) {
        departure_forbid();
    } else if (launcher < 0) {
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
        hearing_start_checking(false);
        result = start(info, attach.socket_folder, attach.socket_name, -1);
    }
    own_library_remove();
    return result;
}

hresult lifecycle_attach_complete(void *self UNUSED)
{
    server_open_doors();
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
    return CLR_OK;
}

// The process is exiting. A process that dnprof launched waits while its last samples are named;
// no other waits for a client.
hresult lifecycle_shutdown(void *self UNUSED)
{
    plugins_shut_down();
    hearing_stop_checking();
    runtime_session_abandon();
    sampler_announce_exit();
    tracer_announce_exit();
    server_await_launcher(clock_now() + LAST_NAMES_WAIT);
    server_stop(clock_now() + SHUTDOWN_WAIT);
    endpoint_close();
    return CLR_OK;
}
