// Tries the services from every callback, and writes each distinct outcome as Everywhere/Tried. It
// also rewrites the Served scenario's Answer() to return 42, and reverts that at the next throw.
#include <dnprof/services.h>
#include <stdatomic.h>
#include <string.h>

static const struct dnprof_event *tried;
static struct dnprof_method answer;
static atomic_bool is_rewritten;

#define ASK(service, ...) host->services->service(host, ##__VA_ARGS__)

typedef enum dnprof_result namer(const struct dnprof_host *, uintptr_t, char *, size_t);

struct place {
    const char *callback;
    atomic_uint visits;
    _Atomic uint64_t seen; // a bit for each hash of an outcome
};

static void try(const struct dnprof_host *host, struct place *place, namer *name_of, uintptr_t id,
                dnprof_object_id object)
{
    unsigned visit = place->visits++;
    if (!dnprof_event_enabled(tried) || (visit > 200 && visit % 97)) {
        return;
    }
    char name[256] = "";
    struct dnprof_frame frames[256];
    dnprof_class_id type = 0;
    size_t count = 0, threads;
    enum dnprof_result named = name_of && id ? name_of(host, id, name, sizeof name) : DNPROF_OK;
    enum dnprof_result touched = ASK(object_class, object, &type);
    if (type) {
        named = ASK(class_name, type, name, sizeof name);
    }
    enum dnprof_result walked = ASK(thread_stack, 0, frames, 256, &count);
    bool is_refused = ASK(force_gc) == DNPROF_WRONG_CONTEXT &&
                      ASK(suspend) == DNPROF_WRONG_CONTEXT && ASK(resume) == DNPROF_WRONG_CONTEXT &&
                      ASK(list_threads, NULL, 0, &threads) == DNPROF_WRONG_CONTEXT &&
                      ASK(list_modules, NULL, 0, &threads) == DNPROF_WRONG_CONTEXT &&
                      ASK(request_rejit, &answer, 1) == DNPROF_WRONG_CONTEXT;
    uint64_t bit = UINT64_C(1) << (named * 13 + touched * 5 + walked * 2 + !count) % 64;
    if (!(atomic_fetch_or(&place->seen, bit) & bit) || !is_refused) {
        union dnprof_value values[] = {{.text = place->callback}, {.text = name},
                                       {.integer = named},        {.integer = touched},
                                       {.integer = walked},       {.natural = count},
                                       {.boolean = is_refused}};
        ASK(write_event, tried, values, 7, 0);
    }
}

#define TRY(name_of, id, object)                                                                   \
    static struct place place = {.callback = __func__};                                            \
    try(host, &place, name_of, id, object)
#define NAMER(service) host->services->service

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define HOST const struct dnprof_host *host

// Callbacks by their parameters, and the service that names the first.
// clang-format off
#define PLAIN(ROW)                                                                                 \
    ROW(attach_complete) ROW(shutdown) ROW(exception_search_function_leave)                        \
    ROW(exception_search_filter_leave) ROW(exception_unwind_function_leave)                        \
    ROW(exception_unwind_finally_leave) ROW(exception_catcher_leave) ROW(suspend_finished)         \
    ROW(resume_started) ROW(resume_finished) ROW(gc_finished)
#define OF_ID(ROW)                                                                                 \
    ROW(thread_created, thread_name) ROW(thread_destroyed, thread_name)                            \
    ROW(thread_suspended, thread_name) ROW(thread_resumed, thread_name)                            \
    ROW(assembly_load_started, assembly_name) ROW(assembly_unload_started, assembly_name)          \
    ROW(module_load_started, module_name) ROW(module_unload_started, module_name)                  \
    ROW(class_load_started, class_name) ROW(class_unload_started, class_name)                      \
    ROW(dynamic_method_unloaded, function_name)                                                    \
    ROW(exception_search_function_enter, function_name)                                            \
    ROW(exception_search_filter_enter, function_name)                                              \
    ROW(exception_search_catcher_found, function_name)                                             \
    ROW(exception_unwind_function_enter, function_name)                                            \
    ROW(exception_unwind_finally_enter, function_name) ROW(function_enter, function_name)          \
    ROW(function_leave, function_name)
