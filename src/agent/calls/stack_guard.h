// A traced method has a larger frame and is not inlined, so recursion that fits its stack might no
// longer. Each traced call, and each of a method that had inlined one, asks the guard first. Once a
// stack is filling, the guard has the session ended, and keeps the threads that are deep from going
// deeper until their own code is back.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// For the agent thread. False if libc does not keep the bounds of stacks where they are expected.
bool stack_guard_start(void);
// Rewritten code calls this until it returns 0. The wait is a loop in managed code, as a revert may
// have to wait for a GC, and a GC for this thread.
int32_t stack_guard_probe(uint64_t argument);
// Before and after a revert. A hold ends by itself in time, and only a release allows another.
void stack_guard_hold(void);
void stack_guard_release(void);
