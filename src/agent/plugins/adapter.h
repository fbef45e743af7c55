// Makes a collector of a plug-in's callbacks.
#pragma once

#include "agent/plugins/plugin.h"

// Fills plugin->collector from plugin->callbacks.
void adapter_connect(struct plugin *plugin);
