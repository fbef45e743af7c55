// The classes and sizes of objects, and weak handles to them. A plug-in's handle is a slot in its
// table, counted from 1, so that one that it leaves behind can be destroyed.
#include <stdlib.h>

#include "agent/clr/info.h"
#include "agent/plugins/services_state.h"

enum {
    WEAK_HANDLE = 1,
    MARK_BITS = 7,
};

#define HAS_COMPONENTS UINT32_C(0x80000000)

// The start of a MethodTable, which is what a ClassID and an object's first word point to.
struct class_head {
    uint32_t flags; // with HAS_COMPONENTS, the low half is the size of one
    uint32_t base_size;
};

struct object_head {
    uintptr_t class_id;
    uint32_t component_count;
};

static enum dnprof_result check(const struct dnprof_host *host, uintptr_t id, const void *answer)
{
    if (!services_allow(host, MAY_TOUCH_OBJECTS)) {
        return DNPROF_WRONG_CONTEXT;
    }
    return id && answer ? DNPROF_OK : DNPROF_INVALID;
}

enum dnprof_result service_object_class(const struct dnprof_host *host, uintptr_t object,
                                        uintptr_t *class_id)
{
    enum dnprof_result result = check(host, object, class_id);
    if (result != DNPROF_OK) {
        return result;
    }
    // The runtime does not count a profiler's own suspension as a safe time to look at objects.
    if (services_allow(host, HOLDS_SUSPENSION)) {
        *class_id = ((const struct object_head *)object)->class_id & ~(uintptr_t)MARK_BITS;
        return DNPROF_OK;
    }
    return services_result(clr_get_class_from_object(clr_info, object, class_id));
}

enum dnprof_result service_object_size(const struct dnprof_host *host, uintptr_t object,
                                       size_t *size)
{
    enum dnprof_result result = check(host, object, size);
    if (result != DNPROF_OK) {
        return result;
    }
    if (!services_allow(host, HOLDS_SUSPENSION)) {
        return services_result(clr_get_object_size2(clr_info, object, size));
    }
    const struct object_head *head = (const void *)object;
    const struct class_head *type = (const void *)(head->class_id & ~(uintptr_t)MARK_BITS);
    size_t each = type->flags & HAS_COMPONENTS ? (uint16_t)type->flags : 0;
    *size = type->base_size + (each ? each * head->component_count : 0);
    return DNPROF_OK;
}

static _Atomic clr_id *handle_table(struct services *services)
{
    _Atomic clr_id *table = services->handles;
    if (table) {
        return table;
    }
    _Atomic clr_id *fresh = calloc(HANDLE_LIMIT, sizeof *fresh);
    if (!atomic_compare_exchange_strong(&services->handles, &table, fresh)) {
        free((void *)fresh);
    }
    return services->handles;
}

enum dnprof_result service_create_handle(const struct dnprof_host *host, uintptr_t object,
                                         uintptr_t *handle)
{
    enum dnprof_result result = check(host, object, handle);
    if (result != DNPROF_OK || !services_allow(host, MAY_CREATE_HANDLES)) {
        return result != DNPROF_OK ? result : DNPROF_WRONG_CONTEXT;
    }
    struct services *services = services_of(host);
    _Atomic clr_id *table = handle_table(services);
    clr_id made;
    result = table ? services_result(clr_create_handle(clr_info, object, WEAK_HANDLE, &made))
                   : DNPROF_NO_MEMORY;
    if (result != DNPROF_OK) {
        return result;
    }
    for (size_t tries = 0; tries < HANDLE_LIMIT; tries++) {
        uint32_t slot = services->next_handle++ % HANDLE_LIMIT;
        clr_id empty = 0;
        if (atomic_compare_exchange_strong(&table[slot], &empty, made)) {
            *handle = slot + 1;
            return DNPROF_OK;
        }
    }
    clr_destroy_handle(clr_info, made);
    return DNPROF_NO_MEMORY;
}

static _Atomic clr_id *find_slot(struct services *services, uintptr_t handle)
{
    return services->handles && handle - 1 < HANDLE_LIMIT ? &services->handles[handle - 1] : NULL;
}

enum dnprof_result service_handle_object(const struct dnprof_host *host, uintptr_t handle,
                                         uintptr_t *object)
{
    _Atomic clr_id *slot = find_slot(services_of(host), handle);
    clr_id held = slot ? *slot : 0;
    enum dnprof_result result = check(host, held, object);
    return result == DNPROF_OK ? services_result(clr_get_object_from_handle(clr_info, held, object))
                               : result;
}

static enum dnprof_result destroy(_Atomic clr_id *slot)
{
    clr_id held = slot && *slot ? atomic_exchange(slot, 0) : 0;
    if (!held) {
        return DNPROF_INVALID;
    }
    hresult result = clr_destroy_handle(clr_info, held);
    if (result < 0) {
        *slot = held;
    }
    return services_result(result);
}

enum dnprof_result service_destroy_handle(const struct dnprof_host *host, uintptr_t handle)
{
    return destroy(find_slot(services_of(host), handle));
}

void services_destroy_handles(struct services *services)
{
    for (uintptr_t handle = 1; services->handles && handle <= HANDLE_LIMIT; handle++) {
        destroy(find_slot(services, handle));
    }
    free((void *)services->handles);
    services->handles = NULL;
}