#define WITH_NUMBER(ROW)                                                                           \
    ROW(assembly_load_finished, assembly_name, int32_t)                                            \
    ROW(assembly_unload_finished, assembly_name, int32_t)                                          \
    ROW(module_load_finished, module_name, int32_t)                                                \
    ROW(module_unload_finished, module_name, int32_t)                                              \
    ROW(module_attached_to_assembly, module_name, uintptr_t)                                       \
    ROW(class_load_finished, class_name, int32_t) ROW(class_unload_finished, class_name, int32_t)  \
    ROW(jit_started, function_name, int32_t) ROW(managed_to_native, function_name, uint32_t)       \
    ROW(native_to_managed, function_name, uint32_t)                                                \
    ROW(cache_search_finished, function_name, uint32_t)
// clang-format on

#define DEFINE_PLAIN(callback)                                                                     \
    static void callback(HOST)                                                                     \
    {                                                                                              \
        TRY(NULL, 0, 0);                                                                           \
    }
#define DEFINE_OF_ID(callback, service)                                                            \
    static void callback(HOST, uintptr_t id)                                                       \
    {                                                                                              \
        TRY(NAMER(service), id, 0);                                                                \
    }
#define DEFINE_WITH_NUMBER(callback, service, type)                                                \
    static void callback(HOST, uintptr_t id, type number)                                          \
    {                                                                                              \
        TRY(NAMER(service), id, 0);                                                                \
    }
PLAIN(DEFINE_PLAIN)
OF_ID(DEFINE_OF_ID)
WITH_NUMBER(DEFINE_WITH_NUMBER)

static bool rewrite(void *host)
{
    ((const struct dnprof_host *)host)->services->request_rejit(host, &answer, 1);
    return false;
}

static bool revert(void *host)
{
    ((const struct dnprof_host *)host)->services->request_revert(host, &answer, 1);
    return false;
}

static bool is_answer(HOST, dnprof_function_id function)
{
    char name[64];
    return ASK(function_name, function, name, sizeof name) == DNPROF_OK &&
           strcmp(name, "Workloads.Served.Answer") == 0;
}

static void jit_finished(HOST, dnprof_function_id function, dnprof_hresult status, dnprof_bool safe)
{
    TRY(NAMER(function_name), function, 0);
    struct dnprof_function_info info = {.size = sizeof info};
    if (!answer.module && is_answer(host, function) &&
        ASK(function_info, function, &info) == DNPROF_OK) {
        answer = (struct dnprof_method){info.module, info.token};
        ASK(start_timer, 0, rewrite, (void *)host);
    }
}

static void rejit_parameters(HOST, dnprof_module_id module, dnprof_token method,
                             const struct dnprof_rejit *rejit)
{
    // A tiny header, then ldc.i4.1 or ldc.i4.s 42, then ret.
    static const uint8_t one[] = {2 << 2 | 2, 0x17, 0x2a};
    static const uint8_t forty_two[] = {3 << 2 | 2, 0x1f, 42, 0x2a};
    TRY(NAMER(module_name), module, 0);
    const uint8_t *il;
    size_t size;
    if (ASK(method_il, &answer, &il, &size) == DNPROF_OK && size == sizeof one &&
        memcmp(il, one, size) == 0) {
        is_rewritten = rejit->set_body(rejit, forty_two, sizeof forty_two) == DNPROF_OK;
    }
}

static void rejit_finished(HOST, dnprof_function_id function, dnprof_rejit_id version,
                           dnprof_hresult status, dnprof_bool safe)
{
    TRY(NAMER(function_name), function, 0);
}

static void thrown(HOST, const struct dnprof_throw *what)
{
    TRY(NULL, 0, 0);
}

static void exception_thrown(HOST, dnprof_object_id exception)
{
    TRY(NULL, 0, exception);
    if (atomic_exchange(&is_rewritten, false)) {
        ASK(start_timer, 0, revert, (void *)host);
    }
}

static void exception_catcher_enter(HOST, dnprof_function_id function, dnprof_object_id exception)
{
    TRY(NULL, 0, exception);
}

static void object_allocated(HOST, dnprof_object_id object, dnprof_class_id type)
{
    TRY(NULL, 0, object);
}

static void finalizable_object_queued(HOST, uint32_t flags, dnprof_object_id object)
{
    TRY(NULL, 0, object);
}

