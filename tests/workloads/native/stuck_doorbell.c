// Preloaded into a target, it has the agent send, in place of an eventfd, a socket that polls as
// ready and blocks whoever reads eight bytes from it.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_eventfd(int descriptor)
{
    char path[32];
    char link[32] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return readlink(path, link, sizeof link - 1) > 0 && strstr(link, "[eventfd]");
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    int *descriptor = message->msg_controllen ? (int *)CMSG_DATA(CMSG_FIRSTHDR(message)) : NULL;
    int ends[2];
    if (descriptor && is_eventfd(*descriptor) && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
        setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){8}, sizeof(int));
        send(ends[1], "", 1, 0);
        *descriptor = ends[0];
    }
    return syscall(SYS_sendmsg, socket, message, flags);
}
