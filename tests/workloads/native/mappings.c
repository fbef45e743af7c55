// Uses up entries of the kernel's map of the process. Returns 0 if all is well.
#include <stdlib.h>
#include <sys/mman.h>

long take_mappings(const char *count)
{
    // Shared ones are never merged.
    for (long left = strtol(count, NULL, 10); left > 0; left--) {
        if (mmap(NULL, 1, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
            return 1;
        }
    }
    return 0;
}
