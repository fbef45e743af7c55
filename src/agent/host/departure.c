// The conditions for a safe unload, in order.
#include "agent/host/departure.h"

#include "agent/clr/info.h"
#include "agent/collect/runtime_session.h"
#include "agent/collect/signal_hook.h"
#include "agent/host/hearing.h"
#include "agent/host/main_slot.h"
#include "agent/host/masks.h"
#include "agent/host/own_library.h"
#include "agent/plugins/plugins.h"
#include "base/clock.h"

#define HANDLER_WAIT (300 * MILLISECOND)
#define SESSION_WAIT SECOND
#define RETRY_INTERVAL (250 * MILLISECOND)

// With a smaller hint than this, the runtime can take five seconds.
enum {
    DETACH_HINT_MILLISECONDS = 300
};

static enum wire_status outcome = WIRE_LATER;
static uint64_t next_attempt;
static bool is_always_on;

static enum wire_status attempt(void)
{
    if (runtime_session_settle(clock_now() + SESSION_WAIT) != WIRE_OK) {
        return WIRE_LATER;
    }
    enum wire_status handler = signal_hook_retire(clock_now() + HANDLER_WAIT);
    if (handler != WIRE_OK) {
        return handler;
    }
    if (departure_is_ruled_out()) {
        return WIRE_IN_USE;
    }
    enum hearing hearing = hearing_check_now();
    if (hearing != HEARING_GOOD) {
        return hearing == HEARING_DEAF ? WIRE_DEAF : WIRE_LATER;
    }
    if (!main_slot_renounce()) {
        return WIRE_LATER;
    }
    return clr_request_profiler_detach(clr_info, DETACH_HINT_MILLISECONDS) == CLR_OK ? WIRE_OK
                                                                                     : WIRE_LATER;
}

enum wire_status departure_try(void)
{
    if (outcome == WIRE_IN_USE && !departure_is_ruled_out()) {
        departure_reconsider();
    }
    if (outcome == WIRE_LATER && clock_now() >= next_attempt) {
        outcome = attempt();
        next_attempt = clock_now() + RETRY_INTERVAL;
    }
    return outcome;
}

void departure_forbid(void)
{
    is_always_on = true;
}

bool departure_is_forbidden(void)
{
    return is_always_on;
}

bool departure_is_ruled_out(void)
{
    return is_always_on || clr_main_info || plugins_any() || masks_forbid_detach() ||
           !own_library_can_be_unmapped();
}

void departure_reconsider(void)
{
    if (outcome != WIRE_OK) {
        outcome = WIRE_LATER;
        next_attempt = 0;
    }
}

bool departure_has_begun(void)
{
    return outcome == WIRE_OK;
}
