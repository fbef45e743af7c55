// Preloaded into a target, it makes the agent pass for that of another release. OTHER_VERSION has
// the version and the oldest one accepted; LAST_REQUEST is the highest code that it knows.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HELLO_WORDS = 6,
    LEAVE = 12,
};

static int is_hello(const void *bytes, size_t size)
{
    return size == HELLO_WORDS * sizeof(uint32_t) && memcmp(bytes, "dnprof\0\1", 8) == 0;
}

ssize_t send(int socket, const void *bytes, size_t size, int flags)
{
    uint32_t hello[HELLO_WORDS];
    if (is_hello(bytes, size)) {
        bytes = memcpy(hello, bytes, size);
        sscanf(getenv("OTHER_VERSION"), "%u %u", &hello[2], &hello[3]);
    }
    return sendto(socket, bytes, size, flags, NULL, 0);
}

// Only the agent receives in this way.
ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    ssize_t size = syscall(SYS_recvmsg, socket, message, flags);
    uint32_t *words = message->msg_iov[0].iov_base;
    if (size >= 8 && !is_hello(words, (size_t)size) && words[1] != LEAVE &&
        words[1] > (uint32_t)atoi(getenv("LAST_REQUEST"))) {
        words[1] = 0;
    }
    return size;
}
