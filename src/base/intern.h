// Numbers distinct byte strings 0, 1, 2... and keeps one copy of each. A zeroed table is empty.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"

struct intern_entry {
    const void *bytes; // followed by a NUL; stays where it is until intern_free
    size_t size;
};

struct intern {
    ARRAY(struct intern_entry) entries;
    struct map by_hash;
    struct arena storage;
};

// `added`, if given, says whether the bytes were new.
uint32_t intern_add(struct intern *table, const void *bytes, size_t size, bool *added);
// The table's own copy of the text: equal texts give equal pointers.
const char *intern_string(struct intern *table, const char *text);
void intern_free(struct intern *table);

uint64_t intern_hash(const void *bytes, size_t size);
