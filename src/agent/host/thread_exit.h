// For a thread of the agent's that the runtime has adopted, as it does one that runs managed code,
// forces a GC or asks for a ReJIT. A suspension notes the threads that it must stop, and then
// signals each. If one has ended in between, .NET 8 aborts the process.
#pragma once

#include <stdbool.h>

bool thread_exit_setup(void);
// The last thing that such a thread does: it waits out a suspension that may yet signal it.
void thread_exit_prepare(void);
