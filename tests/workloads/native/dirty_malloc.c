// Fills what malloc returns with words that pass for the bounds of a stack.
#include <stddef.h>
#include <stdint.h>

void *__libc_malloc(size_t size);

enum {
    LARGEST_FILLED = 8192
};

void *malloc(size_t size)
{
    uint64_t *words = __libc_malloc(size);
    for (size_t i = 0; words && size <= LARGEST_FILLED && i < size / sizeof *words; i++) {
        words[i] = i % 2 ? 0x1000 : 0xffff0000;
    }
    return words;
}
