// The CPU sampler. All clients share it; each gets the share of samples that its interval asks
// for. Agent thread only, unless said otherwise.
#pragma once

#include <stdbool.h>

#include "wire/protocol.h"

bool sampler_setup(void);
// Fills the engine and the period in `actual`. With WIRE_SYSTEM_ERROR, errno has the cause.
enum wire_status sampler_start(unsigned client, const struct wire_start_sampler *wanted,
                               struct wire_sampler *actual);
// Harmless for a client that is not sampling.
void sampler_stop(unsigned client);
// Stops for every client without calling the runtime, which may be shutting down.
void sampler_halt(void);
// To be called every few tens of milliseconds.
void sampler_find_new_threads(void);
uint64_t sampler_lost(unsigned client);
// Tells the clients that the process is exiting. For any thread.
void sampler_announce_exit(void);
