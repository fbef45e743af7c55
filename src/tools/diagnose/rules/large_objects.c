// Objects of 85,000 bytes or more that come and go, so that full collections follow each other.
#include "tools/diagnose/rules/effect.h"

#define LEAST_A_SECOND 0.5

// Samples have no sizes, but only these types can be so large.
static bool may_be_large(const struct profile *profile, const struct profile_sample *sample)
{
    const char *type =
        profile_function_at(profile, profile->stacks.items[sample->stack].location)->name;
    return heap_is_array(type) || strcmp(type, "System.String") == 0;
}

static void find(struct diagnosis *diagnosis, const struct facts *facts)
{
    const struct gc_activity *gc = &facts->profile->gc;
    uint64_t count = 0;
    for (size_t reason = 0; reason < GC_REASON_COUNT; reason++) {
        count +=
            name_starts_with_any(gc_reason_names[reason], FRAMES("AllocLarge", "OutOfSpaceLOH"))
                ? gc->by_reason[reason]
                : 0;
    }
    double rate = (double)count / facts_seconds(facts);
    if (count < FACTS_MANY_FULL_COLLECTIONS || rate < LEAST_A_SECOND) {
        return;
    }
    struct place place = places_find_largest(
        facts, &(struct place_query){PROFILE_KIND_ALLOC, .keeps = may_be_large});
    double share = effect_gc_share(facts);
    struct finding *finding = finding_add(
        diagnosis, 3 * HARM_WASTE + share, "Rent large buffers from ArrayPool, or stream the data.",
        "Large objects cause %s full collections a second, with pauses for %s of the time.",
        say_number(diagnosis, rate), say_share(diagnosis, share));
    if (place.frame) {
        finding_say(diagnosis, finding, " %s allocates %s a second, mostly %s.",
                    effect_subject(diagnosis, &place),
                    say_bytes(diagnosis, place.amount / facts_seconds(facts)),
                    say_type(diagnosis, place.label->name));
        finding_set_place(diagnosis, finding, &place);
    }
    finding_measure(finding, "collections_per_second", rate);
    finding_measure(finding, "pause_share", share);
    finding_suggest_kind(diagnosis, finding, PROFILE_KIND_ALLOC);
}

const struct rule rule_large_objects = {
    .kind = "large-objects",
    .topic = "GC",
    .needs = NEEDS(GC_REASONS),
    .find = find,
    .explains = "gc-pressure gc-pause hot-code",
};
