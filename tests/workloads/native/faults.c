// For LD_PRELOAD: fails one of the calls that dnprof's agent, or a plug-in, makes to libc. The file
// that FAULTS names holds a 32-bit count of calls, down to the one that fails; 0 fails none. The
// function's name is written after it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static struct {
    atomic_int countdown;
    char failed[28];
} * plan;

__attribute__((constructor)) static void read_plan(void)
{
    const char *path = getenv("FAULTS");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    plan = shared == MAP_FAILED ? NULL : shared;
    close(file);
}

static bool must_fail(const char *function, void *caller)
{
    Dl_info library;
    if (!plan || plan->countdown <= 0 || !dladdr(caller, &library) ||
        !(strstr(library.dli_fname, "/dnprof-agent-") ||
          strstr(library.dli_fname, "/dnprof-plugin-")) ||
        plan->countdown-- != 1) {
        return false;
    }
    snprintf(plan->failed, sizeof plan->failed, "%s", function);
    errno = ENOMEM;
    return true;
}

#define FALLIBLE(type, name, failure, parameters, arguments)                                       \
    type name parameters                                                                           \
    {                                                                                              \
        static type(*real) parameters;                                                             \
        real = real ? real : dlsym(RTLD_NEXT, #name);                                              \
        return must_fail(#name, __builtin_return_address(0)) ? failure : real arguments;           \
    }

FALLIBLE(int, socket, -1, (int domain, int type, int protocol), (domain, type, protocol))
FALLIBLE(int, bind, -1, (int fd, __CONST_SOCKADDR_ARG address, socklen_t size), (fd, address, size))
FALLIBLE(int, listen, -1, (int fd, int backlog), (fd, backlog))
FALLIBLE(int, accept4, -1, (int fd, __SOCKADDR_ARG address, socklen_t *size, int flags),
         (fd, address, size, flags))
FALLIBLE(int, pipe2, -1, (int ends[2], int flags), (ends, flags))
FALLIBLE(int, eventfd, -1, (unsigned count, int flags), (count, flags))
FALLIBLE(int, pthread_create, EAGAIN,
         (pthread_t * thread, const pthread_attr_t *how, void *(*run)(void *), void *argument),
         (thread, how, run, argument))
FALLIBLE(void *, dlopen, NULL, (const char *path, int flags), (path, flags))
FALLIBLE(ssize_t, send, -1, (int fd, const void *bytes, size_t size, int flags),
         (fd, bytes, size, flags))
FALLIBLE(ssize_t, sendmsg, -1, (int fd, const struct msghdr *message, int flags),
         (fd, message, flags))
FALLIBLE(ssize_t, recvmsg, -1, (int fd, struct msghdr *message, int flags), (fd, message, flags))

// dlsym() may allocate, so this one cannot use it.
void *calloc(size_t count, size_t size)
{
    void *__libc_calloc(size_t, size_t);
    return must_fail("calloc", __builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}
