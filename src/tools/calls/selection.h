// Chooses a module's methods and hands them to the agent, for tracing.c.
#pragma once

#include "tools/calls/tracing.h"

// Asks until the agent is able to answer.
uint32_t selection_ask(struct tracing *tracing, enum wire_request request, const void *fixed,
                       size_t size);
// Notes the module that the link's last answer describes, as one that calls may pass through.
bool selection_note_module(struct tracing *tracing, struct error *error);
// Takes the module that the link's last answer describes. Before the tracing has started, it only
// counts the methods and notes the refusals.
bool selection_take_module(struct tracing *tracing, struct error *error);
