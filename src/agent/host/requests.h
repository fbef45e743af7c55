// Answers the requests that concern collection. Agent thread only.
#pragma once

#include "agent/host/reply.h"
#include "wire/message.h"

enum wire_status requests_answer(unsigned client, const struct wire_message *request,
                                 struct reply *reply);
