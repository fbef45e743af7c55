// Looks at every thread from outside, with no signal, and tells a client what has changed. Agent
// thread only.
#pragma once

#include <stdbool.h>

#include "wire/protocol.h"
#include "wire/threads.h"

bool thread_watch_setup(void);
// Starts a client's watch, or goes on with it.
enum wire_status thread_watch_start(unsigned client, const struct wire_watch_threads *wanted,
                                    struct wire_thread_watch *actual);
void thread_watch_repeat(unsigned client, uint32_t tid);
// Harmless for a client that is not watching.
void thread_watch_stop(unsigned client);
// Makes the rounds that are due, and returns when the next one is; UINT64_MAX if there is none.
uint64_t thread_watch_run(void);
