// Sends and receives the packets of wire/protocol.h. Never blocks, never allocates.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/cursor.h"
#include "wire/protocol.h"

struct wire_message {
    uint32_t code;
    struct cursor fixed; // the struct
    struct cursor data;
};

// `descriptor` goes along unless it is -1. On failure errno has the cause.
bool wire_send(int socket, const struct wire_message *message, int descriptor);
// Returns the packet's size, 0 if the peer is gone, or -1 with errno set. `descriptor` receives
// one that came along, or -1; pass NULL to accept none.
ssize_t wire_receive(int socket, void *packet, size_t capacity, int *descriptor);
// The message points into the packet.
bool wire_parse(const void *packet, size_t size, struct wire_message *message);
// Copies a struct that the other side may know as shorter (the rest is zeroed) or longer.
void wire_read_struct(struct cursor from, void *to, size_t size);
// Whether two sides accept each other's versions.
bool wire_versions_agree(const struct wire_hello *one, const struct wire_hello *other);
