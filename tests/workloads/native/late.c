// A COM profiler that attaches to the main slot. It prints its client data, which also says what it
// does: one of `refusals`, "detach", or "wait" for a file named "go". With any other data it stays.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Slots, counted from corprof.idl.
enum {
    FACTORY_CREATE_INSTANCE = 3,
    CALLBACK_INITIALIZE_FOR_ATTACH = 80,
    CALLBACK_ATTACH_COMPLETE = 81,
    CALLBACK3_SLOTS = 83,
    INFO_REQUEST_DETACH = 58,
};

// {1a7e0123-4567-89ab-cdef-0123456789ab}
static const struct {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
} clsid = {0x1a7e0123, 0x4567, 0x89ab, {0xcd, 0xef, 0x01, 0x23, 0x45, 0x67, 0x89, 0xab}};

static const struct {
    const char *data;
    uint32_t hresult;
} refusals[] = {{"decline", 0x80131375}, {"not-late", 0x80004001}, {"own-code", 0x80041234}};

static void *factory_slots[CALLBACK3_SLOTS], *callback_slots[CALLBACK3_SLOTS];
static void **factory = factory_slots, **callback = callback_slots;
static void ***leaving;

static uint32_t succeed(void)
{
    return 0;
}

// The first word of an id tells ICorProfilerCallback2 and 3 from the rest.
static uint32_t query(void *self, const uint32_t *id, void **result)
{
    *result = *id == 0x8a8cc829 || *id == 0x4fd2ed52 ? self : NULL;
    return *result ? 0 : 0x80004002;
}

static uint32_t initialize_for_attach(void *self, void ***info, const char *bytes, uint32_t size)
{
    (void)self;
    char data[256];
    snprintf(data, sizeof data, "%.*s", (int)size, size ? bytes : "");
    fprintf(stderr, "late: %u bytes: %s\n", size, data);
    while (strcmp(data, "wait") == 0 && access("go", F_OK) != 0) {
        usleep(5000);
    }
    leaving = strcmp(data, "detach") == 0 ? info : NULL;
    for (size_t index = 0; index < sizeof refusals / sizeof *refusals; index++) {
        if (strcmp(data, refusals[index].data) == 0) {
            return refusals[index].hresult;
        }
    }
    return 0;
}

static uint32_t attach_complete(void)
{
    if (leaving) {
        ((uint32_t(*)(void *, uint32_t))(*leaving)[INFO_REQUEST_DETACH])(leaving, 300);
    }
    fputs("late: attached\n", stderr);
    return 0;
}

static uint32_t create_instance(void *self, void *outer, const uint32_t *id, void **result)
{
    (void)self;
    (void)outer;
    return query(&callback, id, result);
}

uint32_t DllGetClassObject(const void *class_id, const void *interface_id, void **result)
{
    (void)interface_id;
    if (memcmp(class_id, &clsid, sizeof clsid) != 0) {
        return 0x80040111;
    }
    // The runtime calls this for a second attach too, while the first instance is in use.
    if (!callback_slots[0]) {
        for (int slot = 0; slot < CALLBACK3_SLOTS; slot++) {
            factory_slots[slot] = callback_slots[slot] = succeed;
        }
        factory_slots[FACTORY_CREATE_INSTANCE] = create_instance;
        callback_slots[0] = query;
        callback_slots[CALLBACK_INITIALIZE_FOR_ATTACH] = initialize_for_attach;
        callback_slots[CALLBACK_ATTACH_COMPLETE] = attach_complete;
    }
    *result = &factory;
    return 0;
}
