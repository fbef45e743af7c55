// Locates a runtime's diagnostics socket without connecting to it.
#pragma once

#include "base/buffer.h"
#include "target/target.h"

enum endpoint_search {
    ENDPOINT_FOUND,
    ENDPOINT_IMPOSSIBLE, // `reason` has the cause
    ENDPOINT_ABSENT,     // for no cause that we can see: the runtime may be about to make it
};

// Sets `temp_folder`, `temp_path` and `socket_name`; with no socket, `reason`.
enum endpoint_search endpoint_locate(struct target *target, const struct buffer *environment);
