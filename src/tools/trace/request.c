// Turns --providers, --profile and --clrevents into one session, by dotnet-trace's rules.
#include "tools/trace/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "output/console.h"
#include "tools/common/agent_guard.h"

#define DEFAULT_PROFILES "dotnet-common,dotnet-sampled-thread-time"
#define SAMPLER PROVIDER_SAMPLER ":F00000000000:4"
#define COMMAND_DETAILS                                                                            \
    "Command.Connection.ServerVersion;Command.CommandTimeout;Command.CommandType;"                 \
    "Command.Connection.ConnectionString;Command.Connection.Database;"                             \
    "Command.Connection.DataSource;Command.Connection.PacketSize\r\n"
#define SQL_CLIENT "SqlClientDiagnosticListener/System.Data.SqlClient.WriteCommand"
#define ENTITIES                                                                                   \
    "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command.Command"

static const struct trace_profile {
    const char *name;
    const char *description;
    const char *providers;
    uint64_t rundown_keywords;
} profiles[] = {
    {"dotnet-common", "GC, loader, JIT, exception and thread events",
     PROVIDER_RUNTIME ":100003801D:4", EVENTPIPE_DEFAULT_RUNDOWN},
    {"dotnet-sampled-thread-time", "stacks of all managed threads, running or not", SAMPLER,
     EVENTPIPE_DEFAULT_RUNDOWN},
    {"cpu-sampling", "the same samples with most runtime events; not CPU time",
     SAMPLER "," PROVIDER_RUNTIME ":14C14FCCBD:4", EVENTPIPE_DEFAULT_RUNDOWN},
    {"gc-verbose", "collections, sampled allocations, handles and exceptions",
     PROVIDER_RUNTIME ":8003:5", EVENTPIPE_DEFAULT_RUNDOWN},
    {"gc-collect", "collections alone, at the least cost",
     PROVIDER_RUNTIME ":1:4," PROVIDER_RUNTIME "Private:1:4", 0x1},
    {"database", "ADO.NET and Entity Framework commands, with connection strings",
     "System.Threading.Tasks.TplEventSource:80:4,"
     "Microsoft-Diagnostics-DiagnosticSource:3:5:FilterAndPayloadSpecs=\"" SQL_CLIENT
     "Before@Activity1Start:-Command;Command.CommandText;ConnectionId;Operation;" COMMAND_DETAILS
         SQL_CLIENT "After@Activity1Stop:\r\n" ENTITIES
     "Executing@Activity2Start:-Command.CommandText;Command;ConnectionId;IsAsync;"
     "Command.Connection.ClientConnectionId;" COMMAND_DETAILS ENTITIES "Executed@Activity2Stop:\"",
     EVENTPIPE_DEFAULT_RUNDOWN},
};

// The runtime provider's keywords, by bit.
static const struct event_group {
    const char *name;
    unsigned bit;
} groups[] = {
    {"gc", 0},
    {"gchandle", 1},
    {"assemblyloader", 2},
    {"fusion", 2},
    {"loader", 3},
    {"jit", 4},
    {"ngen", 5},
    {"startenumeration", 6},
    {"endenumeration", 7},
    {"security", 10},
    {"appdomainresourcemanagement", 11},
    {"jittracing", 12},
    {"interop", 13},
    {"contention", 14},
    {"exception", 15},
    {"threading", 16},
    {"jittedmethodiltonativemap", 17},
    {"overrideandsuppressngenevents", 18},
    {"type", 19},
    {"gcheapdump", 20},
    {"gcsampledobjectallocationhigh", 21},
    {"gcheapsurvivalandmovement", 22},
    {"gcheapcollect", 23},
    {"managedheadcollect", 23},
    {"managedheapcollect", 23},
    {"gcheapandtypenames", 24},
    {"gcsampledobjectallocationlow", 25},
    {"perftrack", 29},
    {"stack", 30},
    {"threadtransfer", 31},
    {"debugger", 32},
    {"monitoring", 33},
    {"codesymbols", 34},
    {"eventsource", 35},
    {"compilation", 36},
    {"compilationdiagnostic", 37},
    {"methoddiagnostic", 38},
    {"typediagnostic", 39},
    {"jitinstrumentationdata", 40},
    {"profiler", 41},
    {"waithandle", 42},
    {"allocationsampling", 43},
};

static bool parse_providers(void *field, const char *value, struct error *error)
{
    size_t before = ((provider_list *)field)->count;
    return provider_list_parse(field, value, error) &&
           (before > 0 || ((provider_list *)field)->count > 0 ||
            error_set(error, "no provider is named; write Name[:Keywords[:Level[:k=v;...]]]"));
}

static bool parse_profiles(void *field, const char *value, struct error *error)
{
    struct trace_request *request = field;
    CLEANUP(cleanup_free) char *copy = memory_copy_string(value);
    for (char *rest = copy, *name; (name = strtok_r(rest, ", ", &rest));) {
        const struct trace_profile *profile = profiles;
        while (strcasecmp(profile->name, name) != 0) {
            if (++profile == profiles + COUNT_OF(profiles)) {
                return error_set(error, "unknown profile '%s'; see `dnprof trace --help`", name);
            }
        }
        array_push(&request->profiles, profile);
    }
    return true;
}

