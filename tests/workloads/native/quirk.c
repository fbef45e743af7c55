// A plug-in that hears of exceptions, and tells of what happens by making files in the working
// folder. Its argument picks what else it does:
//   fail        does not start
//   leave       asks for its unload at the first exception
//   switch      asks for JIT callbacks instead, and tries for some that it cannot have
//   stick       keeps the first thread that throws until the file "release" exists
//   hold        keeps the first background GC from ending until then
//   cross       hears of transitions, and does nothing
#include <dnprof/plugin.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static char quirk[16];
static atomic_bool has_acted;
static atomic_long *_Atomic exceptions; // freed by `detach`, so that a later callback crashes

static void tell(const char *event)
{
    close(open(event, O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
}

static void wait_for_release(void)
{
    tell("held");
    while (access("release", F_OK) != 0) {
        usleep(2000);
    }
}

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    snprintf(quirk, sizeof quirk, "%s", arguments);
    if (strcmp(quirk, "fail") == 0) {
        return "told to fail";
    }
    if (strcmp(quirk, "hold") == 0) {
        host->set_mask(host, DNPROF_MASK_BASIC_GC);
    } else if (strcmp(quirk, "cross") == 0 && host->set_mask(host, DNPROF_MASK_TRANSITIONS) != 0) {
        return "no transitions";
    }
    tell("started");
    exceptions = calloc(1, sizeof *exceptions);
    return exceptions ? NULL : "out of memory";
}

static void thrown(const struct dnprof_host *host, const struct dnprof_throw *what)
{
    ++*exceptions;
    if (atomic_exchange(&has_acted, true)) {
        return;
    }
    tell("heard");
    if (strcmp(quirk, "leave") == 0) {
        host->request_unload(host);
    } else if (strcmp(quirk, "stick") == 0) {
        wait_for_release();
    } else if (strcmp(quirk, "switch") == 0 && host->set_mask(host, DNPROF_MASK_JIT) == DNPROF_OK &&
               host->set_mask(host, DNPROF_MASK_GC) == DNPROF_NEEDS_MAIN_SLOT &&
               host->set_mask(host, DNPROF_MASK_TRANSITIONS) == DNPROF_NEEDS_START_UP &&
               host->set_mask(host, DNPROF_MASK_EXCEPTIONS) == DNPROF_UNSAFE &&
               host->set_mask(host, UINT64_C(1) << 63) == DNPROF_INVALID) {
        tell("switched");
    }
}

static void compiling(const struct dnprof_host *host, dnprof_function_id function, dnprof_bool safe)
{
    tell("compiled");
}

static void collected(const struct dnprof_host *host)
{
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    if (strcmp(thread, ".NET BGC") == 0 && !atomic_exchange(&has_acted, true)) {
        wait_for_release();
    }
}

static void cross(const struct dnprof_host *host, dnprof_function_id function, uint32_t reason)
{
}

static void detach(const struct dnprof_host *host)
{
    free(atomic_exchange(&exceptions, NULL));
    tell("detached");
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_THROWS, .start = start, .detach = detach, .thrown = thrown,
              .jit_started = compiling, .gc_finished = collected, .managed_to_native = cross,
              .native_to_managed = cross);
