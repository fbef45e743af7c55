// Obtains the runtime's interfaces.
#include "agent/clr/info.h"

void *clr_info;
void *_Atomic clr_main_info;

void *clr_info_acquire(void *unknown)
{
    static const struct clr_guid info12 = {
        0x27b24ccd, 0x1cb1, 0x47c5, {0x96, 0xee, 0x98, 0x19, 0x0d, 0xc3, 0x09, 0x59}};
    void *info = NULL;
    return clr_query_interface(unknown, &info12, &info) == CLR_OK ? info : NULL;
}

bool clr_is_emitted(clr_id module)
{
    uint32_t flags = 0;
    clr_get_module_info2(clr_info, module, &(uintptr_t){0}, 0, &(uint32_t){0}, NULL, &(clr_id){0},
                         &flags);
    return flags & CLR_MODULE_DYNAMIC;
}

void *clr_open_emitted_metadata(clr_id module)
{
    static const struct clr_guid import = {
        0x7dac8207, 0xd3ae, 0x4c75, {0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44}};
    void *metadata = NULL;
    return clr_get_module_metadata(clr_info, module, 0, &import, &metadata) == CLR_OK ? metadata
                                                                                      : NULL;
}
