// A stand-in for an APM agent: it takes the main profiler slot, owns SIGPROF and counts exceptions.
// With APM_DECLINE set its Initialize fails, as a real one's does for a process that it skips.
// With APM_SUSPEND set it suspends the runtime over and over, as one that samples stacks does.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define E_NOINTERFACE 0x80004002U
#define E_FAIL 0x80004005U

// Slots, counted from corprof.idl.
enum {
    SLOT_QUERY_INTERFACE = 0,
    FACTORY_CREATE_INSTANCE = 3,
    FACTORY_SLOTS = 5,
    CALLBACK_INITIALIZE = 3,
    CALLBACK_EXCEPTION_THROWN = 54,
    CALLBACK_INITIALIZE_FOR_ATTACH = 80,
    CALLBACK3_SLOTS = 83,
    INFO_SET_EVENT_MASK = 16,
    INFO_SUSPEND_RUNTIME = 97,
    INFO_RESUME_RUNTIME = 98,
};

enum {
    MONITOR_EXCEPTIONS = 0x40,
};

// The first field of an interface's GUID is enough to tell these apart.
#define CALLBACK2_ID 0x8A8CC829U
#define CALLBACK3_ID 0x4FD2ED52U

struct object {
    void **slots;
};

atomic_long apm_ticks;
atomic_long apm_exceptions;

static void *factory_slots[FACTORY_SLOTS];
static void *callback_slots[CALLBACK3_SLOTS];
static struct object factory = {factory_slots};
static struct object callback = {callback_slots};

static uint32_t succeed(void)
{
    return 0;
}

static void count_tick(int signal)
{
    (void)signal;
    apm_ticks++;
}

static uint32_t count_exception(void)
{
    apm_exceptions++;
    return 0;
}

static uint32_t query_callback(struct object *self, const uint32_t *id, struct object **result)
{
    *result = *id == CALLBACK2_ID || *id == CALLBACK3_ID ? self : NULL;
    return *result ? 0 : E_NOINTERFACE;
}

static void *suspend_for_ever(void *argument)
{
    struct object *info = argument;
    uint32_t (*suspend)(struct object *) = info->slots[INFO_SUSPEND_RUNTIME];
    uint32_t (*resume)(struct object *) = info->slots[INFO_RESUME_RUNTIME];
    for (;;) {
        // With no rest after a refusal, it starts at the very moment at which another profiler
        // ends.
        if (suspend(info) == 0) {
            if (resume(info) != 0) {
                fputs("apm: cannot resume\n", stderr);
            }
            usleep(1000);
        }
    }
    return NULL;
}

static uint32_t initialize(struct object *self, struct object *info)
{
    (void)self;
    if (getenv("APM_DECLINE")) {
        fputs("apm: declined\n", stderr);
        return E_FAIL;
    }
    pthread_t thread;
    if (getenv("APM_SUSPEND") && pthread_create(&thread, NULL, suspend_for_ever, info) != 0) {
        return E_FAIL;
    }
    struct sigaction action = {.sa_handler = count_tick, .sa_flags = SA_RESTART};
    struct itimerval every_10_ms = {{0, 10000}, {0, 10000}};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &every_10_ms, NULL);
    uint32_t (*set_event_mask)(struct object *, uint32_t) = info->slots[INFO_SET_EVENT_MASK];
    return set_event_mask(info, MONITOR_EXCEPTIONS);
}

static uint32_t create_instance(struct object *self, void *outer, const uint32_t *id,
                                struct object **result)
{
    (void)self;
    (void)outer;
    return query_callback(&callback, id, result);
}

uint32_t DllGetClassObject(const void *class_id, const void *interface_id, struct object **result)
{
    (void)class_id;
    (void)interface_id;
    for (int slot = 0; slot < FACTORY_SLOTS; slot++) {
        factory_slots[slot] = succeed;
    }
    for (int slot = 0; slot < CALLBACK3_SLOTS; slot++) {
        callback_slots[slot] = succeed;
    }
    factory_slots[FACTORY_CREATE_INSTANCE] = create_instance;
    callback_slots[SLOT_QUERY_INTERFACE] = query_callback;
    callback_slots[CALLBACK_INITIALIZE] = initialize;
    callback_slots[CALLBACK_INITIALIZE_FOR_ATTACH] = initialize;
    callback_slots[CALLBACK_EXCEPTION_THROWN] = count_exception;
    *result = &factory;
    return 0;
}
