// Go always moves the signal to the runtime's small alternate stack. A library that handles SIGSEGV
// in the runtime's place lets the signal land there, and keeps the runtime's action to pass faults
// on.
#include "link/suspension_risk.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"
#include "formats/elf/dynamic_names.h"
#include "process/proc.h"
#include "process/process.h"

enum {
    LARGEST_DATA = 16 << 20,
    FIRST_REAL_TIME_SIGNAL = 34, // one more under musl
};

// libc's struct sigaction, which is the same under glibc and musl on both processors.
struct saved_action {
    uint64_t handler;
    uint64_t mask[16];
    uint32_t flags;
};

static bool is_the_runtimes_action(const struct saved_action *action)
{
    uint64_t activation = UINT64_C(1) << (FIRST_REAL_TIME_SIGNAL - 1);
    uint32_t flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    return action->handler &&
           (action->mask[0] == activation || action->mask[0] == activation << 1) &&
           (action->flags & flags) == flags;
}

static bool holds_that_action(struct process *process, const struct mapping *data)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};
    size_t size = MINIMUM(data->end - data->begin, LARGEST_DATA);
    process_read(process, data->begin, buffer_extend(&bytes, size), size);
    for (size_t at = 0; at + sizeof(struct saved_action) <= size; at += sizeof(uint64_t)) {
        if (is_the_runtimes_action((const struct saved_action *)(bytes.data + at))) {
            return true;
        }
    }
    return false;
}

// A library's variables follow its code, and those that start as zeroes are in a mapping of no
// file.
static bool keeps_that_action(struct process *process, size_t code)
{
    const struct mapping *mappings = process->mappings.list.items;
    for (size_t i = code + 1; i < process->mappings.list.count; i++) {
        bool is_its_own = strcmp(mappings[i].path, mappings[code].path) == 0;
        bool may_be_its_own = mappings[i].is_anonymous && mappings[i].begin == mappings[i - 1].end;
        if (mappings[i].is_writable && (is_its_own || may_be_its_own) &&
            holds_that_action(process, &mappings[i])) {
            return true;
        }
        if (!is_its_own && (mappings[i].is_writable || !may_be_its_own)) {
            break;
        }
    }
    return false;
}

// These leave SIGSEGV to the runtime, though most call sigaction().
static bool is_known_to_be_harmless(const char *path)
{
    static const char *const stems[] = {
        "libc.so",    "libc-2",       "ld-",         "libpthread",     "libclr",
        "libSystem.", "libmscor",     "libssl",      "libcrypto",      "libkrb",
        "libcurl",    "libcoreclrtr", "liblttng",    "libmsquic",      "libnss_",
        "dnprof-",    "libcoreclr.",  "libhostfxr.", "libhostpolicy.",
    };
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        if (strncmp(file_base_name(path), stems[i], strlen(stems[i])) == 0) {
            return true;
        }
    }
    return false;
}

// Under a chroot, a mapping's path starts with that root. After an upgrade, the file that has taken
// a library's place speaks for it.
static int open_library(struct process *process, const char *mapped)
{
    char path[PATH_MAX];
    pid_t pid = process->target->pid;
    if (proc_read_link(pid, "exe", path) && strcmp(path, mapped) == 0) {
        return proc_open(pid, "exe", O_RDONLY);
    }
    size_t length = proc_read_link(pid, "root", path) ? strlen(path) : 0;
    mapped += strncmp(mapped, path, length) == 0 && mapped[length] == '/' ? length : 0;
    const char *mark = strstr(mapped, MAPPING_DELETED);
    snprintf(path, sizeof path, "%.*s", mark ? (int)(mark - mapped) : PATH_MAX - 1, mapped);
    return process_open_file(process, path);
}

static const char *find_deed(struct process *process, size_t code, bool can_read_memory)
{
    enum {
        GO = 1,
        SETS_HANDLERS = 2
    };
    // The last three mark the runtime itself, in a library, a single file or a NativeAOT program.
    static const char *const names[] = {"crosscall2", "sigaction", "g_dacTable",
                                        "DotNetRuntimeInfo", "DotNetRuntimeDebugHeader"};
    const char *path = process->mappings.list.items[code].path;
    if (is_known_to_be_harmless(path)) {
        return NULL;
    }
    CLEANUP(cleanup_close) int file = open_library(process, path);
    if (file < 0) {
        // A process that is ending has no root.
        CLEANUP(cleanup_close) int root = target_open_path(process->target, "/", O_PATH);
        return root >= 0 ? "cannot be read, and may be written in Go or handle SIGSEGV" : NULL;
    }
    uint32_t found = dynamic_names_find(file, names, COUNT_OF(names));
    bool sets_handlers = found == SETS_HANDLERS;
    if (found & GO) {
        return "is written in Go";
    }
    if (sets_handlers && !can_read_memory) {
        return "may handle SIGSEGV in the runtime's place";
    }
    return sets_handlers && keeps_that_action(process, code)
               ? "handles SIGSEGV in the runtime's place"
               : NULL;
}

// Shared memory has a path too.
static bool is_library(const struct mapping *code)
{
    return code->is_executable && code->path[0] == '/' && !strstr(code->path, ".dll") &&
           !strstr(code->path, "memfd:") && strcmp(code->path, "/dev/zero" MAPPING_DELETED) != 0 &&
           strncmp(code->path, "/SYSV", strlen("/SYSV")) != 0;
}

bool suspension_risk_can_be_seen(pid_t pid)
{
    CLEANUP(cleanup_close) int map = pid > 0 ? proc_open(pid, "maps", O_RDONLY) : -1;
    return map >= 0;
}

bool suspension_risk_find(const struct target *target, struct error *risk)
{
    CLEANUP(process_close) struct process process = process_through_proc(target);
    bool can_read_memory = process_open_memory(&process);
    const struct mappings *mappings = process_list_mappings(&process);
    for (size_t i = 0; i < mappings->list.count; i++) {
        const struct mapping *code = &mappings->list.items[i];
        const char *deed = is_library(code) ? find_deed(&process, i, can_read_memory) : NULL;
        if (deed) {
            error_set(risk,
                      "%s %s, so the signal with which the runtime suspends its threads can crash "
                      "the process",
                      file_base_name(code->path), deed);
            return true;
        }
    }
    return false;
}
