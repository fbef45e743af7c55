// Takes a thread dump, a snapshot, a reading or the limits, each as its own verb does.
#include "tools/diagnose/gather.h"

#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "link/agent.h"
#include "model/heap/room.h"
#include "output/interrupt.h"
#include "process/cgroup.h"
#include "process/own_memory.h"
#include "process/proc.h"
#include "stacks/packages.h"
#include "tools/calls/inlining.h"
#include "tools/heap/capture.h"

// Tiered compilation and the filling of caches and pools are mostly over by then.
#define WARM_UP (30 * SECOND)

enum {
    LEAST_READINGS = 3,
    HEAP_ROOM_RATIO = 2, // of what dnprof must have to spare, to what one analysis takes
};

// A dump starts events and ticks that last as long as its link, so it gets one of its own.
static bool take_dump(struct dump *dump, struct connection *connection, struct error *error)
{
    if (!connection->link) {
        return dump_take(dump, connection, false, error);
    }
    struct connection own = {connection->target, .can_read_memory = true};
    own.link = agent_connect(&connection->target, error);
    if (!own.link) {
        return false;
    }
    own.process = &own.link->process;
    bool is_taken = dump_take(dump, &own, false, error);
    agent_request_detach(own.link);
    link_close(own.link);
    return is_taken;
}

void gather_threads(struct facts *facts, struct connection *connection)
{
    struct dump *dump = &facts->dumps[facts->dump_count];
    struct error error;
    if (take_dump(dump, connection, &error)) {
        facts->dump_count++;
        facts->missing[SOURCE_THREADS] = NULL;
        facts->missing[SOURCE_LOCK_OWNERS] =
            dump->knows_locks || dump->deadlocks.count ? NULL : "not all locks could be read";
        facts_add_warnings(facts, &dump->warnings);
        if (dump->partial) {
            warnings_add(&facts->warnings, "%s", dump->partial);
        }
        return;
    }
    dump_free(dump);
    *dump = (struct dump){0};
    facts->scant[SOURCE_THREADS] = intern_string(&facts->texts, error.message);
    if (facts->dump_count == 0) {
        facts_miss(facts, SOURCE_THREADS, error.message);
    }
}

// Ctrl-C during the recording still gets the second snapshot.
static bool keep_capturing(void *facts, uint64_t objects UNUSED)
{
    return ((struct facts *)facts)->heap_count ? !interrupt_repeated() : !interrupt_requested();
}

void gather_heap(struct facts *facts, struct connection *connection, uint64_t max_pause_ns)
{
    struct heap_analysis *analysis = &facts->heaps[facts->heap_count];
    struct capture_options options = {max_pause_ns, .keep_going = keep_capturing, .context = facts};
    struct capture_result result;
    struct error error;
    bool is_taken = capture_graph(connection->link, connection->process, &options, &analysis->graph,
                                  &result, &error);
    // The first is kept through the recording, and then beside the second.
    if (is_taken && facts->is_live && facts->heap_count == 0) {
        uint64_t needed = HEAP_ROOM_RATIO * heap_room_needed(result.objects, result.references);
        uint64_t room = own_memory_spare();
        is_taken = needed <= room || heap_room_refuse(needed, room, &error);
    }
    if (is_taken) {
        heap_analysis_run(analysis);
        facts_add_heap(facts);
        return;
    }
    heap_analysis_free(analysis);
    *analysis = (struct heap_analysis){0};
    facts_miss(facts, SOURCE_GROWTH, error.message);
    if (facts->heap_count == 0) {
        facts_miss(facts, SOURCE_SNAPSHOT, error.message);
    }
}

static void note_debug_build(struct facts *facts, struct runtime *runtime,
                             struct packages *packages, struct runtime_module *module)
{
    struct module_cache *modules = runtime_modules(runtime);
    if (module->is_emitted || packages_is_library_file(packages, modules->process, module->path)) {
        return;
    }
    struct assembly *assembly = module_open(modules, module);
    if (assembly && inlining_is_off(assembly_metadata(assembly))) {
        array_push(&facts->debug_assemblies, intern_string(&facts->texts, assembly_name(assembly)));
    }
}

