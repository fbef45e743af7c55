// One function for each request, and the table that picks it.
#include "agent/host/requests.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/calls/tracer.h"
#include "agent/collect/activity.h"
#include "agent/collect/inventory.h"
#include "agent/collect/managed_code.h"
#include "agent/collect/native_code.h"
#include "agent/collect/open_waits.h"
#include "agent/collect/runtime_events.h"
#include "agent/collect/runtime_session.h"
#include "agent/collect/sampler.h"
#include "agent/collect/snapshot.h"
#include "agent/collect/survivors.h"
#include "agent/collect/thread_watch.h"
#include "agent/collect/tick_sources.h"
#include "agent/host/event_pipe.h"
#include "agent/host/hearing.h"
#include "agent/host/main_slot.h"
#include "agent/host/safe_memory.h"
#include "agent/plugins/plugins.h"
#include "agent/plugins/services_events.h"
#include "base/clock.h"
#include "base/macros.h"

struct call {
    unsigned client;
    union {
        struct wire_open_pipe open_pipe;
        struct wire_enable enable;
        struct wire_start_sampler start_sampler;
        struct wire_code_question question;
        struct wire_range range;
        struct wire_start_walker start_walker;
        struct wire_watch_threads watch_threads;
        struct wire_repeat_thread repeat_thread;
        struct wire_list_question list;
        struct wire_module_question module;
        struct wire_subjects subjects;
        struct wire_wait_question wait;
        struct wire_identity_question identity;
        struct wire_main_slot_request main_slot;
        struct wire_load_plugin load_plugin;
        struct wire_unload_plugin unload_plugin;
        struct wire_plugin_event_question plugin_event;
    } arguments;
    const char *text;
    struct reply *reply;
};

static uint64_t target_cpu_time(void)
{
    uint64_t own = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return clock_read(CLOCK_PROCESS_CPUTIME_ID) - own;
}

static enum wire_status open_pipe(struct call *call)
{
    struct wire_pipe pipe;
    call->reply->descriptor =
        event_pipe_open(call->client, call->arguments.open_pipe.capacity, &pipe);
    if (call->reply->descriptor < 0) {
        return reply_system_error(call->reply);
    }
    reply_set(call->reply, pipe);
    return WIRE_OK;
}

static enum wire_status enable(struct call *call)
{
    int number = event_pipe_enable(call->client, call->text, &call->arguments.enable);
    struct wire_provider provider = {(uint32_t)number};
    reply_set(call->reply, provider);
    return number >= 0 ? WIRE_OK : WIRE_NOT_FOUND;
}

static enum wire_status start_sampler(struct call *call)
{
    struct wire_sampler sampler = {.time_ns = clock_now(), .cpu_ns = target_cpu_time()};
    enum wire_status status = sampler_start(call->client, &call->arguments.start_sampler, &sampler);
    if (status == WIRE_SYSTEM_ERROR) {
        return reply_system_error(call->reply);
    }
    reply_set(call->reply, sampler);
    return status;
}

static enum wire_status stop_sampler(struct call *call)
{
    sampler_stop(call->client);
    return WIRE_OK;
}

static enum wire_status watch_threads(struct call *call)
{
    struct wire_thread_watch watch = {0};
    enum wire_status status =
        thread_watch_start(call->client, &call->arguments.watch_threads, &watch);
    reply_set(call->reply, watch);
    return status == WIRE_SYSTEM_ERROR ? reply_system_error(call->reply) : status;
}

static enum wire_status repeat_thread(struct call *call)
{
    thread_watch_repeat(call->client, call->arguments.repeat_thread.tid);
    return WIRE_OK;
}

static enum wire_status stop_watching(struct call *call)
{
    thread_watch_stop(call->client);
    return WIRE_OK;
}

static enum wire_status report_status(struct call *call)
{
    enum hearing hearing = hearing_check_routinely();
    struct wire_agent_status status = {
        .time_ns = clock_now(),
        .cpu_ns = target_cpu_time(),
        .lost_samples = sampler_lost(call->client),
        .libraries_unloaded = native_code_unload_count(),
        .deaf = hearing == HEARING_DEAF,
    };
    status.unsampled_threads = tick_sources_failures(&status.unsampled_error_number);
    reply_set(call->reply, status);
    return WIRE_OK;
}

