// The agent rings a doorbell when a module loads. With hooks it holds that module until we have
// answered; with ReJIT we look for what is new in the runtime's list.
#include "tools/calls/tracing.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <strings.h>
#include <sys/epoll.h>

#include "base/memory.h"
#include "process/proc.h"
#include "tools/calls/selection.h"
#include "wire/runtime.h"

#define CLOCK_SOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

enum {
    MODULE_LIMIT = 1 << 20,
    ENVIRONMENT_LIMIT = 8 << 20,
};

static bool list_modules(struct tracing *tracing, struct map *ids, struct error *error)
{
    for (struct wire_list_question question = {0}; question.skipped < MODULE_LIMIT;) {
        uint32_t status = selection_ask(tracing, WIRE_LIST_MODULES, &question, sizeof question);
        if (status != WIRE_OK) {
            return link_explain(tracing->link, status, error);
        }
        struct cursor *data = &tracing->link->reply.data;
        for (; cursor_remaining(data); question.skipped++) {
            map_insert(ids, cursor_u64(data));
        }
        if (data->size < WIRE_DATA_LIMIT) {
            break;
        }
    }
    return true;
}

static bool visit_new_modules(struct tracing *tracing, const struct map *before,
                              bool (*visit)(struct tracing *, struct error *), struct error *error)
{
    map_for_each (entry, &tracing->seen_modules) {
        struct wire_module_question question = {.module = entry->key};
        uint32_t status =
            map_find(before, entry->key)
                ? WIRE_NOT_FOUND
                : selection_ask(tracing, WIRE_DESCRIBE_MODULE, &question, sizeof question);
        if (status != WIRE_NOT_FOUND &&
            !(status == WIRE_OK ? visit(tracing, error)
                                : link_explain(tracing->link, status, error))) {
            return false;
        }
    }
    return true;
}

// Whether a method can be traced depends on the other modules too, so all are noted first.
static bool take_new_modules(struct tracing *tracing, struct error *error)
{
    CLEANUP(map_free) struct map before = tracing->seen_modules;
    tracing->seen_modules = (struct map){0};
    return list_modules(tracing, &tracing->seen_modules, error) &&
           visit_new_modules(tracing, &before, selection_note_module, error) &&
           visit_new_modules(tracing, &before, selection_take_module, error);
}

bool tracing_explain_no_method(const struct tracing *tracing, struct error *error)
{
    const struct figures *figures = &tracing->figures;
    if (figures->refusals.count) {
        return error_set(error, "no matching method can be traced, such as %s: %s",
                         figures->refusals.items[0].name, figures->refusals.items[0].reason);
    }
    return error_set(error,
                     "no method of a loaded assembly matches '%s'%s; write it as a stack shows it, "
                     "like Shop.Cart.Add or 'Shop.*'",
                     tracing->patterns.items[0],
                     tracing->patterns.count > 1 ? " or the other patterns" : "");
}

static bool is_set_to(const struct buffer *environment, const char *name, const char *wanted)
{
    char variable[64];
    snprintf(variable, sizeof variable, "DOTNET_%s", name);
    const char *value = proc_variable(environment, variable);
    snprintf(variable, sizeof variable, "COMPlus_%s", name);
    value = value ? value : proc_variable(environment, variable);
    return value && strcasecmp(value, wanted) == 0;
}

static void read_settings(struct tracing *tracing)
{
    CLEANUP(buffer_free) struct buffer environment = {0};
    if (process_read_file(&tracing->link->process, "/proc/self/environ", ENVIRONMENT_LIMIT,
                          &environment)) {
        // The runtime accepts a ReJIT in an assembly that can be edited, and never carries it out.
        tracing->has_hot_reload = is_set_to(&environment, "MODIFIABLE_ASSEMBLIES", "debug");
        tracing->ignores_precompiled_code = is_set_to(&environment, "ReadyToRun", "0");
    }
}

bool tracing_survey(struct tracing *tracing, struct error *error)
{
    read_settings(tracing);
    bool has_methods = take_new_modules(tracing, error) &&
                       (tracing->method_count || tracing_explain_no_method(tracing, error));
    tracing->method_count = 0;
    map_free(&tracing->seen_modules);
    return has_methods;
}

// The kernel uses the processor's counter only if it runs evenly, and alike on all cores.
static bool kernel_trusts_tsc(void)
{
    char name[32] = "";
    FILE *file = fopen(CLOCK_SOURCE, "re");
    bool is_tsc =
        file && fgets(name, sizeof name, file) && strcmp(name, CPU_COUNTER_NAME "\n") == 0;
    if (file) {
        fclose(file);
    }
    return is_tsc;
}

