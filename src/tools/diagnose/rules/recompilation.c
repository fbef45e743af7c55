// Code that is generated and compiled again and again. Warming up compiles too, but generates
// little.
#include "base/clock.h"
#include "tools/diagnose/rules/effect.h"

#define LEAST_METHODS_A_SECOND 5.0
#define LEAST_CORES 0.01

#define FRAMES_OF_GENERATORS                                                                       \
    "System.Reflection.Emit.", "System.Linq.Expressions.Compiler.",                                \
        "System.Text.RegularExpressions.RegexCompiler.",                                           \
        "System.Text.RegularExpressions.RegexLWCGCompiler.",                                       \
        "System.Xml.Serialization.TempAssembly.Generate", "Microsoft.CodeAnalysis.Scripting.",     \
        "System.Runtime.Loader.AssemblyLoadContext.LoadFromStream"

// Generating is brief beside compiling, so a sample of any kind will do. Returns the library's
// method that does it, "" if that is not known, or NULL if the place generates nothing.
static const char *find_generator(struct diagnosis *diagnosis, const struct place *place)
{
    const enum profile_kind kinds[] = {PROFILE_KIND_CPU, PROFILE_KIND_ALLOC, PROFILE_KIND_WALL};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct place_query query = {kinds[i], .within = FRAMES(FRAMES_OF_GENERATORS)};
        CLEANUP(array_free) place_list others = places_find(diagnosis->facts, &query);
        array_for_each (other, &others) {
            if (say_place(diagnosis, other) == say_place(diagnosis, place)) {
                const char *callee = place_callee(diagnosis->facts->profile, other);
                return callee ? callee : "";
            }
        }
    }
    return NULL;
}

static double methods_a_second(const struct facts *facts)
{
    return (double)facts->profile->jit.all.methods / facts_seconds(facts);
}

static void tell(struct diagnosis *diagnosis, const struct place *place, const char *callee,
                 enum profile_kind kind)
{
    double rate = methods_a_second(diagnosis->facts);
    struct finding *finding = finding_add(
        diagnosis, MAXIMUM(effect_of_place(diagnosis, place).harm, 3 * HARM_WASTE),
        "Build it once, and keep it in a static field or a cache.",
        "%s compiles code over and over%s: %s of the CPU time. The JIT compiles %s methods a "
        "second.",
        effect_subject(diagnosis, place),
        callee && *callee ? say(diagnosis, " in %s", say_method(diagnosis, callee)) : "",
        say_share(diagnosis, place->share), say_number(diagnosis, rate));
    finding_set_place(diagnosis, finding, place);
    finding_measure(finding, "methods_per_second", rate);
    finding_measure(finding, "cpu_share", place->share);
    finding_suggest_kind(diagnosis, finding, kind);
}

static bool find_by_cpu_samples(struct diagnosis *diagnosis, const struct facts *facts)
{
    struct place_query query = {PROFILE_KIND_CPU, .within = FRAMES(FRAMES_OF_GENERATORS, "[JIT]"),
                                .by_method = true};
    CLEANUP(array_free) place_list places = places_find(facts, &query);
    bool is_found = false;
    array_for_each (place, &places) {
        bool is_costly = effect_of_place(diagnosis, place).busy >= LEAST_CORES;
        const char *callee =
            is_costly && place->is_steady ? find_generator(diagnosis, place) : NULL;
        if (callee) {
            tell(diagnosis, place, callee, PROFILE_KIND_CPU);
            is_found = true;
        }
    }
    return is_found;
}

// A small method is compiled between two ticks of the kernel, so CPU samples may miss nearly all of
// them. The runtime times each, and what the generator allocates gives its place.
static void find_by_compilations(struct diagnosis *diagnosis, const struct facts *facts)
{
    double seconds = (double)facts->profile->jit.dynamic_ns / (double)SECOND;
    struct place_query query = {PROFILE_KIND_ALLOC, .within = FRAMES(FRAMES_OF_GENERATORS),
                                .by_method = true};
    struct place place = places_find_largest(facts, &query);
    if (place.is_steady && seconds / facts_seconds(facts) >= LEAST_CORES) {
        struct place_query all = {.kind = PROFILE_KIND_CPU};
        place.amount = seconds;
        place.share = seconds / MAXIMUM(places_total(facts, &all), seconds);
        tell(diagnosis, &place, place_callee(facts->profile, &place), PROFILE_KIND_ALLOC);
    }
}

static void find(struct diagnosis *diagnosis, const struct facts *facts)
{
    if (methods_a_second(facts) >= LEAST_METHODS_A_SECOND &&
        !find_by_cpu_samples(diagnosis, facts)) {
        find_by_compilations(diagnosis, facts);
    }
}

const struct rule rule_recompilation = {
    .kind = "recompilation",
    .topic = "JIT",
    .needs = NEEDS(CPU),
    .find = find,
    .explains = "hot-code native-growth undisposed finalizer-queue heap-growth",
};
