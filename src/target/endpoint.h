// Locates a runtime's diagnostics socket, and connects to sockets.
#pragma once

#include <sys/un.h>

#include "base/buffer.h"
#include "target/target.h"

enum endpoint_search {
    ENDPOINT_FOUND,
    ENDPOINT_IMPOSSIBLE, // `reason` has the cause
    ENDPOINT_ABSENT,     // for no cause that we can see: the runtime may be about to make it
};

// Sets `temp_folder`, `temp_path` and `socket_name`; with no socket, `reason`.
enum endpoint_search endpoint_locate(struct target *target, const struct buffer *environment);
// Connects a non-blocking socket. Leaves the cause of a failure in errno.
bool endpoint_connect(int connection, const struct sockaddr_un *address, uint64_t deadline);
