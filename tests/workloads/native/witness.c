// A plug-in with every callback, for the Witnessed scenario. Its arguments are LOG,MASK[,WORD]...
// It writes "callback details" lines to LOG, with few repeats, and at its end "count callback N".
//   veto   forbids the inlining of Guest.Inner, and the precompiled Rune.GetNumericValue
//   brief  leaves each walk of the heap at its first object
//   rejit  has Witnessed.Answer return 42
#define _GNU_SOURCE
#include <dnprof/services.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define HOST const struct dnprof_host *host
#define NO_METHOD 0x06ffffff
#define OURS "Workloads.Witnessed"

struct counter {
    const char *name;
    atomic_long count;
    struct counter *next;
};

struct name {
    char text[200];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int log_file;
static uint64_t lines[1 << 16];
static struct counter *counters;
static bool vetoes, is_brief, rewrites, wants_every_allocation;
static struct dnprof_method answer;
static atomic_bool knows_answer;

// The scenario's last exception, followed as it moves.
static _Atomic dnprof_object_id alarm_object;
static _Atomic dnprof_class_id alarm_class;
static _Atomic pthread_t alarm_thread;
static bool has_moved;

static void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
static void say(const char *format, ...)
{
    char line[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    uint64_t hash = 5381;
    for (const char *letter = line; *letter; letter++) {
        hash = hash * 1000003 + (uint8_t)*letter;
    }
    pthread_mutex_lock(&lock);
    if (lines[(uint16_t)hash] != hash) {
        lines[(uint16_t)hash] = hash;
        dprintf(log_file, "%s\n", line);
    }
    pthread_mutex_unlock(&lock);
}

static void count(struct counter *counter)
{
    if (counter->count++ == 0) {
        pthread_mutex_lock(&lock);
        counter->next = counters;
        counters = counter;
        pthread_mutex_unlock(&lock);
    }
}

#define COUNT()                                                                                    \
    static struct counter counter = {.name = __func__};                                            \
    count(&counter)
#define SAY(format, ...) say("%s " format, __func__, __VA_ARGS__)
#define NAMER(kind)                                                                                \
    static struct name kind##_of(HOST, uintptr_t id)                                               \
    {                                                                                              \
        struct name name = {""};                                                                   \
        if (id) {                                                                                  \
            host->services->kind##_name(host, id, name.text, sizeof name.text);                    \
        }                                                                                          \
        return name;                                                                               \
    }
NAMER(function)
NAMER(class)
NAMER(module)
NAMER(assembly)

static struct name object_of(HOST, dnprof_object_id object)
{
    dnprof_class_id type = 0;
    host->services->object_class(host, object, &type);
    return class_of(host, type);
}

#define PLAIN(callback)                                                                            \
    static void callback(HOST)                                                                     \
    {                                                                                              \
        COUNT();                                                                                   \
    }
#define WITH_ID(callback, ...)                                                                     \
    static void callback(HOST, uintptr_t id, ##__VA_ARGS__)                                        \
    {                                                                                              \
        COUNT();                                                                                   \
        SAY("%" PRIuPTR, id);                                                                      \
    }
#define WITH_NAME(callback, kind, ...)                                                             \
    static void callback(HOST, uintptr_t id, ##__VA_ARGS__)                                        \
    {                                                                                              \
        COUNT();                                                                                   \
        SAY("%s", kind##_of(host, id).text);                                                       \
    }
#define WITH_NUMBER(callback, kind, type, ...)                                                     \
    static void callback(HOST, uintptr_t id, type number, ##__VA_ARGS__)                           \
    {                                                                                              \
        COUNT();                                                                                   \
        SAY("%s %lld", kind##_of(host, id).text, (long long)number);                               \
    }
// Says the name, and the id by which to match the callbacks in which there is no name.
#define LOADED(callback, kind)                                                                     \
    static void callback(HOST, uintptr_t id, dnprof_hresult status)                                \
    {                                                                                              \
        COUNT();                                                                                   \
        SAY("%" PRIuPTR " %d %s", id, status, kind##_of(host, id).text);                           \
    }

PLAIN(attach_complete)
WITH_ID(thread_created)
WITH_ID(thread_destroyed)
WITH_ID(domain_creation_started)
WITH_ID(domain_creation_finished, dnprof_hresult status)
WITH_ID(assembly_load_started)
LOADED(assembly_load_finished, assembly)
WITH_ID(assembly_unload_started)
WITH_ID(assembly_unload_finished, dnprof_hresult status)
WITH_ID(module_load_started)
LOADED(module_load_finished, module)
WITH_ID(module_unload_started)
WITH_ID(module_unload_finished, dnprof_hresult status)
WITH_ID(module_symbols_updated)
WITH_ID(class_load_started)
LOADED(class_load_finished, class)
WITH_ID(class_unload_started)
WITH_ID(class_unload_finished, dnprof_hresult status)
WITH_NAME(jit_started, function, dnprof_bool safe)
WITH_ID(dynamic_method_unloaded)
WITH_NUMBER(cache_search_finished, function, uint32_t)
WITH_NAME(rejit_started, function, dnprof_rejit_id version, dnprof_bool safe)
WITH_NAME(rejit_finished, function, dnprof_rejit_id version, dnprof_hresult status,
          dnprof_bool safe)
WITH_NAME(exception_search_function_enter, function)
PLAIN(exception_search_function_leave)
WITH_NAME(exception_search_filter_enter, function)
PLAIN(exception_search_filter_leave)
WITH_NAME(exception_search_catcher_found, function)
WITH_NAME(exception_unwind_function_enter, function)
PLAIN(exception_unwind_function_leave)
WITH_NAME(exception_unwind_finally_enter, function)
PLAIN(exception_unwind_finally_leave)
PLAIN(exception_catcher_leave)
WITH_NUMBER(managed_to_native, function, uint32_t)
WITH_NUMBER(native_to_managed, function, uint32_t)
PLAIN(suspend_finished)
PLAIN(resume_started)
PLAIN(resume_finished)
WITH_ID(thread_suspended)
WITH_ID(thread_resumed)
WITH_ID(handle_destroyed)
WITH_ID(function_enter)
WITH_ID(function_leave)
WITH_ID(function_tail_call)

static void thread_assigned_to_os_thread(HOST, dnprof_thread_id thread, uint32_t tid)
{
    COUNT();
    SAY("%" PRIuPTR " %u", thread, tid);
}

static void thread_name_changed(HOST, dnprof_thread_id thread, uint32_t length,
                                const uint16_t *name)
{
    COUNT();
    struct name narrow = {""};
    for (size_t i = 0; i < length && i < sizeof narrow.text - 1; i++) {
        narrow.text[i] = (char)name[i];
    }
    SAY("%" PRIuPTR " %s", thread, narrow.text);
}

static void module_attached_to_assembly(HOST, dnprof_module_id module, dnprof_assembly_id assembly)
{
    COUNT();
    SAY("%" PRIuPTR " %" PRIuPTR, module, assembly);
}

static void jit_finished(HOST, dnprof_function_id function, dnprof_hresult status, dnprof_bool safe)
{
    COUNT();
    struct name name = function_of(host, function);
    struct dnprof_function_info info = {.size = sizeof info};
    SAY("%s %d", name.text, status);
    if (strcmp(name.text, OURS ".Answer") == 0 &&
        host->services->function_info(host, function, &info) == DNPROF_OK) {
        answer = (struct dnprof_method){info.module, info.token};
        knows_answer = true;
    }
}

static bool jit_inlining(HOST, dnprof_function_id caller, dnprof_function_id callee)
{
    COUNT();
    struct name name = function_of(host, callee);
    if (!strstr(name.text, "Guest.Inner")) {
        return true;
    }
    SAY("%s %s", function_of(host, caller).text, name.text);
    return !vetoes;
}

static void dynamic_jit_started(HOST, dnprof_function_id function, dnprof_bool safe,
                                const uint8_t *il, uint32_t size)
{
    COUNT();
    SAY("%" PRIuPTR " %u %02x..%02x", function, size, size ? il[0] : 0, size ? il[size - 1] : 0);
}

static void dynamic_jit_finished(HOST, dnprof_function_id function, dnprof_hresult status,
                                 dnprof_bool safe)
{
    COUNT();
    SAY("%" PRIuPTR " %d %s", function, status, function_of(host, function).text);
}

static bool cache_search_started(HOST, dnprof_function_id function)
{
    COUNT();
    return !vetoes || !strstr(function_of(host, function).text, "Rune.GetNumericValue");
}

static bool request_rejit(void *context)
{
    HOST = context;
    if (knows_answer) {
        host->services->request_rejit(host, &(struct dnprof_method){answer.module, NO_METHOD}, 1);
        SAY("%s", host->services->explain(host->services->request_rejit(host, &answer, 1)));
        return false;
    }
    return true;
}

static void rejit_parameters(HOST, dnprof_module_id module, dnprof_token method,
                             const struct dnprof_rejit *rejit)
{
    COUNT();
    static const uint8_t return_42[] = {3 << 2 | 2, 0x1f, 42, 0x2a};
    SAY("%d %d", module == answer.module && method == answer.token,
        rejit->set_body(rejit, return_42, sizeof return_42));
}

static void rejit_error(HOST, dnprof_module_id module, dnprof_token method,
                        dnprof_function_id function, dnprof_hresult status)
{
    COUNT();
    SAY("%d %08x %08x", module == answer.module, method, (unsigned)status);
}

static void thrown(HOST, const struct dnprof_throw *what)
{
    struct dnprof_frame frames[64];
    size_t depth = 0;
    COUNT();
    host->services->thread_stack(host, 0, frames, 64, &depth);
    SAY("%s|%s|%s|%d", what->class_name, what->message,
        function_of(host, depth ? frames[0].function : 0).text, gettid());
}

static void exception_thrown(HOST, dnprof_object_id exception)
{
    struct name name = object_of(host, exception);
    dnprof_class_id type = 0;
    if (strstr(name.text, OURS) && host->services->object_class(host, exception, &type) == 0) {
        COUNT();
        alarm_object = exception;
        alarm_class = type;
        alarm_thread = pthread_self();
        SAY("%s %" PRIuPTR, name.text, exception);
    }
}

static void exception_catcher_enter(HOST, dnprof_function_id function, dnprof_object_id exception)
{
    COUNT();
    SAY("%s %s", function_of(host, function).text, object_of(host, exception).text);
}

static void suspend_started(HOST, uint32_t reason)
{
    COUNT();
    SAY("%u", reason);
}

static void gc_started(HOST, int32_t count_of, const dnprof_bool *collected, uint32_t reason)
{
    COUNT();
    has_moved = false;
    SAY("%d %d %u", count_of, collected[2], reason);
}

static void gc_finished(HOST)
{
    COUNT();
}

static void moved_references(HOST, uint32_t ranges, const dnprof_object_id *from,
                             const dnprof_object_id *to, const size_t *sizes)
{
    COUNT();
    dnprof_object_id before = alarm_object;
    for (uint32_t i = 0; i < ranges && !has_moved; i++) {
        if (before - from[i] < sizes[i]) {
            alarm_object = before - from[i] + to[i];
            has_moved = true;
            SAY("%" PRIuPTR, alarm_object);
        }
    }
}

static void surviving_references(HOST, uint32_t ranges, const dnprof_object_id *starts,
                                 const size_t *sizes)
{
    COUNT();
    for (uint32_t i = 0; i < ranges; i++) {
        if (alarm_object - starts[i] < sizes[i]) {
            SAY("%s", "alarm");
        }
    }
}

static void root_references(HOST, uint32_t roots, const dnprof_object_id *objects,
                            const uint32_t *kinds, const uint32_t *flags, const uintptr_t *ids)
{
    COUNT();
    for (uint32_t i = 0; i < roots; i++) {
        if (objects[i] && objects[i] == alarm_object) {
            SAY("%u %u %" PRIuPTR, kinds[i], flags[i], ids[i]);
        }
    }
}

static void dependent_handle_references(HOST, uint32_t pairs, const dnprof_object_id *keys,
                                        const dnprof_object_id *values,
                                        const dnprof_handle_id *handles)
{
    COUNT();
    for (uint32_t i = 0; i < pairs; i++) {
        if (keys[i] && keys[i] == alarm_object) {
            SAY("%s", object_of(host, values[i]).text);
        }
    }
}

static void objects_allocated_by_class(HOST, uint32_t classes, const dnprof_class_id *types,
                                       const uint32_t *counts)
{
    COUNT();
    for (uint32_t i = 0; i < classes; i++) {
        if (types[i] == alarm_class) {
            SAY("%s %u", class_of(host, types[i]).text, counts[i]);
        }
    }
}

static bool object_references(HOST, dnprof_object_id object, dnprof_class_id type, uint32_t held,
                              const dnprof_object_id *references)
{
    COUNT();
    for (uint32_t i = 0; i < held && object == alarm_object && type == alarm_class; i++) {
        SAY("%s", object_of(host, references[i]).text);
    }
    return !is_brief;
}

static void finalizable_object_queued(HOST, uint32_t flags, dnprof_object_id object)
{
    COUNT();
    SAY("%s %u", object_of(host, object).text, flags);
}

static void handle_created(HOST, dnprof_handle_id handle, dnprof_object_id object)
{
    COUNT();
    if (object && object == alarm_object) {
        SAY("%" PRIuPTR, handle);
    }
}

static void object_allocated(HOST, dnprof_object_id object, dnprof_class_id type)
{
    COUNT();
    size_t size = 0;
    if (!wants_every_allocation || alarm_thread == pthread_self()) {
        host->services->object_size(host, object, &size);
        SAY("%s %zu", class_of(host, type).text, size);
    }
}

static bool function_filter(HOST, dnprof_function_id function)
{
    COUNT();
    struct name name = function_of(host, function);
    if (!strstr(name.text, OURS ".Hooked")) {
        return false;
    }
    SAY("%" PRIuPTR " %s", function, name.text);
    return true;
}

static const char *start(HOST, const char *arguments)
{
    char path[256];
    const char *rest = strchr(arguments, ',');
    if (!rest) {
        return "give LOG,MASK";
    }
    uint64_t mask = strtoull(rest + 1, NULL, 0);
    if (host->set_mask(host, mask) != DNPROF_OK) {
        return "the mask was refused";
    }
    snprintf(path, sizeof path, "%.*s", (int)(rest - arguments), arguments);
    log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    vetoes = strstr(rest, "veto");
    is_brief = strstr(rest, "brief");
    rewrites = strstr(rest, "rejit");
    wants_every_allocation = mask & DNPROF_MASK_ALLOCATIONS;
    SAY("%s %d", host->name, host->attached);
    if (rewrites) {
        host->services->start_timer(host, 1000000, request_rejit, (void *)host);
    }
    return NULL;
}

static void say_counts(void)
{
    for (const struct counter *counter = counters; counter; counter = counter->next) {
        say("count %s %ld", counter->name, counter->count);
    }
}

static void detach(HOST)
{
    COUNT();
    say_counts();
    close(log_file);
}

static void shutdown(HOST)
{
    COUNT();
    say_counts();
}

#define ON(callback) .callback = callback
DNPROF_PLUGIN(ON(start), ON(attach_complete), ON(detach), ON(shutdown), ON(thread_created),
              ON(thread_destroyed), ON(thread_assigned_to_os_thread), ON(thread_name_changed),
              ON(domain_creation_started), ON(domain_creation_finished), ON(assembly_load_started),
              ON(assembly_load_finished), ON(assembly_unload_started), ON(assembly_unload_finished),
              ON(module_load_started), ON(module_load_finished), ON(module_unload_started),
              ON(module_unload_finished), ON(module_attached_to_assembly),
              ON(module_symbols_updated), ON(class_load_started), ON(class_load_finished),
              ON(class_unload_started), ON(class_unload_finished), ON(jit_started),
              ON(jit_finished), ON(jit_inlining), ON(dynamic_jit_started), ON(dynamic_jit_finished),
              ON(dynamic_method_unloaded), ON(cache_search_started), ON(cache_search_finished),
              ON(rejit_parameters), ON(rejit_started), ON(rejit_finished), ON(rejit_error),
              ON(thrown), ON(exception_thrown), ON(exception_search_function_enter),
              ON(exception_search_function_leave), ON(exception_search_filter_enter),
              ON(exception_search_filter_leave), ON(exception_search_catcher_found),
              ON(exception_unwind_function_enter), ON(exception_unwind_function_leave),
              ON(exception_unwind_finally_enter), ON(exception_unwind_finally_leave),
              ON(exception_catcher_enter), ON(exception_catcher_leave), ON(managed_to_native),
              ON(native_to_managed), ON(suspend_started), ON(suspend_finished), ON(resume_started),
              ON(resume_finished), ON(thread_suspended), ON(thread_resumed), ON(gc_started),
              ON(gc_finished), ON(moved_references), ON(surviving_references), ON(root_references),
              ON(dependent_handle_references), ON(objects_allocated_by_class),
              ON(object_references), ON(finalizable_object_queued), ON(handle_created),
              ON(handle_destroyed), ON(object_allocated), ON(function_filter), ON(function_enter),
              ON(function_leave), ON(function_tail_call));
