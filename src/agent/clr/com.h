// The COM boilerplate of a profiler whose objects are static: the class factory, DllGetClassObject
// and IUnknown. The library that links it defines com_find_profiler().
#pragma once

#include "agent/clr/abi.h"

typedef void (*com_method)(void);
typedef const com_method *com_object; // is a pointer to its methods

// An object with CLR_CALLBACK_SLOT_COUNT methods, which start with COM_UNKNOWN_METHODS. NULL
// refuses the load before the runtime has given it a slot, which leaves no trace.
com_object *com_find_profiler(const struct clr_guid *class_id);

hresult com_query_interface(void *self, const struct clr_guid *interface, void **object);
uint32_t com_count_reference(void *self);
hresult com_ignore(void);
hresult com_load_as_notification_only(void *self, clr_bool *answer);

#define COM_UNKNOWN_METHODS                                                                        \
    (com_method) com_query_interface, (com_method)com_count_reference,                             \
        (com_method)com_count_reference