static enum wire_status check_hearing(struct call *call UNUSED)
{
    return hearing_check_now() == HEARING_GOOD ? WIRE_OK : WIRE_DEAF;
}

static enum wire_status start_walker(struct call *call)
{
    return snapshot_start(call->client, &call->arguments.start_walker, call->text, call->reply);
}

static enum wire_status stop_walker(struct call *call)
{
    struct wire_walker_end end = {0};
    bool had_one = snapshot_stop(call->client, &end);
    reply_set(call->reply, end);
    return had_one ? WIRE_OK : WIRE_NOT_FOUND;
}

static enum wire_status find_code(struct call *call)
{
    const struct wire_code_question *question = &call->arguments.question;
    if (!(question->flags & WIRE_CODE_IN_IMAGE) &&
        native_code_describe(question->address, call->reply)) {
        return WIRE_OK;
    }
    return managed_code_describe(question, call->reply);
}

static enum wire_status map_il(struct call *call)
{
    return managed_code_map_il(&call->arguments.question, call->reply);
}

static enum wire_status read_memory(struct call *call)
{
    const struct wire_range *range = &call->arguments.range;
    void *bytes = reply_extend(call->reply, range->size);
    return bytes && safe_memory_read(range->address, bytes, range->size) ? WIRE_OK : WIRE_NOT_FOUND;
}

