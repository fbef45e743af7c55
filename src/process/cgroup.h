// Finds the control groups whose limits apply to a process, under cgroup v1 or v2.
#pragma once

#include "process/process.h"

// A group's folder, as the process or dnprof sees it. It lasts for one visit.
struct cgroup {
    struct process *view; // opens its files
    const char *path;
    bool is_unified;
};

typedef void cgroup_visitor(void *context, const struct cgroup *group);

// Visits the process's group, then each one above it, once. A container sees only its own; from its
// host dnprof sees the rest too. `process` is NULL for dnprof itself. False if no folder of the
// group is found, unless it is dnprof's too: then there may be none.
bool cgroup_visit(struct process *process, const char *controller, cgroup_visitor *visit,
                  void *context);
// Returns a descriptor, or -1.
int cgroup_open(const struct cgroup *group, const char *name);

// The start of such a file, afresh. These two do not allocate.
struct cgroup_text {
    char bytes[4096];
};
void cgroup_read(int descriptor, struct cgroup_text *text);
// The number on the line that starts with `label`; `otherwise` if there is none, as for "max".
uint64_t cgroup_number(const struct cgroup_text *text, const char *label, uint64_t otherwise);
