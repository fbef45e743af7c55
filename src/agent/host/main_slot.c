// A main profiler that fails to initialise breaks the runtime's count of notification profilers
// (hearing.h). So this one is refused before it is created, or else succeeds.
#include "agent/host/main_slot.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "agent/clr/info.h"
#include "agent/host/dispatch.h"
#include "agent/host/lifecycle.h"
#include "agent/host/masks.h"
#include "agent/host/own_library.h"
#include "base/macros.h"

static _Atomic enum wire_main_slot_state state;
static atomic_bool wants_no_background_gc;
static _Atomic hresult gc_result;

static bool is_promised(void)
{
    const char *enabled = getenv("CORECLR_ENABLE_PROFILING");
    return masks_is_starting() && !clr_main_info && enabled && *enabled &&
           strcmp(enabled, "0") != 0 && getenv("CORECLR_PROFILER");
}

static bool change_state(enum wire_main_slot_state from, enum wire_main_slot_state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

bool main_slot_expect(void)
{
    if (is_promised()) {
        return false;
    }
    change_state(WIRE_MAIN_SLOT_NOT_OURS, WIRE_MAIN_SLOT_EXPECTED);
    return true;
}

bool main_slot_is_expected(void)
{
    return state == WIRE_MAIN_SLOT_EXPECTED;
}

bool main_slot_renounce(void)
{
    change_state(WIRE_MAIN_SLOT_EXPECTED, WIRE_MAIN_SLOT_NOT_OURS);
    return state == WIRE_MAIN_SLOT_NOT_OURS;
}

// NULL if the agent has begun to leave: the profiler then stays inert.
static void *arrive(void *unknown)
{
    return change_state(WIRE_MAIN_SLOT_EXPECTED, WIRE_MAIN_SLOT_HELD) ? clr_info_acquire(unknown)
                                                                      : NULL;
}

static hresult initialize(void *self UNUSED, void *unknown)
{
    void *info = arrive(unknown);
    if (info) {
        masks_note_starting(info);
        clr_main_info = info;
        lifecycle_hold_start_up();
    }
    return CLR_OK;
}

// Setting the GC flag here turns background GC off, and waits for one that is running for as long
// as the attach request allows. It stays off when the flag is cleared, so it can be set again.
static hresult initialize_for_attach(void *self UNUSED, void *unknown, const void *data UNUSED,
                                     uint32_t size UNUSED)
{
    void *info = arrive(unknown);
    if (info && wants_no_background_gc) {
        gc_result = clr_set_event_mask2(info, CLR_MASK_GC, 0);
        clr_set_event_mask2(info, 0, 0);
    }
    clr_main_info = info;
    return CLR_OK;
}

static hresult load_as_notification_only(void *self UNUSED, clr_bool *answer)
{
    *answer = false;
    return CLR_OK;
}

com_object *main_slot_profiler(void)
{
    // The runtime raises these in both slots.
    static const enum clr_callback heard_elsewhere[] = {
        CLR_CALLBACK_shutdown,
        CLR_CALLBACK_attach_complete,
        CLR_CALLBACK_detach_succeeded,
        CLR_CALLBACK_garbage_collection_started,
        CLR_CALLBACK_garbage_collection_finished,
    };
    static com_method methods[CLR_CALLBACK_SLOT_COUNT];
    static com_object object = methods;
    if (!main_slot_is_expected()) {
        return NULL;
    }
    memcpy(methods, dispatch_methods, sizeof methods);
    for (size_t i = 0; i < COUNT_OF(heard_elsewhere); i++) {
        methods[heard_elsewhere[i]] = (com_method)com_ignore;
    }
    methods[CLR_CALLBACK_initialize] = (com_method)initialize;
    methods[CLR_CALLBACK_initialize_for_attach] = (com_method)initialize_for_attach;
    methods[CLR_CALLBACK_load_as_notification_only] = (com_method)load_as_notification_only;
    return &object;
}

enum wire_status main_slot_answer(const struct wire_main_slot_request *request, struct reply *reply)
{
    struct wire_main_slot slot = {
        .state = clr_main_info ? WIRE_MAIN_SLOT_HELD : WIRE_MAIN_SLOT_NOT_OURS,
        .is_starting = masks_is_starting(),
        .gc_result = gc_result,
    };
    if (request->expect && slot.state != WIRE_MAIN_SLOT_HELD) {
        wants_no_background_gc = request->no_background_gc;
        slot.state = main_slot_expect() ? WIRE_MAIN_SLOT_EXPECTED : WIRE_MAIN_SLOT_PROMISED;
    }
    reply_set(reply, slot);
    const char *path = own_library_path();
    if (!path) {
        return WIRE_NOT_FOUND;
    }
    reply_append(reply, path, strlen(path) + 1);
    return WIRE_OK;
}
