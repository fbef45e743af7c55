// Builds a profile from a nettrace stream, whether it is being recorded or comes from a file.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct profile_loader *profile_loader_create(void);
void profile_loader_destroy(struct profile_loader *loader);
// Takes the next bytes, cut anywhere. After a failure, feed no more; finish still works.
bool profile_loader_feed(struct profile_loader *loader, const void *bytes, size_t size,
                         struct error *error);
// The caller owns the result. A stream that was cut or damaged after its header gives what came
// before, with `partial` set; one that is no nettrace at all gives NULL.
struct profile *profile_loader_finish(struct profile_loader *loader, struct error *error);

// The same for a whole file; "-" is standard input.
struct profile *profile_load(const char *path, struct error *error);