static bool parse_groups(void *field, const char *value, struct error *error)
{
    CLEANUP(cleanup_free) char *copy = memory_copy_string(value);
    for (char *rest = copy, *name; (name = strsep(&rest, "+"));) {
        const struct event_group *group = groups;
        while (strcasecmp(group->name, name) != 0) {
            if (++group == groups + COUNT_OF(groups)) {
                return error_set(error,
                                 "'%s' is no group of runtime events; join those that `dnprof "
                                 "trace --help` lists with +",
                                 name);
            }
        }
        *(uint64_t *)field |= UINT64_C(1) << group->bit;
    }
    return true;
}

static bool parse_buffering(void *field UNUSED, const char *value, struct error *error)
{
    return strcasecmp(value, "drop") == 0 || strcmp(value, "0") == 0 ||
           error_set(error, ".NET 8, 9 and 10 have only Drop; to lose less, raise --buffersize");
}

#define FIELD(name) offsetof(struct trace_request, name)

const struct option_row trace_request_rows[] = {
    {"", "providers", "LIST", "Name[:Keywords[:Level[:k=v;...]]], with commas between",
     parse_providers, FIELD(session.providers)},
    {"", "profile", "LIST", "sets of providers; see below", parse_profiles, 0},
    {"", "clrevents", "LIST", "groups of runtime events, as in gc+exception", parse_groups,
     FIELD(clr_keywords)},
    {"", "clreventlevel", "LEVEL", "their level (default: Informational)", option_set_text,
     FIELD(clr_level)},
    {"", "buffersize", "MB", "the most that the target may buffer (default: 256, if it fits)",
     option_set_megabytes, FIELD(session.buffer_megabytes)},
    {"", "buffering-mode", "Drop", "drop events while that is full; the only mode", parse_buffering,
     0},
    {"", "rundown", OPTION_BOOL, "end with the names of all methods (default: true)",
     option_set_switch, FIELD(rundown)},
    {0},
};

// Whatever names a provider first decides its keywords and level.
static void add_unless_given(provider_list *list, const struct provider *provider,
                             const char *source)
{
    const struct provider *given = provider_list_find(list, provider->name);
    struct error impossible;
    if (!given) {
        provider_list_add(list, provider, &impossible);
    } else if ((provider->keywords & ~given->keywords) || provider->level > given->level) {
        console_say("%s is set already, so what %s asks of it is ignored", given->name, source);
    }
}

// dotnet/runtime#119014: the counters' first tick races with the start of the metrics.
static bool check_no_deadlock(const provider_list *list, struct error *error)
{
    static const char key[] = "EventCounterIntervalSec=";
    if (!provider_list_find(list, PROVIDER_METRICS)) {
        return true;
    }
    array_for_each (provider, list) {
        const char *setting = provider->arguments ? strstr(provider->arguments, key) : NULL;
        double seconds = setting ? strtod(setting + strlen(key), NULL) : 0;
        if (seconds > 0 && seconds < 1) {
            return error_set(error,
                             "an EventCounterIntervalSec under 1, together with "
                             "System.Diagnostics.Metrics, can deadlock the process; make it 1");
        }
    }
    return true;
}

bool trace_request_settle(struct trace_request *request, struct error *error)
{
    struct eventpipe_request *session = &request->session;
    session->guard = &agent_guard;
    struct provider runtime = {PROVIDER_RUNTIME, request->clr_keywords,
                               PROVIDER_LEVEL_INFORMATIONAL, NULL};
    if (request->clr_level && !provider_parse_level(request->clr_level, &runtime.level, error)) {
        return error_prefix(error, "--clreventlevel");
    }
    if (session->providers.count == 0 && request->profiles.count == 0 && !runtime.keywords) {
        parse_profiles(request, DEFAULT_PROFILES, error);
        session->can_forgo_sampler = true;
    }
    session->rundown_keywords =
        request->profiles.count == 0 || request->rundown.on ? EVENTPIPE_DEFAULT_RUNDOWN : 0;
    array_for_each (profile, &request->profiles) {
        CLEANUP(provider_list_free) provider_list its = {0};
        provider_list_parse(&its, (*profile)->providers, error);
        array_for_each (provider, &its) {
            add_unless_given(&session->providers, provider, (*profile)->name);
        }
        session->rundown_keywords |= (*profile)->rundown_keywords;
    }
    if (runtime.keywords) {
        add_unless_given(&session->providers, &runtime, "--clrevents");
    }
    if (request->rundown.given && !request->rundown.on) {
        session->rundown_keywords = 0;
    }
    return check_no_deadlock(&session->providers, error);
}

void trace_request_free(struct trace_request *request)
{
    provider_list_free(&request->session.providers);
    array_free(&request->profiles);
}

void trace_request_print_profiles(FILE *out, const char *indent, const char *gap)
{
    for (size_t index = 0; index < COUNT_OF(profiles); index++) {
        fprintf(out, "%s%-26s%s%s\n", indent, profiles[index].name, gap,
                profiles[index].description);
    }
}

void trace_request_print_details(FILE *out)
{
    fputs("Profiles; with no providers at all, the first two apply:\n", out);
    trace_request_print_profiles(out, "  ", "  ");
    fputs("\nGroups for --clrevents:\n ", out);
    for (size_t index = 0; index < COUNT_OF(groups); index++) {
        fprintf(out, " %s", groups[index].name);
    }
    fputc('\n', out);
}