// Being preempted between the two readings would spoil the calibration.
static uint64_t read_clocks(const struct tracing *tracing, uint64_t *ticks)
{
    uint64_t now;
    unsigned attempts = 0;
    do {
        now = clock_now();
        *ticks = tracing->uses_tsc ? wire_calls_ticks(true) : now;
    } while (clock_now() - now > 2 * MICROSECOND && ++attempts < 100);
    return now;
}

// The descriptor is the target's choice, and reading it could block for ever. So it is only
// watched.
static bool watch_doorbell(struct tracing *tracing, struct error *error)
{
    tracing->doorbell = tracing->link->descriptor;
    tracing->link->descriptor = -1;
    tracing->rings = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event each_ring = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(tracing->rings, EPOLL_CTL_ADD, tracing->doorbell, &each_ring) == 0 ||
           error_set_errno(error, "cannot wait for its agent");
}

static bool open_session(struct tracing *tracing, struct error *error)
{
    struct link *link = tracing->link;
    budget_open(&tracing->budget, &link->process);
    uint64_t capacity =
        budget_claim_share(&tracing->budget, WIRE_CALLS_SMALLEST, WIRE_CALLS_LARGEST);
    if (capacity == 0) {
        return budget_refuse(&tracing->budget, "the table of calls", WIRE_CALLS_SMALLEST, error);
    }
    tracing->uses_tsc = kernel_trusts_tsc();
    struct wire_start_calls wanted = {tracing->mode, tracing->uses_tsc, (uint32_t)capacity};
    uint32_t status = link_request(link, WIRE_START_CALLS, &wanted, sizeof wanted, NULL);
    tracing->start_ns = read_clocks(tracing, &tracing->start_ticks);
    if (status == WIRE_IN_USE) {
        return error_set(error, "another `dnprof calls` is tracing it; wait for that to end");
    }
    if (status == WIRE_NOT_FOUND) {
        return error_set(
            error, "the runtime refuses %s",
            tracing->mode == WIRE_CALLS_HOOKS
                ? "enter and leave hooks, as it does if it started while dnprof was stopped"
                : "ReJIT; see that DOTNET_ProfAPI_RejitOnAttach is not 0");
    }
    if (status != WIRE_OK) {
        return link_explain(link, status, error);
    }
    link_reply(link, &tracing->started);
    if (!file_map(link->descriptor, &tracing->memory, error)) {
        return false;
    }
    if (tracing->memory.size != capacity || !tracing->started.session ||
        !tracing->started.may_keep_frame || !tracing->started.must_wait) {
        return error_set(error, "its agent sent a malformed message");
    }
    status = link_request(link, WIRE_CALLS_DOORBELL, NULL, 0, NULL);
    return status == WIRE_OK ? watch_doorbell(tracing, error) : link_explain(link, status, error);
}

static const struct wire_calls_memory *shared(const struct tracing *tracing)
{
    return (const void *)tracing->memory.data;
}

// Before the methods are sorted. Returns false.
static bool explain_filled_stack(const struct tracing *tracing, struct error *error)
{
    size_t counter = shared(tracing)->filled_stack - 1;
    const struct figures *figures = &tracing->figures;
    return error_set(error,
                     "tracing ended early, as a thread's stack was filling at %s and traced calls "
                     "take more of it; trace other methods, or give the thread a larger stack",
                     counter < figures->methods.count ? figures->methods.items[counter].name
                                                      : "a caller of a traced method");
}

static bool begin_counting(struct tracing *tracing, struct error *error)
{
    bool rewrites = tracing->mode == WIRE_CALLS_REJIT;
    if (rewrites && !take_new_modules(tracing, error)) {
        return false;
    }
    if (rewrites && tracing->has_hot_reload) {
        warnings_add(&tracing->figures.warnings,
                     "hot reload is on (DOTNET_MODIFIABLE_ASSEMBLIES=debug), so calls in Debug "
                     "builds are not counted; launch the program instead");
    }
    uint32_t status = link_request(tracing->link, WIRE_COUNT_CALLS, NULL, 0, NULL);
    if (status == WIRE_OK && !rewrites) {
        status = link_request(tracing->link, WIRE_RESUME, NULL, 0, NULL);
        if (status == WIRE_LATER) {
            return error_set(error, "dnprof was stopped or too slow as the command started, and "
                                    "its code has no hooks; try again");
        }
    }
    tracing->counting_since = clock_now();
    return status == WIRE_OK || link_explain(tracing->link, status, error);
}

