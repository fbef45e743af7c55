// No handle is destroyed while a stand-in for the runtime is suspended, or may be.
#include <pthread.h>
#include <stdatomic.h>

#include "agent/clr/com.h"
#include "agent/clr/info.h"
#include "agent/events/handle_guard.h"
#include "agent/host/dispatch.h"
#include "agent/host/heartbeat.h"
#include "agent/host/profiler.h"
#include "agent/host/rcu.h"
#include "base/macros.h"
#include "unit.h"

// Slots, counted from corprof.idl.
enum {
    CALLBACK_SUSPEND_FINISHED = 43,
    CALLBACK_RESUME_STARTED = 45,
    CALLBACK_PROVIDER_CREATED = 96,
    INFO_DO_STACK_SNAPSHOT = 36,
    INFO_SET_EVENT_MASK2 = 82,
    INFO_CREATE_PROVIDER = 104,
    INFO_DESTROY_HANDLE = 109,
    INFO_OBJECT_FROM_HANDLE = 110,
    INFO_SLOTS,
};

static atomic_bool lacks_callbacks, is_scanning, is_done;
static atomic_uint destroyed, destroyed_in_a_scan, scans, providers;
static uint64_t busy_ns;

static void call_back(size_t slot)
{
    ((hresult(*)(void *))profiler_methods[slot])(NULL);
}

static hresult set_event_mask(void *self UNUSED, uint32_t low UNUSED, uint32_t high UNUSED)
{
    return CLR_OK;
}

static hresult do_stack_snapshot(void *self UNUSED, clr_id thread UNUSED, void *visit UNUSED,
                                 uint32_t flags UNUSED, void *data UNUSED, void *context UNUSED,
                                 uint32_t context_size UNUSED)
{
    // CORPROF_E_INCONSISTENT_WITH_FLAGS
    return lacks_callbacks ? (hresult)0x80131374 : CLR_INVALID_ARGUMENT;
}

static hresult create_provider(void *self UNUSED, const clr_char *name UNUSED, clr_id *provider)
{
    *provider = 1;
    providers++;
    if (!lacks_callbacks) {
        ((hresult(*)(void *, clr_id))profiler_methods[CALLBACK_PROVIDER_CREATED])(NULL, 1);
    }
    return CLR_OK;
}

static hresult destroy_handle(void *self UNUSED, clr_id handle UNUSED)
{
    unsigned scans_before = scans;
    clock_sleep(20 * MICROSECOND);
    for (uint64_t end = clock_now() + busy_ns; clock_now() < end;) {
    }
    // One that had just ended may yet be counted.
    destroyed_in_a_scan += is_scanning || scans > scans_before + 1;
    destroyed++;
    return CLR_OK;
}

static hresult object_from_handle(void *self UNUSED, clr_id handle, clr_id *object)
{
    *object = handle * 2;
    return CLR_OK;
}

static void keep_object(void *kept, clr_id object)
{
    *(clr_id *)kept = object;
}

static int set_up(void **state UNUSED)
{
    static const com_method methods[INFO_SLOTS] = {
        [INFO_DO_STACK_SNAPSHOT] = (com_method)do_stack_snapshot,
        [INFO_SET_EVENT_MASK2] = (com_method)set_event_mask,
        [INFO_CREATE_PROVIDER] = (com_method)create_provider,
        [INFO_DESTROY_HANDLE] = (com_method)destroy_handle,
        [INFO_OBJECT_FROM_HANDLE] = (com_method)object_from_handle,
    };
    static const com_method *info = methods;
    clr_info = (void *)&info;
    rcu_setup();
    heartbeat_start_checking(false);
    return !(heartbeat_setup() && handle_guard_setup());
}

TEST(waits_for_a_sign_that_the_runtime_runs)
{
    assert_false(handle_guard_destroy(8, 0));
    handle_guard_note_running();
    assert_true(handle_guard_destroy(8, 0));
    call_back(CALLBACK_SUSPEND_FINISHED);
    assert_false(handle_guard_destroy(8, clock_now() + MILLISECOND));
    call_back(CALLBACK_RESUME_STARTED);
    assert_true(handle_guard_destroy(8, 0));

    lacks_callbacks = true;
    assert_int_equal(heartbeat_check_now(), WIRE_NO_CALLBACKS);
    assert_false(handle_guard_destroy(8, 0));
    lacks_callbacks = false;
    assert_int_equal(heartbeat_check_now(), WIRE_OK);
    assert_false(handle_guard_destroy(8, 0));
    assert_int_equal(destroyed, 2);
}

TEST(reading_in_a_quiet_process_leaves_no_provider)
{
    handle_guard_note_running();
    while (handle_guard_has_proof()) {
        clock_sleep(100 * MILLISECOND);
    }
    unsigned before = providers;
    clr_id object = 0;
    assert_true(handle_guard_read(8, 0, keep_object, &object));
    assert_int_equal(object, 16);
    assert_int_equal(providers, before);
    assert_true(handle_guard_destroy(8, 0));
    assert_int_equal(providers, before + 1);
}

TEST(a_recent_callback_does_not_hide_their_loss)
{
    clr_id object = 0;
    handle_guard_note_running();
    assert_int_equal(heartbeat_check_now(), WIRE_OK);
    lacks_callbacks = true;
    assert_false(handle_guard_destroy(8, 0));
    assert_false(handle_guard_read(8, 0, keep_object, &object));
    lacks_callbacks = false;
    assert_int_equal(heartbeat_check_now(), WIRE_OK);
}

static void *collect(void *unused UNUSED)
{
    while (!is_done) {
        call_back(CALLBACK_SUSPEND_FINISHED);
        is_scanning = true;
        clock_sleep(100 * MICROSECOND);
        is_scanning = false;
        call_back(CALLBACK_RESUME_STARTED);
        scans++;
        clock_sleep(100 * MICROSECOND);
    }
    return NULL;
}

TEST(a_suspension_waits_for_the_handle_that_is_going)
{
    pthread_t collector;
    assert_int_equal(pthread_create(&collector, NULL, collect, NULL), 0);
    while (scans < 200 || destroyed < 200) {
        handle_guard_destroy(8, UINT64_MAX);
    }
    // It goes on waiting for a thread that could run.
    busy_ns = 1500 * MILLISECOND;
    assert_true(handle_guard_destroy(8, UINT64_MAX));
    is_done = true;
    pthread_join(collector, NULL);
    assert_int_equal(destroyed_in_a_scan, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_for_a_sign_that_the_runtime_runs),
        cmocka_unit_test(reading_in_a_quiet_process_leaves_no_provider),
        cmocka_unit_test(a_recent_callback_does_not_hide_their_loss),
        cmocka_unit_test(a_suspension_waits_for_the_handle_that_is_going),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
