// Lets the agent free something that callbacks and signal handlers use, with no lock on their side:
// they enter, load a published pointer, use it and leave; the agent unpublishes it and waits.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct evacuation_counter;

void evacuation_setup(void);
// Signal-safe, and they nest.
struct evacuation_counter *evacuation_enter(void);
void evacuation_leave(struct evacuation_counter *counter);
// True once every thread that was inside at the call has left; false at the deadline.
bool evacuation_wait(uint64_t deadline);