bool tracing_start(struct tracing *tracing, struct error *error)
{
    if (tracing->mode == WIRE_CALLS_HOOKS) {
        read_settings(tracing); // otherwise the survey has
    }
    return open_session(tracing, error) &&
           (begin_counting(tracing, error) ||
            (shared(tracing)->filled_stack && explain_filled_stack(tracing, error)));
}

static bool ask_for_held_module(struct tracing *tracing)
{
    return link_request(tracing->link, WIRE_HELD_MODULE, NULL, 0, NULL) == WIRE_OK;
}

// While the program's first module is held, it is not too late to refuse the launch.
static bool take_held_module(struct tracing *tracing, struct error *error)
{
    if (!ask_for_held_module(tracing)) {
        return true;
    }
    bool may_have_run = tracing->has_loaded_program;
    selection_note_module(tracing, error);
    if (!may_have_run && tracing->has_loaded_program && !tracing->ignores_precompiled_code) {
        const char *huge = lost_jumps_find_huge(&tracing->jumps);
        if (!ask_for_held_module(tracing)) {
            return true;
        }
        tracing->obstacle = huge;
    }
    return tracing->obstacle || selection_take_module(tracing, error);
}

static bool answer_doorbell(struct tracing *tracing, struct error *error)
{
    mappings_free(&tracing->link->process.mappings);
    if (tracing->mode == WIRE_CALLS_HOOKS) {
        return take_held_module(tracing, error);
    }
    size_t known = tracing->method_count;
    bool is_taken = take_new_modules(tracing, error);
    if (tracing->method_count > known) {
        warnings_add(&tracing->figures.warnings,
                     "the assembly of %s was loaded meanwhile, and its first calls may be missing",
                     tracing->latest_name);
    }
    return is_taken;
}

bool tracing_wait(struct tracing *tracing, uint64_t deadline)
{
    struct pollfd waits[] = {{tracing->rings, POLLIN, 0}, {tracing->link->socket, POLLIN, 0}};
    poll(waits, COUNT_OF(waits), clock_milliseconds_until(deadline));
    struct error error;
    if (waits[0].revents && epoll_wait(tracing->rings, &(struct epoll_event){0}, 1, 0) > 0 &&
        !shared(tracing)->is_exiting && !shared(tracing)->filled_stack &&
        !answer_doorbell(tracing, &error) && !tracing->link->is_broken &&
        !shared(tracing)->has_given_up) {
        tracing->figures.partial = intern_string(&tracing->figures.texts, error.message);
    }
    // Rewritten methods are compiled again, which takes memory that no claim can foresee.
    if (!budget_check(&tracing->budget, 0, &error)) {
        tracing->figures.partial = intern_string(&tracing->figures.texts, error.message);
    }
    if (waits[1].revents) {
        link_wait(tracing->link, deadline);
    }
    tracing->is_exiting = shared(tracing)->is_exiting;
    return !tracing->is_exiting && !tracing->link->is_broken && !tracing->figures.partial &&
           !tracing->obstacle && !shared(tracing)->filled_stack;
}

static void note_failures(struct tracing *tracing)
{
    struct figures *figures = &tracing->figures;
    size_t kept = 0;
    for (size_t i = 0; i < figures->methods.count; i++) {
        const struct method_figures *method = &figures->methods.items[i];
        uint32_t failure = shared(tracing)->failures[i];
        struct error why;
        if (failure == WIRE_CALLS_OTHER_BODY) {
            error_set(&why, "its IL in the process differs from its assembly's");
        } else if (failure == WIRE_CALLS_OWNED) {
            error_set(&why, "a plug-in has rewritten it");
        } else if (failure) {
            error_set(&why, "the runtime refused its new IL (0x%08" PRIx32 ")", failure);
        }
        if (failure && tracing->mode == WIRE_CALLS_HOOKS) {
            warnings_add(&figures->warnings, TRACING_UNGUARDED, method->name, why.message);
        } else if (failure) {
            figures_refuse(figures, method->name, why.message);
        }
        if (!failure || method->calls || method->steps) {
            figures->methods.items[kept++] = *method;
        }
    }
    figures->methods.count = kept;
}

static void note_losses(struct tracing *tracing)
{
    struct figures *figures = &tracing->figures;
    uint64_t untimed = 0;
    array_for_each (method, &figures->methods) {
        untimed += method->untimed;
    }
    if (untimed) {
        warnings_add(&figures->warnings,
                     "%" PRIu64 " calls were counted but not timed, for want of memory or in too "
                     "deep a stack; trace fewer methods",
                     untimed);
    }
    if (shared(tracing)->has_given_up) {
        figures->partial = "dnprof was too slow for an assembly, so it and later ones are missing";
    } else if (shared(tracing)->unhooked) {
        figures->partial = "the agent ran out of room for hooks; trace fewer methods";
    }
}

