// Preloaded into a target, it holds up the runtime just before that signals a thread of the
// agent's, as the scheduler may. It tells of each such signal in the file "signalled".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

// The version that the runtime imports. The newer one hides that a thread has ended.
#ifdef __x86_64__
#define VERSION "GLIBC_2.2.5"
#else
#define VERSION "GLIBC_2.17"
#endif

static int (*real_kill)(pthread_t, int);

__attribute__((constructor)) static void find_real_kill(void)
{
    real_kill = dlvsym(RTLD_NEXT, "pthread_kill", VERSION);
}

int pthread_kill(pthread_t thread, int number)
{
    char name[16] = "";
    pthread_getname_np(thread, name, sizeof name);
    if (number == SIGRTMIN && strncmp(name, "dnprof-", strlen("dnprof-")) == 0) {
        close(open("signalled", O_WRONLY | O_CREAT, 0644));
        usleep(300 * 1000);
    }
    return real_kill(thread, number);
}
