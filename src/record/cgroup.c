// Finds and reads a controller's files, under cgroup v1 or v2.
#include "record/cgroup.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

// How cgroup v1 says "no limit" depends on the size of a page.
#define UNLIMITED (UINT64_C(1) << 62)

enum {
    TEXT_SIZE = 8192
};

struct hierarchy {
    const char *controllers; // as /proc/self/cgroup lists them
    const char *mount;
};

#define UNIFIED                                                                                    \
    {                                                                                              \
        "0::", "/sys/fs/cgroup"                                                                    \
    }

static int open_through_link(void *link, const char *path)
{
    return link_open_file(link, path);
}

static int open_file(const struct cgroup_files *files, const struct hierarchy *hierarchy,
                     const char *name)
{
    CLEANUP(buffer_free) struct buffer groups = {0};
    CLEANUP(cleanup_close) int list = files->open(files->context, "/proc/self/cgroup");
    file_read_all(list, 65536, &groups);
    const char *group = strstr(buffer_text(&groups), hierarchy->controllers);
    if (!group) {
        return -1;
    }
    group += strlen(hierarchy->controllers);
    // A container with no cgroup namespace has its own group mounted as the root.
    const int lengths[] = {(int)strcspn(group, "\n"), 0};
    int descriptor = -1;
    for (size_t i = 0; i < COUNT_OF(lengths) && descriptor < 0; i++) {
        CLEANUP(buffer_free) struct buffer path = {0};
        buffer_append_format(&path, "%s%.*s/%s", hierarchy->mount, lengths[i], group, name);
        descriptor = files->open(files->context, path.data);
    }
    return descriptor;
}

// The number after `label`; 0 if there is none, as for "max".
static uint64_t read_number(int descriptor, const char *label)
{
    char text[TEXT_SIZE] = {0};
    const char *found =
        pread(descriptor, text, sizeof text - 1, 0) > 0 ? strstr(text, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

int cgroup_open_throttling(struct link *link)
{
    static const struct hierarchy hierarchies[] = {
        {":cpu,cpuacct:", "/sys/fs/cgroup/cpu"}, {":cpu:", "/sys/fs/cgroup/cpu"}, UNIFIED};
    const struct cgroup_files files = {open_through_link, link};
    int descriptor = -1;
    for (size_t i = 0; i < COUNT_OF(hierarchies) && descriptor < 0; i++) {
        descriptor = open_file(&files, &hierarchies[i], "cpu.stat");
    }
    return descriptor;
}

struct throttling cgroup_read_throttling(int descriptor)
{
    return (struct throttling){read_number(descriptor, "nr_periods "),
                               read_number(descriptor, "nr_throttled ")};
}

bool cgroup_read_memory(const struct cgroup_files *files, struct cgroup_memory *memory)
{
    static const struct {
        struct hierarchy hierarchy;
        const char *limit;
        const char *usage;
    } versions[] = {
        {{":memory:", "/sys/fs/cgroup/memory"}, "memory.limit_in_bytes", "memory.usage_in_bytes"},
        {UNIFIED, "memory.max", "memory.current"},
    };
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const struct hierarchy *hierarchy = &versions[i].hierarchy;
        CLEANUP(cleanup_close) int usage_file = open_file(files, hierarchy, versions[i].usage);
        if (usage_file >= 0) {
            CLEANUP(cleanup_close) int limit_file = open_file(files, hierarchy, versions[i].limit);
            CLEANUP(cleanup_close) int details = open_file(files, hierarchy, "memory.stat");
            uint64_t limit = read_number(limit_file, "");
            memory->limit = limit < UNLIMITED ? limit : 0;
            memory->usage = read_number(usage_file, "");
            memory->file_cache =
                read_number(details, "\ninactive_file ") + read_number(details, "\nactive_file ");
            return true;
        }
    }
    return false;
}

uint64_t cgroup_memory_headroom(struct link *link)
{
    struct cgroup_memory memory;
    if (!cgroup_read_memory(&(struct cgroup_files){open_through_link, link}, &memory) ||
        memory.limit == 0) {
        return UINT64_MAX;
    }
    uint64_t room = memory.limit + memory.file_cache;
    return room > memory.usage ? room - memory.usage : 0;
}
