// A cgroup that the kernel keeps stopping at its CPU limit.
#include "tools/diagnose/rules/effect.h"

#define LEAST_SHARE 0.2 // of the periods in which it ran

enum {
    LEAST_PERIODS = 5
};

static void find(struct diagnosis *diagnosis, const struct facts *facts)
{
    const struct profile *profile = facts->profile;
    double share = (double)profile->cgroup_throttled / (double)MAXIMUM(profile->cgroup_periods, 1);
    if (profile->cgroup_throttled < LEAST_PERIODS || share < LEAST_SHARE) {
        return;
    }
    double cores = (double)profile->kernel_cpu_ns / (double)MAXIMUM(profile->duration_ns, 1);
    struct finding *finding =
        finding_add(diagnosis, share + HARM_WASTE, "Raise the CPU limit, or do less work.",
                    "The cgroup is stopped at its CPU limit%s in %s of its periods. This process "
                    "uses %s cores.",
                    facts->core_limit > 0
                        ? say(diagnosis, " of %s cores", say_number(diagnosis, facts->core_limit))
                        : "",
                    say_share(diagnosis, share), say_number(diagnosis, cores));
    finding_measure(finding, "share", share);
    finding_measure(finding, "cores", cores);
    finding_suggest_kind(diagnosis, finding, PROFILE_KIND_CPU);
}

const struct rule rule_throttling = {
    .kind = "cpu-throttling",
    .topic = "throttling",
    .needs = NEEDS(THROTTLING),
    .find = find,
    .explains = "cpu-starvation gc-pause",
};
