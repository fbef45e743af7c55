// Counts who listens for throws, and reads the event by the layout that ClrEtwAll.man gives.
#include "agent/collect/throws.h"

#include <stdatomic.h>

#include "agent/clr/info.h"
#include "agent/collect/runtime_session.h"
#include "agent/host/server.h"

enum {
    EXCEPTION_THROWN = 80
};

static atomic_int listeners;

bool throws_mask_is_unsafe(void)
{
    return clr_major_version() != 8;
}

void throws_listen(bool is_listening)
{
    listeners += is_listening ? 1 : -1;
    server_wake();
}

bool throws_have_listeners(void)
{
    return listeners > 0;
}

bool throws_read(clr_id provider, uint32_t id, struct cursor payload, struct throw_event *event)
{
    if (id != EXCEPTION_THROWN || !runtime_session_is_provider(provider)) {
        return false;
    }
    event->type_name = runtime_session_read_text(&payload);
    event->message = runtime_session_read_text(&payload);
    return true;
}
