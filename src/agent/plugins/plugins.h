// Loads and unloads plug-ins. For the agent thread, and for the thread that starts or ends the
// runtime.
#pragma once

#include <stdbool.h>

#include "agent/host/reply.h"
#include "wire/plugins.h"

void plugins_load(unsigned client, const struct wire_load_plugin *request, const char *arguments,
                  struct wire_plugin *outcome);
// Those that `dnprof env` has named. Any that need the main slot are loaded by a second call, from
// there. Failures are kept for plugins_list().
void plugins_load_from_environment(void);
enum wire_status plugins_unload(const char *name, uint64_t wait_ns, struct reply *reply);
enum wire_status plugins_list(struct reply *reply);
// Starts to unload those that were to last only as long as this client.
void plugins_release(unsigned client);
// Goes on with unloads, and with what services have left to do. False while any is unfinished.
bool plugins_settle(void);
bool plugins_any(void);
void plugins_shut_down(void);
