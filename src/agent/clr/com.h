// The COM boilerplate of a notification-only profiler whose objects are static: the class factory,
// DllGetClassObject and IUnknown. The library that links it defines com_profiler_methods().
#pragma once

#include "agent/clr/abi.h"

typedef void (*com_method)(void);

// The table of CLR_CALLBACK_SLOT_COUNT methods, which starts with COM_UNKNOWN_METHODS.
const com_method *com_profiler_methods(void);

hresult com_query_interface(void *self, const struct clr_guid *interface, void **object);
uint32_t com_count_reference(void *self);
hresult com_ignore(void);
hresult com_load_as_notification_only(void *self, clr_bool *answer);

#define COM_UNKNOWN_METHODS                                                                        \
    (com_method) com_query_interface, (com_method)com_count_reference,                             \
        (com_method)com_count_reference