void gather_modules(struct facts *facts, struct connection *connection)
{
    struct error error;
    struct runtime *runtime = connection->link ? runtime_open_with_agent(connection->link, &error)
                                               : runtime_open(connection->process, &error);
    if (!runtime) {
        facts_miss(facts, SOURCE_MODULES, error.message);
        return;
    }
    CLEANUP(array_free) address_list ids = {0};
    CLEANUP(packages_free) struct packages packages = {0};
    runtime_list_modules(runtime, &ids);
    array_for_each (id, &ids) {
        struct runtime_module *module = runtime_module_at(runtime, *id);
        if (module) {
            note_debug_build(facts, runtime, &packages, module);
        }
    }
    facts->missing[SOURCE_MODULES] = NULL;
    if (!runtime_check(runtime, &error)) {
        facts_miss(facts, SOURCE_MODULES, error.message);
    }
    runtime_close(runtime);
}

static const char *read_setting(const struct cgroup *group, const char *name,
                                struct cgroup_text *text)
{
    CLEANUP(cleanup_close) int file = cgroup_open(group, name);
    cgroup_read(file, text);
    return text->bytes;
}

// Under v2 one file has the quota, or "max", and the period. Under v1 no quota is -1.
static void note_core_limit(void *context, const struct cgroup *group)
{
    double *cores = context;
    struct cgroup_text text;
    char *rest;
    double quota = strtod(
        read_setting(group, group->is_unified ? "cpu.max" : "cpu.cfs_quota_us", &text), &rest);
    double period =
        strtod(group->is_unified ? rest : read_setting(group, "cpu.cfs_period_us", &text), NULL);
    if (quota > 0 && period > 0 && (*cores == 0 || quota / period < *cores)) {
        *cores = quota / period;
    }
}

void gather_limits(struct facts *facts, struct connection *connection)
{
    const struct target *target = &connection->target;
    cpu_set_t cores;
    if (!target->is_outside && sched_getaffinity(target->pid, sizeof cores, &cores) == 0) {
        facts->cores = (unsigned)CPU_COUNT(&cores);
    }
    facts->is_young = !target->is_outside && proc_is_younger(target->start_time, WARM_UP);
    cgroup_visit(connection->process, "cpu", note_core_limit, &facts->core_limit);
    if (memory_limits_read_cgroup(connection->process, &facts->memory)) {
        facts->missing[SOURCE_PROCESS] = NULL;
    } else {
        facts_miss(facts, SOURCE_PROCESS, "its cgroup cannot be seen");
    }
}

static bool count_descriptor(pid_t pid, const char *entry, const void *context)
{
    struct reading *reading = *(struct reading *const *)context;
    char path[PATH_MAX];
    bool is_socket =
        proc_read_link(pid, entry, path) && strncmp(path, "socket:", strlen("socket:")) == 0;
    ++*(is_socket ? &reading->sockets : &reading->other_descriptors);
    return false;
}

static uint64_t size_of(struct memory_amount amount)
{
    return amount.resident + amount.swapped;
}

void gather_reading(struct facts *facts, struct connection *connection)
{
    CLEANUP(breakdown_free) struct breakdown breakdown = {0};
    struct reading reading = {.time_ns = clock_now()};
    struct error error;
    // With the GC's heap among what is unidentified, managed growth would pass for native.
    if (!breakdown_take(&breakdown, connection->process, NULL, &error) ||
        (!size_of(breakdown.groups[GROUP_GC_HEAP]) &&
         !error_set(&error, "the GC's heap could not be told from other memory"))) {
        if (facts->missing[SOURCE_READINGS]) {
            facts_miss(facts, SOURCE_READINGS, error.message);
        }
        return;
    }
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        reading.groups[group] = size_of(breakdown.groups[group]);
    }
    // The buffers that we share with the agent are touched as they fill.
    reading.groups[GROUP_OTHER] -= size_of(breakdown.parts[PART_SHARED_MEMORY]);
    reading.old_objects = size_of(breakdown.parts[PART_GEN2]) +
                          size_of(breakdown.parts[PART_LARGE_OBJECTS]) +
                          size_of(breakdown.parts[PART_PINNED_OBJECTS]);
    reading.threads = breakdown.threads;
    proc_any_entry(target_visible_pid(&connection->target), "fd", count_descriptor,
                   &(struct reading *){&reading});
    facts->missing[SOURCE_DESCRIPTORS] =
        reading.sockets + reading.other_descriptors ? NULL : "its /proc is closed to dnprof";
    array_push(&facts->readings, reading);
    if (facts->readings.count >= LEAST_READINGS) {
        facts->missing[SOURCE_READINGS] = NULL;
    }
}