// Closing a descriptor drops the process's fcntl locks on that file, so clients ask only for code,
// its symbols and the kernel's files.
static enum wire_status open_file(struct call *call)
{
    struct stat status;
    if (stat(call->text, &status) != 0 || !S_ISREG(status.st_mode)) {
        return WIRE_NOT_FOUND;
    }
    call->reply->descriptor = open(call->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return call->reply->descriptor >= 0 ? WIRE_OK : reply_system_error(call->reply);
}

static enum wire_status find_symbol(struct call *call)
{
    struct wire_range symbol = {.address = (uintptr_t)dlsym(RTLD_DEFAULT, call->text)};
    reply_set(call->reply, symbol);
    return symbol.address ? WIRE_OK : WIRE_NOT_FOUND;
}

static enum wire_status report_activity(struct call *call)
{
    return activity_report(call->reply);
}

static enum wire_status list_modules(struct call *call)
{
    return inventory_list_modules(&call->arguments.list, call->reply);
}

static enum wire_status list_threads(struct call *call)
{
    return inventory_list_threads(&call->arguments.list, call->reply);
}

static enum wire_status describe_module(struct call *call)
{
    return inventory_describe_module(&call->arguments.module, call->reply);
}

static enum wire_status describe_emitted(struct call *call)
{
    return inventory_describe_emitted(&call->arguments.module, call->reply);
}

static enum wire_status prepare_events(struct call *call)
{
    return runtime_events_prepare(call->client, call->arguments.subjects.subjects, call->reply);
}

static enum wire_status start_events(struct call *call)
{
    return runtime_events_start(call->client, call->reply);
}

static enum wire_status stop_events(struct call *call)
{
    runtime_events_stop(call->client);
    return WIRE_OK;
}

static enum wire_status report_event_totals(struct call *call)
{
    runtime_events_report(call->client, call->reply);
    return WIRE_OK;
}

static enum wire_status sweep_survivors(struct call *call)
{
    return survivors_sweep(call->client, call->reply);
}

static enum wire_status find_open_wait(struct call *call)
{
    return open_waits_find(call->arguments.wait.first_slot, call->reply);
}

static enum wire_status identify(struct call *call)
{
    return managed_code_identify(&call->arguments.identity, call->reply);
}

static enum wire_status answer_main_slot(struct call *call)
{
    return main_slot_answer(&call->arguments.main_slot, call->reply);
}

static enum wire_status load_plugin(struct call *call)
{
    struct wire_plugin plugin;
    plugins_load(call->client, &call->arguments.load_plugin, call->text, &plugin);
    reply_append(call->reply, &plugin, sizeof plugin);
    return WIRE_OK;
}

static enum wire_status unload_plugin(struct call *call)
{
    return plugins_unload(call->text, call->arguments.unload_plugin.wait_ns, call->reply);
}

static enum wire_status list_plugins(struct call *call)
{
    return plugins_list(call->reply);
}

static enum wire_status await_throws(struct call *call)
{
    if (runtime_session_settle(clock_now() + 100 * MILLISECOND) == WIRE_LATER) {
        return WIRE_LATER;
    }
    errno = EBUSY; // the runtime has room for 64 sessions
    return runtime_session_lacks_throws() ? reply_system_error(call->reply) : WIRE_OK;
}

static enum wire_status select_plugin_events(struct call *call)
{
    return services_events_select(call->client, call->text, &call->arguments.enable);
}

static enum wire_status describe_plugin_event(struct call *call)
{
    return services_events_describe(call->arguments.plugin_event.number, call->reply);
}

static enum wire_status stop_plugin_events(struct call *call)
{
    services_events_stop(call->client);
    return WIRE_OK;
}

static enum wire_status report_plugin_event_totals(struct call *call)
{
    services_events_report(call->client, call->reply);
    return WIRE_OK;
}

static enum wire_status (*const handlers[])(struct call *) = {
    [WIRE_OPEN_PIPE] = open_pipe,
    [WIRE_ENABLE] = enable,
    [WIRE_START_SAMPLER] = start_sampler,
    [WIRE_STOP_SAMPLER] = stop_sampler,
    [WIRE_WATCH_THREADS] = watch_threads,
    [WIRE_REPEAT_THREAD] = repeat_thread,
    [WIRE_STOP_WATCHING] = stop_watching,
    [WIRE_STATUS] = report_status,
    [WIRE_START_WALKER] = start_walker,
    [WIRE_STOP_WALKER] = stop_walker,
    [WIRE_FIND_CODE] = find_code,
    [WIRE_IL_MAP] = map_il,
    [WIRE_READ] = read_memory,
    [WIRE_OPEN_FILE] = open_file,
    [WIRE_FIND_SYMBOL] = find_symbol,
    [WIRE_CHECK_HEARING] = check_hearing,
    [WIRE_ACTIVITY] = report_activity,
    [WIRE_LIST_MODULES] = list_modules,
    [WIRE_LIST_THREADS] = list_threads,
    [WIRE_DESCRIBE_MODULE] = describe_module,
    [WIRE_DESCRIBE_EMITTED] = describe_emitted,
    [WIRE_PREPARE_EVENTS] = prepare_events,
    [WIRE_START_EVENTS] = start_events,
    [WIRE_STOP_EVENTS] = stop_events,
    [WIRE_EVENT_TOTALS] = report_event_totals,
    [WIRE_SWEEP_SURVIVORS] = sweep_survivors,
    [WIRE_FIND_OPEN_WAIT] = find_open_wait,
    [WIRE_IDENTIFY] = identify,
    [WIRE_SELECT_PLUGIN_EVENTS] = select_plugin_events,
    [WIRE_DESCRIBE_PLUGIN_EVENT] = describe_plugin_event,
    [WIRE_STOP_PLUGIN_EVENTS] = stop_plugin_events,
    [WIRE_PLUGIN_EVENT_TOTALS] = report_plugin_event_totals,
    [WIRE_MAIN_SLOT] = answer_main_slot,
    [WIRE_LOAD_PLUGIN] = load_plugin,
    [WIRE_UNLOAD_PLUGIN] = unload_plugin,
    [WIRE_LIST_PLUGINS] = list_plugins,
    [WIRE_AWAIT_THROWS] = await_throws,
};

enum wire_status requests_answer(unsigned client, const struct wire_message *request,
                                 struct reply *reply)
{
    if (request->code >= WIRE_START_CALLS && request->code <= WIRE_STOP_CALLS) {
        return tracer_answer(client, request, reply);
    }
    if (request->code >= COUNT_OF(handlers) || !handlers[request->code]) {
        return WIRE_BAD_REQUEST;
    }
    struct cursor data = request->data;
    struct call call = {.client = client, .text = cursor_string(&data), .reply = reply};
    wire_read_struct(request->fixed, &call.arguments, sizeof call.arguments);
    return handlers[request->code](&call);
}
