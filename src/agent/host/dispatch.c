// The profiler's method table, and the fan-out behind it.
#include "agent/host/dispatch.h"

#include <errno.h>
#include <stdatomic.h>

#include "agent/clr/com.h"
#include "agent/clr/info.h"
#include "agent/host/evacuation.h"
#include "agent/host/lifecycle.h"
#include "base/macros.h"

static const struct collector *_Atomic collectors[32];
static _Atomic size_t slots_used;

bool dispatch_apply_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < slots_used; i++) {
        const struct collector *collector = collectors[i];
        mask |= collector ? collector->mask : 0;
    }
    return clr_set_event_mask2(clr_info, (uint32_t)mask, (uint32_t)(mask >> 32)) == CLR_OK;
}

bool dispatch_add(const struct collector *collector)
{
    size_t slot = 0;
    while (slot < slots_used && collectors[slot]) {
        slot++;
    }
    if (slot == COUNT_OF(collectors)) {
        return false;
    }
    collectors[slot] = collector;
    slots_used = MAXIMUM(slots_used, slot + 1);
    if (!dispatch_apply_mask()) {
        collectors[slot] = NULL;
        return false;
    }
    return true;
}

void dispatch_remove(const struct collector *collector)
{
    for (size_t i = 0; i < slots_used; i++) {
        if (collectors[i] == collector) {
            collectors[i] = NULL;
        }
    }
    dispatch_apply_mask();
}

#define DEFINE_FAN_OUT(name, event_mask, count, ...)                                               \
    static hresult fan_out_##name(void *self UNUSED CLR_PARAMETERS_##count(__VA_ARGS__))           \
    {                                                                                              \
        int saved_errno = errno;                                                                   \
        struct evacuation_counter *counter = evacuation_enter();                                   \
        for (size_t i = 0; i < slots_used; i++) {                                                  \
            const struct collector *collector = collectors[i];                                     \
            if (collector && (collector->mask & (event_mask)) && collector->name) {                \
                collector->name(collector->context CLR_ARGUMENTS_##count);                         \
            }                                                                                      \
        }                                                                                          \
        evacuation_leave(counter);                                                                 \
        errno = saved_errno;                                                                       \
        return CLR_OK;                                                                             \
    }
CLR_CALLBACKS(CLR_SKIP, DEFINE_FAN_OUT, CLR_SKIP)

#define LIFE_SLOT(name, ...) (com_method) lifecycle_##name,
#define EVENT_SLOT(name, ...) (com_method) fan_out_##name,
#define NEVER_SLOT(name) (com_method) com_ignore,

const com_method *com_profiler_methods(void)
{
    static const com_method methods[] = {COM_UNKNOWN_METHODS,
                                         CLR_CALLBACKS(LIFE_SLOT, EVENT_SLOT, NEVER_SLOT)};
    _Static_assert(COUNT_OF(methods) == CLR_CALLBACK_SLOT_COUNT, "a slot is missing");
    return methods;
}
