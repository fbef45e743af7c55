// The least COM profiler that hears of transitions, as a yardstick. It is a notification profiler
// unless BARE_MAIN is set.
#include <stdint.h>
#include <stdlib.h>

// Slots, counted from corprof.idl.
enum {
    INITIALIZE = 3,
    SET_EVENT_MASK = 16,
    LOAD_AS_NOTIFICATION_ONLY = 97,
    MONITOR_CODE_TRANSITIONS = 0x800,
};

static int nothing(void)
{
    return 0;
}

static int give_self(void *self, const void *id __attribute__((unused)), void **result)
{
    *result = self;
    return 0;
}

static int initialize(void *self __attribute__((unused)), int (***info)(void *, uint32_t))
{
    return (*info)[SET_EVENT_MASK](info, MONITOR_CODE_TRANSITIONS);
}

static int choose_slot(void *self __attribute__((unused)), int *is_notification_only)
{
    *is_notification_only = !getenv("BARE_MAIN");
    return 0;
}

static int create(void *self __attribute__((unused)), void *outer __attribute__((unused)),
                  const void *id, void **result)
{
    static void *methods[] = {give_self,
                              nothing,
                              nothing,
                              initialize,
                              [INITIALIZE + 1 ... LOAD_AS_NOTIFICATION_ONLY - 1] = nothing,
                              choose_slot};
    static void **profiler = methods;
    return give_self(&profiler, id, result);
}

int DllGetClassObject(const void *class_id __attribute__((unused)), const void *id, void **result)
{
    static void *methods[] = {give_self, nothing, nothing, create, nothing};
    static void **factory = methods;
    return give_self(&factory, id, result);
}
