// Packets, with a descriptor or without.
#include "wire/message.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool wire_send(int socket, const struct wire_message *message, int descriptor)
{
    struct wire_header header = {(uint32_t)(sizeof header + message->fixed.size), message->code};
    struct iovec parts[] = {
        {&header, sizeof header},
        {(void *)message->fixed.data, message->fixed.size},
        {(void *)message->data.data, message->data.size},
    };
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    union control control = {.bytes = {0}};
    if (descriptor >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

ssize_t wire_receive(int socket, void *packet, size_t capacity, int *descriptor)
{
    struct iovec part = {packet, capacity};
    struct msghdr received = {.msg_iov = &part, .msg_iovlen = 1};
    union control control = {.bytes = {0}};
    if (descriptor) {
        *descriptor = -1;
        received.msg_control = &control;
        received.msg_controllen = CMSG_LEN(sizeof *descriptor); // room for one, not two
    }
    ssize_t size = recvmsg(socket, &received, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size >= 0 && descriptor && control.header.cmsg_level == SOL_SOCKET &&
        control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof *descriptor)) {
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof *descriptor);
    }
    if (size > 0 && (received.msg_flags & MSG_TRUNC)) {
        errno = EMSGSIZE;
        return -1;
    }
    return size;
}

bool wire_parse(const void *packet, size_t size, struct wire_message *message)
{
    struct cursor cursor = cursor_make(packet, size);
    struct wire_header header;
    if (!cursor_read(&cursor, &header, sizeof header) || header.size < sizeof header) {
        return false;
    }
    message->code = header.code;
    message->fixed = cursor_slice(&cursor, header.size - sizeof header);
    message->data = cursor_slice(&cursor, cursor_remaining(&cursor));
    return !cursor.failed;
}

void wire_read_struct(struct cursor from, void *to, size_t size)
{
    memset(to, 0, size);
    cursor_read(&from, to, MINIMUM(size, cursor_remaining(&from)));
}

bool wire_versions_agree(const struct wire_hello *one, const struct wire_hello *other)
{
    return one->version >= other->oldest_version && other->version >= one->oldest_version;
}
