// A plug-in that keeps ids relies on hearing when they go. If the agent goes deaf, any of them may
// be stale, even once it hears again, so such a plug-in is refused services and unloaded.
#include "agent/host/hearing.h"
#include "agent/plugins/plugin.h"
#include "agent/plugins/services_state.h"

bool services_trust_ids(const struct dnprof_host *host, bool is_in_callback)
{
    struct services *services = services_of(host);
    if (services->has_missed_farewells || !(plugin_of(host)->mask & PLUGIN_FAREWELL_MASKS)) {
        return !services->has_missed_farewells;
    }
    uint32_t losses = hearing_losses();
    bool has_heard = services->has_heard;
    enum hearing hearing = has_heard && is_in_callback ? HEARING_GOOD : hearing_glance();
    if (has_heard && (hearing == HEARING_DEAF || losses > services->losses_at_first)) {
        services->has_missed_farewells = true;
        host->request_unload(host);
        return false;
    }
    // One that was loaded into a deaf agent has been given no ids, and waits for the mending.
    if (!has_heard && hearing == HEARING_GOOD) {
        services->losses_at_first = losses;
        services->has_heard = true;
    }
    return hearing != HEARING_DEAF;
}
