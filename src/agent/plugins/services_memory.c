// Lets the agent use `struct buffer`, and so the CLI's code for names. The CLI's array_grow() ends
// the process when memory runs out; this one fails, and the buffer drops the text.
#include <stdlib.h>

#include "agent/plugins/services_state.h"
#include "base/array.h"

static _Atomic uint32_t failures;

// Weak, for the unit tests, which link both.
__attribute__((weak)) void *array_grow(void *items, size_t *capacity, size_t wanted,
                                       size_t item_size)
{
    void *grown = realloc(items, 2 * wanted * item_size);
    if (grown) {
        *capacity = 2 * wanted;
    } else {
        failures++;
    }
    return grown;
}

uint32_t services_memory_failures(void)
{
    return failures;
}
