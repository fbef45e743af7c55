// Keeps a module's id and uses it in a timer, and tells of what happens by making files in the
// working folder. Its argument picks what else it does:
//   stick       keeps its timer from returning until the file "release" exists
//   handles     makes handles at the first exception, and destroys most of them in its timer
#include <dnprof/services.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ASK(service, ...) host->services->service(host, __VA_ARGS__)

enum {
    HANDLES = 400,
    LEFT_BEHIND = 10,
};

static bool sticks, makes_handles;
static dnprof_module_id kept;
static uintptr_t handles[HANDLES];
static atomic_bool has_thrown, has_handles;

static void tell(const char *event, const char *detail)
{
    char path[64];
    snprintf(path, sizeof path, "%s%s", event, detail);
    close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
}

static void use_id(const struct dnprof_host *host, const char *place)
{
    char name[512];
    enum dnprof_result result = ASK(module_name, kept, name, sizeof name);
    tell(place, result == DNPROF_OK ? " named" : result == DNPROF_WRONG_CONTEXT ? " refused" : "");
}

static bool tick(void *context)
{
    const struct dnprof_host *host = context;
    size_t count;
    if (!kept) {
        ASK(list_modules, &kept, 1, &count);
    }
    use_id(host, "timer");
    while (sticks && access("release", F_OK) != 0) {
        usleep(2000);
    }
    if (atomic_exchange(&has_handles, false)) {
        for (size_t i = LEFT_BEHIND; i < HANDLES; i++) {
            ASK(destroy_handle, handles[i]);
        }
        tell("twice ",
             ASK(destroy_handle, handles[LEFT_BEHIND]) == DNPROF_INVALID ? "invalid" : "");
    }
    return true;
}

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    sticks = strcmp(arguments, "stick") == 0;
    makes_handles = strcmp(arguments, "handles") == 0;
    if (makes_handles && host->set_mask(host, DNPROF_MASK_EXCEPTIONS | DNPROF_MASK_GC) != 0) {
        return "no GC mask";
    }
    return ASK(start_timer, 5000000, tick, (void *)host) == DNPROF_OK ? NULL : "no timer";
}

static void thrown(const struct dnprof_host *host, dnprof_object_id exception)
{
    if (makes_handles && !atomic_exchange(&has_thrown, true)) {
        for (size_t i = 0; i < HANDLES; i++) {
            ASK(create_handle, exception, &handles[i]);
        }
        has_handles = true;
    }
}

static void handle_destroyed(const struct dnprof_host *host, dnprof_handle_id handle)
{
    (void)host;
    (void)handle;
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    tell("destroyed by ", thread);
}

static void module_unload_started(const struct dnprof_host *host, dnprof_module_id module)
{
    (void)host;
    (void)module;
    tell("module unloaded", "");
}

static void stopping(const struct dnprof_host *host)
{
    use_id(host, "stopping");
}

static void detach(const struct dnprof_host *host)
{
    use_id(host, "detach");
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_MODULES, .start = start, .stopping = stopping, .detach = detach,
              .module_unload_started = module_unload_started, .exception_thrown = thrown,
              .handle_destroyed = handle_destroyed);
