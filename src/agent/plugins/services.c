// The table of services.
#include "agent/plugins/services.h"

#include "base/macros.h"

const struct dnprof_services *const services_table = NULL;

bool services_release(struct plugin *plugin UNUSED, uint64_t deadline UNUSED)
{
    return true;
}
