// Preloaded, it closes the process's /proc files to its own user, as file capabilities do.
#include <sys/prctl.h>

__attribute__((constructor)) static void close_proc(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}
