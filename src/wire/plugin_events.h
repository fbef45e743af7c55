// How a client selects and reads the events that plug-ins write. In the ring they all have this one
// provider, and their id is a number about which the client asks the agent. A number keeps its
// meaning for as long as the client has a selection.
#pragma once

#include <stdint.h>

#define WIRE_PLUGIN_PROVIDER "Dnprof.Agent.Plugins"
#define WIRE_EVERY_PROVIDER "*"

enum {
    WIRE_PLUGIN_SELECTION_LIMIT = 32, // for each client
    WIRE_PLUGIN_NAME_LIMIT = 128,     // with the NUL
    WIRE_PLUGIN_FIELD_LIMIT = 32,
    WIRE_PLUGIN_PAYLOAD_LIMIT = 8192,
};

// A payload is the fields one after another. A text is UTF-8 with its NUL; any other has 8 bytes.
enum wire_plugin_field {
    WIRE_PLUGIN_INTEGER = 1,
    WIRE_PLUGIN_NATURAL,
    WIRE_PLUGIN_REAL,
    WIRE_PLUGIN_BOOLEAN,
    WIRE_PLUGIN_TEXT,
    WIRE_PLUGIN_FIELD_END,
};

struct wire_plugin_event_question {
    uint32_t number;
};

// Data: the provider's name, the event's, then for each field a byte for its type and its name.
// Each name ends in a NUL.
struct wire_plugin_event {
    uint64_t keywords;
    uint32_t id;
    uint32_t level;
};

struct wire_plugin_event_totals {
    uint64_t lost;
    uint64_t matched; // a bit for each selection, in their order, that has met its provider
};
