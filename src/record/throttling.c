// Finds and reads cpu.stat, under cgroup v1 or v2.
#include "record/throttling.h"

#include <stdlib.h>
#include <unistd.h>

int throttling_open(struct link *link)
{
    static const struct {
        const char *controllers; // as /proc/self/cgroup lists them
        const char *mount;
    } hierarchies[] = {
        {":cpu,cpuacct:", "/sys/fs/cgroup/cpu"},
        {":cpu:", "/sys/fs/cgroup/cpu"},
        {"0::", "/sys/fs/cgroup"},
    };
    CLEANUP(buffer_free) struct buffer groups = {0};
    link_read_file(link, "/proc/self/cgroup", 65536, &groups);
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++) {
        const char *group = strstr(buffer_text(&groups), hierarchies[i].controllers);
        if (!group) {
            continue;
        }
        group += strlen(hierarchies[i].controllers);
        // A container with no cgroup namespace has its own group mounted as the root.
        const int lengths[] = {(int)strcspn(group, "\n"), 0};
        for (size_t choice = 0; choice < COUNT_OF(lengths); choice++) {
            CLEANUP(buffer_free) struct buffer path = {0};
            buffer_append_format(&path, "%s%.*s/cpu.stat", hierarchies[i].mount, lengths[choice],
                                 group);
            int descriptor = link_open_file(link, path.data);
            if (descriptor >= 0) {
                return descriptor;
            }
        }
    }
    return -1;
}

static uint64_t field(const char *text, const char *name)
{
    const char *found = strstr(text, name);
    return found ? strtoull(found + strlen(name), NULL, 10) : 0;
}

struct throttling throttling_read(int descriptor)
{
    char text[1024] = {0};
    if (pread(descriptor, text, sizeof text - 1, 0) <= 0) {
        return (struct throttling){0};
    }
    return (struct throttling){field(text, "nr_periods "), field(text, "nr_throttled ")};
}