static void note_shortfalls(struct tracing *tracing)
{
    static const char *const reasons[SHORTFALL_COUNT] = {
        [SHORTFALL_INLINED] = ("it may be inlined into a loop that was already running, or into a "
                               "dynamic method, as an MVC action is"),
        [SHORTFALL_COLLECTIBLE_ARGUMENT] = "it may be instantiated over a collectible type",
        [SHORTFALL_OVERLOAD] = "another method of that name is not traced",
        [SHORTFALL_LATE_ASSEMBLY] = "its assembly was loaded meanwhile",
        [SHORTFALL_HOT_RELOAD] = "hot reload is on",
    };
    struct figures *figures = &tracing->figures;
    bool rewrites = tracing->mode == WIRE_CALLS_REJIT;
    CLEANUP(map_free) struct map refused = {0};
    array_for_each (refusal, &figures->refusals) {
        map_insert(&refused, (uintptr_t)refusal->name);
    }
    const struct method_figures *first = NULL;
    size_t count = 0;
    array_for_each (method, &figures->methods) {
        if (shared(tracing)->has_given_up || shared(tracing)->unhooked ||
            shared(tracing)->filled_stack) {
            method->shortfall = SHORTFALL_PARTIAL;
            continue;
        }
        if (map_find(&refused, (uintptr_t)method->name)) {
            method->shortfall = SHORTFALL_OVERLOAD;
        } else if (!method->shortfall && rewrites && tracing->has_collectible_module &&
                   method->name[strcspn(method->name, "<(")] == '<') {
            method->shortfall = SHORTFALL_COLLECTIBLE_ARGUMENT;
        }
        first = first || !method->shortfall ? first : method;
        count += method->shortfall != SHORTFALL_NONE;
    }
    if (first && !figures->partial) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_append_format(&text, "the figures of %s are a lower bound, as %s", first->name,
                             reasons[first->shortfall]);
        if (count > 1) {
            buffer_append_format(&text, "; so are those of %zu more", count - 1);
        }
        buffer_append_text(&text, rewrites ? "; for exact ones, launch it: `-- COMMAND`" : "");
        figures->partial = intern_string(&figures->texts, text.data);
    }
}

// Returns the tick at which counting stopped.
static uint64_t cut_at_filled_stack(struct tracing *tracing, uint64_t end)
{
    struct figures *figures = &tracing->figures;
    struct error why;
    explain_filled_stack(tracing, &why);
    figures->partial = intern_string(&figures->texts, why.message);
    uint64_t stopped_at = shared(tracing)->stopped_at;
    uint64_t late = stopped_at && stopped_at < end ? end - stopped_at : 0;
    figures->duration_ns -= MINIMUM(figures_nanoseconds(figures, late), figures->duration_ns);
    return end - late;
}

void tracing_finish(struct tracing *tracing)
{
    struct figures *figures = &tracing->figures;
    uint64_t ticks;
    uint64_t now = read_clocks(tracing, &ticks);
    // A process that is exiting has stopped counting, and needs no revert.
    if (!tracing->is_exiting && !tracing->link->is_broken &&
        link_request(tracing->link, WIRE_STOP_CALLS, NULL, 0, NULL) != WIRE_OK &&
        !shared(tracing)->filled_stack) {
        warnings_add(&figures->warnings,
                     "the agent has not confirmed the end; it stops and reverts the code "
                     "as soon as it can");
    }
    ticks -= tracing->start_ticks;
    figures->duration_ns = now - tracing->counting_since;
    figures->tick_ns = (double)(now - tracing->start_ns) / (double)MAXIMUM(ticks, 1);
    // The TSC is the same everywhere; the other clock differs between time namespaces.
    uint64_t end = ticks + (tracing->uses_tsc ? tracing->start_ticks : tracing->started.ticks);
    if (shared(tracing)->filled_stack) {
        end = cut_at_filled_stack(tracing, end);
    }
    figures_read(figures, cursor_make(tracing->memory.data, tracing->memory.size), end);
    note_failures(tracing);
    note_losses(tracing);
    figures_sort(figures);
    note_shortfalls(tracing);
}

void tracing_free(struct tracing *tracing)
{
    figures_free(&tracing->figures);
    map_free(&tracing->seen_modules);
    lost_jumps_free(&tracing->jumps);
    map_free(&tracing->counters);
    file_unmap(&tracing->memory);
    budget_close(&tracing->budget);
    cleanup_close(&tracing->doorbell);
    cleanup_close(&tracing->rings);
}
