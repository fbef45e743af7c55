// Asks first without the library, which is written out only if the agent accepts and lacks it.
#include "link/malloc_hooks.h"

#include <limits.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/unicode.h"
#include "link/attach.h"
#include "process/quota.h"
#include "wire/native.h"

#define PATIENCE (5 * SECOND)
#define ALTERNATIVE "; `dnprof mem` shows which part of the memory grows"

extern const char malloc_library_start[], malloc_library_end[];

static bool explain(struct link *link, uint32_t refusal, struct error *error)
{
    const char *said = cursor_string(&link->reply.data);
    CLEANUP(buffer_free) struct buffer text = {0};
    utf8_append_printable(&text, said ? said : "");
    switch (refusal) {
    case WIRE_NATIVE_PROCESSOR:
        return error_set(error, "the hooks are verified on x86-64 only" ALTERNATIVE);
    case WIRE_NATIVE_LIBC:
        return error_set(error, "the hooks are verified with glibc only, and the process has "
                                "another C library" ALTERNATIVE);
    case WIRE_NATIVE_VERSION:
        return error_set(error, "the hooks need glibc 2.%d to 2.%d, and the process has %s%s",
                         WIRE_NATIVE_OLDEST_GLIBC, WIRE_NATIVE_NEWEST_GLIBC, buffer_text(&text),
                         ALTERNATIVE);
    case WIRE_NATIVE_REPLACED:
        return error_set(error,
                         "%s has replaced glibc's malloc or mmap, and the hooks are verified with "
                         "those only; start the process without it, or use its own profiler",
                         text.size ? file_base_name(text.data) : "the executable");
    case WIRE_NATIVE_NOT_LOADED:
        return error_set(error, "the process could not load the hooks: %s", buffer_text(&text));
    default:
        return error_set(error, "its malloc does not behave as glibc's usually does; start it "
                                "without MALLOC_CHECK_ and malloc's tunables");
    }
}

static uint32_t ask(struct link *link, const char *path, struct wire_native_started *answer)
{
    uint64_t deadline = clock_now() + PATIENCE;
    uint32_t status;
    while ((status = link_request(link, WIRE_START_NATIVE, NULL, 0, path)) == WIRE_LATER &&
           clock_now() < deadline) {
        clock_sleep(MILLISECOND);
    }
    *answer = (struct wire_native_started){0};
    if (status == WIRE_OK) {
        link_reply(link, answer);
    }
    return status;
}

bool malloc_hooks_start(struct link *link, struct error *error)
{
    if (!quota_check_mappings(&link->process, WIRE_NATIVE_MAPPING_LIMIT, error)) {
        return false;
    }
    struct wire_native_started answer;
    uint32_t status = ask(link, "", &answer);
    if (answer.refusal == WIRE_NATIVE_NOT_LOADED) {
        struct attach_library library = {
            .stem = WIRE_HOOKS_STEM,
            .bytes = malloc_library_start,
            .size = (size_t)(malloc_library_end - malloc_library_start),
        };
        char path[PATH_MAX];
        if (!attach_write_library(link->target, &library, path, error)) {
            return false;
        }
        status = ask(link, path, &answer);
        attach_remove_library(link->target, path);
    }
    if (status == WIRE_IN_USE) {
        return error_set(error, "another dnprof is doing so; wait for it to end");
    }
    if (status == WIRE_LATER) {
        return error_set(error, "the process is in a long GC or snapshot; try again");
    }
    if (status != WIRE_OK) {
        return link_explain(link, status, error);
    }
    return answer.refusal == WIRE_NATIVE_ACCEPTED || explain(link, answer.refusal, error);
}
