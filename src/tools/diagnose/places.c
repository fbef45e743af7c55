// Sums samples by stack first, so that each stack is walked once.
#include "tools/diagnose/places.h"

#include "base/clock.h"
#include "base/memory.h"
#include "model/profile/routes.h"

enum {
    QUARTERS = 4,
    // Outside a request, the application's frame says little of work that is further below it.
    FURTHEST_OWN_FRAME = 40,
};

struct sum {
    struct place place;
    uint64_t weight;
    uint64_t heaviest; // of its stacks, or of its lines
    unsigned quarters; // a bit for each
};
typedef ARRAY(struct sum) sum_list;

static const struct profile_function *function_of(const struct profile *profile, uint32_t stack)
{
    return profile_function_at(profile, profile->stacks.items[stack].location);
}

bool name_starts_with_any(const char *name, const char *const *starts)
{
    for (; starts && *starts; starts++) {
        if (strncmp(name, *starts, strlen(*starts)) == 0) {
            return true;
        }
    }
    return false;
}

bool name_is_same_method(const char *left, const char *right)
{
    size_t length = strcspn(left, "(#");
    return length == strcspn(right, "(#") && strncmp(left, right, length) == 0;
}

static bool has_frame(const struct profile *profile, uint32_t stack, const char *const *starts)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct profile_function *function = function_of(profile, stack);
        if (function->kind == CODE_KIND_USER) {
            break;
        }
        if (name_starts_with_any(function->name, starts)) {
            return true;
        }
    }
    return false;
}

static bool is_of_aspnetcore(const struct profile_function *function)
{
    return name_starts_with_any(function->name, (const char *[]){"Microsoft.AspNetCore.", NULL});
}

// ASP.NET Core calls a handler through a dynamic method, into which the JIT may inline it with no
// record. Above that stands the framework, or a middleware.
static bool is_handler_stub(const struct profile *profile, uint32_t stack)
{
    uint32_t parent = profile->stacks.items[stack].parent;
    if (!parent || !name_starts_with_any(function_of(profile, stack)->name,
                                         (const char *[]){"lambda_method", NULL})) {
        return false;
    }
    const struct profile_function *caller = function_of(profile, parent);
    uint32_t above = profile->stacks.items[parent].parent;
    return is_of_aspnetcore(caller) ||
           name_starts_with_any(
               caller->name,
               (const char *[]){"Microsoft.Extensions.Internal.ObjectMethodExecutor", NULL}) ||
           (caller->kind == CODE_KIND_USER && above &&
            (strstr(caller->name, ".Invoke") || is_of_aspnetcore(function_of(profile, above))));
}

// A middleware is above all that the rest of the pipeline does, and is the cause of none of it.
static bool is_middleware(const struct profile_function *function,
                          const struct profile_function *callee)
{
    return callee && is_of_aspnetcore(callee) &&
           (strstr(function->name, ".Invoke") || strstr(callee->name, "Middleware."));
}

static void locate(const struct profile *profile, struct place *place)
{
    const struct profile_function *callee = NULL;
    uint32_t managed = 0;
    size_t depth = 0;
    for (uint32_t stack = place->leaf; stack && (place->route || depth <= FURTHEST_OWN_FRAME);
         stack = profile->stacks.items[stack].parent) {
        const struct profile_function *function = function_of(profile, stack);
        if (function->kind == CODE_KIND_USER && is_middleware(function, callee)) {
            break;
        }
        place->is_in_handler = place->route && is_handler_stub(profile, stack);
        if (function->kind == CODE_KIND_USER || place->is_in_handler) {
            place->is_own = true;
            place->frame = stack;
            return;
        }
        managed = managed || function->kind != CODE_KIND_LIBRARY ? managed : stack;
        depth += function->kind == CODE_KIND_LIBRARY;
        callee = function;
    }
    place->frame = managed;
}

static void add_to(sum_list *sums, struct intern *keys, const uint64_t key[3], struct sum part)
{
    uint32_t number = intern_add(keys, key, 3 * sizeof *key, NULL);
    if (number >= sums->count) {
        array_push(sums, (struct sum){0});
    }
    struct sum *sum = &sums->items[number];
    sum->weight += part.weight;
    sum->quarters |= part.quarters;
    if (part.weight > sum->heaviest) {
        sum->heaviest = part.weight;
        sum->place = part.place;
    }
}

