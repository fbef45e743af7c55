// Adds up samples by route and by the place in the application's code that they come from: its
// innermost frame. A stack with none has its innermost managed frame as its place.
#pragma once

#include "tools/diagnose/facts.h"

// Lists hold the starts of frames' names, and end in NULL. Only the frames from the leaf up to the
// place are compared. Any member but the kind may be left out.
struct place_query {
    enum profile_kind kind;
    const char *label;          // the last frame: a type, or a state such as "[waiting]"
    const char *const *within;  // one of these must be there,
    const char *const *without; // and none of these
    bool (*keeps)(const struct profile *profile, const struct profile_sample *sample);
    bool by_method; // the lines of a method are one place, at the heaviest
    bool by_label;  // each label has places of its own
};

struct place {
    const struct profile_function *route; // its frame, or NULL
    const struct profile_function *label; // the last frame of its heaviest stack
    uint32_t frame;                       // the place itself, as a node of the profile's stacks
    uint32_t leaf;                        // that stack
    double amount;                        // seconds, bytes or a count
    double share;                         // of the whole series
    bool is_own;
    bool is_in_handler; // which was inlined, so that the frame is only the stub that calls it
    bool is_steady;     // it has samples in three quarters of the recording, or all four
};

// The largest first. It is empty if the kind was not recorded.
typedef ARRAY(struct place) place_list;
place_list places_find(const struct facts *facts, const struct place_query *query);
// The largest; one whose amount is 0 if there is none.
struct place places_find_largest(const struct facts *facts, const struct place_query *query);
// The sum of their amounts.
double places_total(const struct facts *facts, const struct place_query *query);

// The library's method that the place calls on its heaviest stack, or NULL.
const char *place_callee(const struct profile *profile, const struct place *place);
// Whether that stack has one of these below the place.
bool place_is_within(const struct profile *profile, const struct place *place,
                     const char *const *starts);
bool name_starts_with_any(const char *name, const char *const *starts);
// A profile tells overloads and lambdas apart by a suffix, which dumps and requests lack.
bool name_is_same_method(const char *left, const char *right);
