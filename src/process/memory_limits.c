// Reads the memory controller's files.
#include "process/memory_limits.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "process/cgroup.h"

// How cgroup v1 says "no limit" depends on the size of a page.
#define UNLIMITED (UINT64_C(1) << 62)
#define MACHINE_FILE "/proc/meminfo"

// Under v1 a limit on a group that cannot be seen, as on Fargate, shows only in memory.stat. Past
// v2's memory.high nothing is killed, but the kernel all but stops the process.
static const struct memory_files {
    const char *usage;
    const char *settings[2];
    const char *inherited_limit;
    const char *droppable[3]; // with that of the groups below
} versions[] = {
    {"memory.usage_in_bytes",
     {"memory.limit_in_bytes"},
     "hierarchical_memory_limit ",
     {"total_inactive_file ", "total_active_file "}},
    {"memory.current",
     {"memory.max", "memory.high"},
     NULL,
     {"inactive_file ", "active_file ", "slab_reclaimable "}},
};

static struct memory_figures read_group(const struct memory_limit *limit)
{
    struct cgroup_text text;
    struct memory_figures figures = {.limit = UNLIMITED};
    for (size_t i = 0; i < COUNT_OF(limit->settings); i++) {
        cgroup_read(limit->settings[i], &text);
        figures.limit = MINIMUM(figures.limit, cgroup_number(&text, "", UNLIMITED));
    }
    cgroup_read(limit->usage, &text);
    figures.usage = cgroup_number(&text, "", 0);
    cgroup_read(limit->details, &text);
    const struct memory_files *files = limit->files;
    if (files->inherited_limit) {
        figures.limit =
            MINIMUM(figures.limit, cgroup_number(&text, files->inherited_limit, UNLIMITED));
    }
    for (size_t i = 0; i < COUNT_OF(files->droppable) && files->droppable[i]; i++) {
        figures.file_cache += cgroup_number(&text, files->droppable[i], 0);
    }
    figures.limit = figures.limit < UNLIMITED ? figures.limit : 0;
    return figures;
}

static uint64_t room_of(struct memory_figures figures)
{
    uint64_t kept = figures.usage - MINIMUM(figures.usage, figures.file_cache);
    return figures.limit ? figures.limit - MINIMUM(figures.limit, kept) : UNLIMITED;
}

uint64_t memory_limit_room(const struct memory_limit *limit)
{
    if (limit->files) {
        return room_of(read_group(limit));
    }
    struct cgroup_text text;
    cgroup_read(limit->usage, &text);
    return MINIMUM(cgroup_number(&text, "MemAvailable:", UNLIMITED), UNLIMITED / 1024) * 1024;
}

static void close_limit(struct memory_limit *limit)
{
    cleanup_close(&limit->usage);
    cleanup_close(&limit->details);
    for (size_t i = 0; i < COUNT_OF(limit->settings); i++) {
        cleanup_close(&limit->settings[i]);
    }
    free(limit->details_path);
}

struct search {
    struct memory_limits *limits;
    struct process *process;
    struct memory_figures tightest;
};

static void add_group(void *context, const struct cgroup *group)
{
    struct search *search = context;
    struct memory_limits *limits = search->limits;
    const struct memory_files *files = &versions[group->is_unified];
    array_push(&limits->list, (struct memory_limit){files, -1, -1, {-1, -1}, NULL});
    struct memory_limit *limit = &limits->list.items[limits->list.count - 1];
    limit->usage = cgroup_open(group, files->usage);
    struct memory_figures figures = {0};
    if (limit->usage >= 0) {
        limit->details = cgroup_open(group, "memory.stat");
        for (size_t i = 0; i < COUNT_OF(files->settings) && files->settings[i]; i++) {
            limit->settings[i] = cgroup_open(group, files->settings[i]);
        }
        figures = read_group(limit);
        if (!limits->has_cgroup || room_of(figures) < room_of(search->tightest)) {
            search->tightest = figures;
        }
        limits->has_cgroup = true;
    }
    if (figures.limit == 0) {
        close_limit(limit);
        limits->list.count--;
    } else if (group->view == search->process) {
        struct buffer path = {0};
        buffer_append_format(&path, "%s/memory.stat", group->path);
        limit->details_path = path.data;
    }
}

void memory_limits_open(struct memory_limits *limits, struct process *process)
{
    bool is_found =
        cgroup_visit(process, "memory", add_group, &(struct search){limits, process, {0}});
    limits->is_hidden = !is_found && !limits->has_cgroup;
    array_push(&limits->list, (struct memory_limit){NULL, -1, -1, {-1, -1}, NULL});
    struct memory_limit *machine = &limits->list.items[limits->list.count - 1];
    // A container may have a version of its own, as under lxcfs or gVisor.
    machine->usage = process ? process_open_file(process, MACHINE_FILE) : -1;
    if (machine->usage < 0) {
        machine->usage = file_open_regular(MACHINE_FILE);
    }
    machine->details_path = memory_copy_string(MACHINE_FILE);
}

void memory_limits_close(struct memory_limits *limits)
{
    array_for_each (limit, &limits->list) {
        close_limit(limit);
    }
    array_free(&limits->list);
}

bool memory_limits_read_cgroup(struct process *process, struct memory_figures *figures)
{
    CLEANUP(memory_limits_close) struct memory_limits limits = {0};
    struct search search = {&limits, process, {0}};
    cgroup_visit(process, "memory", add_group, &search);
    *figures = search.tightest;
    return limits.has_cgroup;
}