static void handle_created(HOST, dnprof_handle_id handle, dnprof_object_id object)
{
    TRY(NULL, 0, object);
}

static bool object_references(HOST, dnprof_object_id object, dnprof_class_id type, uint32_t count,
                              const dnprof_object_id *references)
{
    TRY(NULL, 0, object);
    return false;
}

static void root_references(HOST, uint32_t count, const dnprof_object_id *objects,
                            const uint32_t *kinds, const uint32_t *flags, const uintptr_t *ids)
{
    TRY(NULL, 0, count && !(flags[0] & DNPROF_ROOT_INTERIOR) ? objects[0] : 0);
}

static void dependent_handle_references(HOST, uint32_t count, const dnprof_object_id *keys,
                                        const dnprof_object_id *values,
                                        const dnprof_handle_id *handles)
{
    TRY(NULL, 0, count ? keys[0] : 0);
}

static void moved_references(HOST, uint32_t count, const dnprof_object_id *old_starts,
                             const dnprof_object_id *new_starts, const size_t *sizes)
{
    TRY(NULL, 0, count ? new_starts[0] : 0);
}

static void gc_started(HOST, int32_t count, const dnprof_bool *collected, uint32_t reason)
{
    TRY(NULL, 0, 0);
}

static void suspend_started(HOST, uint32_t reason)
{
    TRY(NULL, 0, 0);
}

static void dynamic_jit_started(HOST, dnprof_function_id function, dnprof_bool safe,
                                const uint8_t *il, uint32_t il_size)
{
    TRY(NAMER(function_name), function, 0);
}

static bool jit_inlining(HOST, dnprof_function_id caller, dnprof_function_id callee)
{
    TRY(NAMER(function_name), callee, 0);
    return true;
}

static bool function_filter(HOST, dnprof_function_id function)
{
    char name[64];
    ASK(function_name, function, name, sizeof name);
    return strcmp(name, "Workloads.Served.EmitAndCall") == 0;
}

static const char *start(HOST, const char *arguments)
{
    // clang-format off
    static const struct dnprof_event_definition definition = DNPROF_EVENT_DEFINITION(
        .provider = "Everywhere", .name = "Tried",
        .fields = {{"Callback", DNPROF_TEXT}, {"Name", DNPROF_TEXT}, {"Named", DNPROF_INTEGER},
                   {"Touched", DNPROF_INTEGER}, {"Walked", DNPROF_INTEGER},
                   {"Frames", DNPROF_NATURAL}, {"ControlIsRefused", DNPROF_BOOLEAN}});
    // clang-format on
    ASK(define_event, &definition, &tried);
    TRY(NULL, 0, 0);
    return NULL;
}

// clang-format off
#define MEMBER(callback, ...) .callback = callback,
DNPROF_PLUGIN(.mask = DNPROF_MASK_CLASSES | DNPROF_MASK_MODULES | DNPROF_MASK_ASSEMBLIES |
                      DNPROF_MASK_JIT | DNPROF_MASK_EXCEPTIONS | DNPROF_MASK_THREADS |
                      DNPROF_MASK_SUSPENDS | DNPROF_MASK_DYNAMIC_UNLOADS | DNPROF_MASK_GC |
                      DNPROF_MASK_REJIT | DNPROF_MASK_ALLOCATIONS | DNPROF_MASK_TRANSITIONS |
                      DNPROF_MASK_ENTER_LEAVE | DNPROF_MASK_CACHE_SEARCHES | DNPROF_MASK_THROWS,
              MEMBER(start) MEMBER(jit_finished) MEMBER(rejit_parameters) MEMBER(rejit_finished)
              MEMBER(exception_thrown) MEMBER(exception_catcher_enter) MEMBER(object_allocated)
              MEMBER(finalizable_object_queued) MEMBER(handle_created) MEMBER(object_references)
              MEMBER(root_references) MEMBER(dependent_handle_references) MEMBER(moved_references)
              MEMBER(gc_started) MEMBER(suspend_started) MEMBER(dynamic_jit_started)
              MEMBER(jit_inlining) MEMBER(function_filter) PLAIN(MEMBER) OF_ID(MEMBER)
              WITH_NUMBER(MEMBER) MEMBER(thrown));
// clang-format on
