// Finds the cycles of last calls that have a call which may keep a frame.
#pragma once

#include "tools/calls/last_calls.h"

// For each node, whether it makes or takes such a call on a cycle with another method. Release
// with free().
bool *call_cycles_find(const struct last_calls *graph);
