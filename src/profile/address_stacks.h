// Keeps a trace's stacks as addresses until its end, since other writers than ours may give the
// names after the samples. Private to this folder. A zeroed one is empty; the texts given must
// last as long as it does.
#pragma once

#include "profile/profile.h"

// A mapping, within a process, or a symbol, within a mapping.
struct address_range {
    uint64_t owner; // the pid, or the mapping's id
    uint64_t start;
    uint64_t last;
    uint64_t id;
    uint64_t file_offset; // of a mapping
    const char *name;
};

// What a recording knows of a symbol besides its name.
struct address_function {
    enum code_kind kind;
    const char *file;
};

struct address_stacks {
    ARRAY(struct address_range) mappings;
    ARRAY(struct address_range) symbols;
    ARRAY(struct address_function) functions;
    struct map functions_by_symbol; // index + 1

    struct intern frames;              // each a pid and an address
    ARRAY(struct profile_stack) nodes; // stack n is node n - 1; its `location` is a frame
    struct map nodes_by_parent;
};

// The stack's number, 0 for an empty one. `addresses` is leaf first.
uint32_t address_stacks_add(struct address_stacks *stacks, uint64_t pid, const uint64_t *addresses,
                            size_t count);
// Marks a symbol as one of a recording's, in which an address's offset is its line.
void address_stacks_describe(struct address_stacks *stacks, uint64_t symbol,
                             struct address_function function);
// Adds the named stacks to a profile whose samples bear our numbers, and renumbers the samples.
void address_stacks_resolve(struct address_stacks *stacks, struct profile *profile);
// Leaves it empty.
void address_stacks_free(struct address_stacks *stacks);
