// The clients' side of the plug-ins' events. Agent thread only.
#pragma once

#include "agent/host/reply.h"
#include "wire/plugin_events.h"

bool services_events_setup(void);
enum wire_status services_events_select(unsigned client, const char *provider,
                                        const struct wire_enable *enable);
enum wire_status services_events_describe(uint32_t number, struct reply *reply);
void services_events_stop(unsigned client);
void services_events_report(unsigned client, struct reply *reply);
void services_events_release(unsigned client);