static sum_list sum_stacks(const struct profile *profile, const struct profile_series *series,
                           const struct place_query *query, uint64_t *total)
{
    sum_list sums = {0};
    CLEANUP(intern_free) struct intern keys = {0};
    array_for_each (sample, &series->samples) {
        *total += sample->weight;
        if (sample->stack && sample->weight && (!query->keeps || query->keeps(profile, sample))) {
            uint64_t quarter =
                sample->slice * series->slice_ns * QUARTERS / MAXIMUM(profile->duration_ns, 1);
            add_to(&sums, &keys, (uint64_t[3]){sample->stack},
                   (struct sum){.place.leaf = sample->stack,
                                .weight = sample->weight,
                                .quarters = 1U << MINIMUM(quarter, QUARTERS - 1)});
        }
    }
    return sums;
}

static bool is_wanted(const struct profile *profile, const struct place_query *query, uint32_t leaf)
{
    return (!query->label || strcmp(function_of(profile, leaf)->name, query->label) == 0) &&
           (!query->within || has_frame(profile, leaf, query->within)) &&
           !has_frame(profile, leaf, query->without);
}

static void fold(const struct profile *profile, sum_list *sums, bool by_label, bool by_method)
{
    sum_list folded = {0};
    CLEANUP(intern_free) struct intern keys = {0};
    array_for_each (sum, sums) {
        const struct place *place = &sum->place;
        uint64_t spot = !place->frame ? UINT64_MAX
                        : by_method   ? (uintptr_t)function_of(profile, place->frame)
                                      : profile->stacks.items[place->frame].location;
        add_to(&folded, &keys,
               (uint64_t[3]){(uintptr_t)place->route, spot, by_label ? (uintptr_t)place->label : 0},
               *sum);
    }
    array_free(sums);
    *sums = folded;
}

static int compare_places(const void *left_item, const void *right_item)
{
    const struct place *left = left_item;
    const struct place *right = right_item;
    return left->amount == right->amount  ? (left->leaf > right->leaf) - (left->leaf < right->leaf)
           : left->amount < right->amount ? 1
                                          : -1;
}

static double unit_of(const struct profile_series *series)
{
    return series->unit == PROFILE_UNIT_SAMPLES       ? (double)series->period_ns / (double)SECOND
           : series->unit == PROFILE_UNIT_NANOSECONDS ? 1 / (double)SECOND
                                                      : 1;
}

place_list places_find(const struct facts *facts, const struct place_query *query)
{
    place_list places = {0};
    const struct profile *profile = facts->profile;
    const struct profile_series *series = facts_series(facts, query->kind);
    if (!series) {
        return places;
    }
    uint64_t total = 0;
    CLEANUP(array_free) sum_list stacks = sum_stacks(profile, series, query, &total);
    CLEANUP(array_free) sum_list sums = {0};
    CLEANUP(cleanup_free) uint32_t *routes = routes_by_stack(profile);
    array_for_each (sum, &stacks) {
        struct place *place = &sum->place;
        if (is_wanted(profile, query, place->leaf)) {
            uint32_t route = routes[place->leaf];
            place->route = route == PROFILE_NO_FUNCTION ? NULL : &profile->functions.items[route];
            place->label = function_of(profile, place->leaf);
            locate(profile, place);
            array_push(&sums, *sum);
        }
    }
    fold(profile, &sums, query->by_label, false);
    if (query->by_method) {
        fold(profile, &sums, query->by_label, true);
    }
    array_for_each (sum, &sums) {
        sum->place.amount = (double)sum->weight * unit_of(series);
        sum->place.share = (double)sum->weight / (double)total;
        sum->place.is_steady = __builtin_popcount(sum->quarters) >= QUARTERS - 1;
        array_push(&places, sum->place);
    }
    array_sort(&places, compare_places);
    return places;
}

struct place places_find_largest(const struct facts *facts, const struct place_query *query)
{
    CLEANUP(array_free) place_list places = places_find(facts, query);
    return places.count ? places.items[0] : (struct place){0};
}

double places_total(const struct facts *facts, const struct place_query *query)
{
    CLEANUP(array_free) place_list places = places_find(facts, query);
    double total = 0;
    array_for_each (place, &places) {
        total += place->amount;
    }
    return total;
}

const char *place_callee(const struct profile *profile, const struct place *place)
{
    for (uint32_t stack = place->leaf; stack && place->is_own;
         stack = profile->stacks.items[stack].parent) {
        if (profile->stacks.items[stack].parent == place->frame) {
            const struct profile_function *function = function_of(profile, stack);
            return function->kind == CODE_KIND_LIBRARY ? function->name : NULL;
        }
    }
    return NULL;
}

bool place_is_within(const struct profile *profile, const struct place *place,
                     const char *const *starts)
{
    return has_frame(profile, place->leaf, starts);
}
