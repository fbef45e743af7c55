// Goes by the runtime's version, and by what the process has mapped.
#include "tools/counters/silence.h"

#include <string.h>

#include "base/buffer.h"
#include "process/proc.h"
#include "runtime/start_up.h"

// An application's own executable is named after its assembly, or holds the runtime itself.
static bool is_native_host(const struct target *target)
{
    CLEANUP(buffer_free) struct buffer maps = {0};
    CLEANUP(buffer_free) struct buffer assembly = {0};
    buffer_append_format(&assembly, "/%s.dll", target->executable);
    return strcmp(target->executable, "dotnet") != 0 &&
           proc_read(target_visible_pid(target), "maps", &maps) &&
           strstr(buffer_text(&maps), "/libcoreclr.so") &&
           !strstr(buffer_text(&maps), assembly.data);
}

const char *counter_silence_explain(const struct counter_wish *wish, const struct target *target)
{
    if (strcasecmp(wish->provider, "System.Runtime") != 0) {
        return NULL;
    }
    if (start_up_makes_counters_for_main_only(target) && is_native_host(target)) {
        return ": .NET 8 makes these counters only as it runs a Main method, and here a native "
               "program hosts it; move that to .NET 9 or later, or see `dnprof mem` and `dnprof "
               "top`";
    }
    return wish->name ? NULL
                      : ": the process does not run, or was built with EventSourceSupport off";
}
