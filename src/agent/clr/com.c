// The class factory and IUnknown.
#include "agent/clr/com.h"

#include "base/macros.h"

// The first word of each id is enough to tell them apart.
enum {
    INTERFACE_UNKNOWN = 0,
    INTERFACE_CLASS_FACTORY = 1
};
static const uint32_t callback_interfaces[] = {
    0x176fbed1, 0x8a8cc829, 0x4fd2ed52, 0x7b63b2e3, 0x8dfba405, 0xfc13df4b,
    0xf76a2dba, 0x5bed9b15, 0x27583ec3, 0xcec5b60e, 0x42350846,
};

// The runtime loads one profiler at a time.
static com_object *profiler;
static com_object factory;

hresult com_query_interface(void *self, const struct clr_guid *interface, void **object)
{
    bool known = interface->first == INTERFACE_UNKNOWN;
    if (self != &factory) {
        for (size_t i = 0; i < COUNT_OF(callback_interfaces); i++) {
            known |= interface->first == callback_interfaces[i];
        }
    } else {
        known |= interface->first == INTERFACE_CLASS_FACTORY;
    }
    *object = known ? self : NULL;
    return known ? CLR_OK : CLR_NO_INTERFACE;
}

uint32_t com_count_reference(void *self UNUSED)
{
    return 1;
}

hresult com_ignore(void)
{
    return CLR_OK;
}

hresult com_load_as_notification_only(void *self UNUSED, clr_bool *answer)
{
    *answer = true;
    return CLR_OK;
}

static hresult create_instance(void *self UNUSED, void *outer UNUSED,
                               const struct clr_guid *interface, void **object)
{
    return com_query_interface(profiler, interface, object);
}

static const com_method factory_methods[] = {
    COM_UNKNOWN_METHODS, (com_method)create_instance,
    (com_method)com_ignore, // LockServer
};
static com_object factory = factory_methods;

__attribute__((visibility("default"))) hresult
DllGetClassObject(const struct clr_guid *class_id, const struct clr_guid *interface, void **object);

hresult DllGetClassObject(const struct clr_guid *class_id, const struct clr_guid *interface,
                          void **object)
{
    profiler = com_find_profiler(class_id);
    return profiler ? com_query_interface(&factory, interface, object) : CLR_NO_CLASS;
}
