// Lists the runtime's modules and threads, and describes modules. Agent thread only.
#pragma once

#include "agent/host/reply.h"
#include "wire/runtime.h"

enum wire_status inventory_list_modules(const struct wire_list_question *question,
                                        struct reply *reply);
// Waits for the end of a suspension that is under way.
enum wire_status inventory_list_threads(const struct wire_list_question *question,
                                        struct reply *reply);
// These take any id: the runtime is asked only about one that it lists.
enum wire_status inventory_describe_module(const struct wire_module_question *question,
                                           struct reply *reply);
enum wire_status inventory_describe_emitted(const struct wire_module_question *question,
                                            struct reply *reply);
