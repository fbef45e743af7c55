// Keeps the library of an unloaded plug-in mapped while a recording runs: the stacks of its last
// events pass through its code, and the client has yet to unwind them. None of that code runs.
#include <dlfcn.h>

#include "agent/plugins/services_state.h"

enum {
    LINGERING_LIMIT = 16 // then the oldest goes
};

static void *_Atomic libraries[LINGERING_LIMIT];
static _Atomic unsigned next;

static void replace(unsigned slot, void *library)
{
    void *former = atomic_exchange(&libraries[slot % LINGERING_LIMIT], library);
    if (former) {
        dlclose(former);
    }
}

void services_linger(void *library)
{
    replace(next++, library);
    services_end_lingering();
}

void services_end_lingering(void)
{
    for (unsigned slot = 0; slot < LINGERING_LIMIT && !services_events_are_selected(); slot++) {
        replace(slot, NULL);
    }
}
