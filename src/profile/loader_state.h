// What the loader's files share. Private to this folder.
#pragma once

#include "base/buffer.h"
#include "nettrace/reader.h"
#include "profile/address_stacks.h"
#include "profile/kind.h"
#include "profile/loader.h"

struct profile_loader {
    struct nettrace_reader *reader;
    const struct nettrace_header *header;
    struct profile_loader_options options;
    struct profile *profile;
    struct address_stacks stacks;
    struct runtime_loader *runtime; // NULL for a recording of ours
    struct map thread_names;        // by tid
    struct map process_names;       // by pid
    struct map sampled_pids;
    struct buffer text;
    uint32_t series_plus_one[PROFILE_KIND_COUNT]; // of the kinds that a recording's events fill
    bool is_recording;
    bool has_end;
};

// The index of the event's thread in the profile. A thread's tag is that + 1.
static inline uint32_t loader_thread(struct profile_loader *loader,
                                     const struct nettrace_event *event)
{
    struct nettrace_thread *thread = event->thread;
    if (!thread->tag) {
        thread->tag = profile_add_thread(loader->profile, thread->tid, NULL) + 1;
        map_insert(&loader->sampled_pids, thread->pid);
    }
    return (uint32_t)thread->tag - 1;
}
