// Recording with the runtime's own sampler, over EventPipe. It loads nothing into the target, but
// sees only managed frames, only at safe points, and on waiting threads as on running ones.
#pragma once

#include "link/eventpipe.h"
#include "tools/record/record.h"

// False, with the reason, if EventPipe cannot give one of these kinds. `cpu` passes, for `wall`.
bool no_agent_check_kinds(uint32_t kinds, struct error *error);
// The request lasts until the next call.
const struct eventpipe_request *no_agent_request(uint32_t kinds, uint32_t buffer_megabytes);

// Whether it is known beforehand that the agent cannot load but EventPipe works; if so, why.
// `target` is NULL for a command that is to be launched in our environment.
bool no_agent_is_only_way(const struct target *target, struct error *cause);

// Gives the runtime's stream to options->sink until the end. Adds to `partial` if that comes early.
// A stream that is whole takes both messages with it, and leaves the warning's empty.
void no_agent_run(struct eventpipe *session, const struct record_options *options,
                  struct error *warning, struct error *partial);
// Adds to the stream's profile what the stream cannot say. An empty message adds nothing.
void no_agent_complete(struct profile *profile, uint32_t kinds, const struct target *target,
                       const struct error *warning, const struct error *partial);
