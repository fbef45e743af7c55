// Lets the agent free something that callbacks and signal handlers use, with no lock on their side:
// they enter, load a published pointer, use it and leave; the agent unpublishes it and waits.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/clr/callbacks.h"

struct evacuation_counter;

void evacuation_setup(void);
// Signal-safe, and they nest.
struct evacuation_counter *evacuation_enter(void);
void evacuation_leave(struct evacuation_counter *counter);
// True once every thread that was inside at the call has left; false at the deadline.
bool evacuation_wait(uint64_t deadline);

// Notes which callback this thread is in, and returns the outer one, to be put back afterwards.
// `counter` is what evacuation_enter() gave, or NULL outside.
enum clr_callback evacuation_note_callback(struct evacuation_counter *counter,
                                           enum clr_callback callback);
// The innermost one, such as CLR_CALLBACK_exception_thrown, or CLR_CALLBACK_NONE. A plug-in's
// `start` counts as CLR_CALLBACK_initialize at start-up, else as
// CLR_CALLBACK_initialize_for_attach. CLR_CALLBACK_UNKNOWN for one of too many threads.
enum clr_callback evacuation_current_callback(void);
