// A dnprof plug-in: a shared library that is loaded into a .NET process and hears from its runtime.
// It links nothing of dnprof's, and exports one struct:
//
//     static void thrown(const struct dnprof_host *host, const struct dnprof_throw *what) { ... }
//
//     DNPROF_PLUGIN(.mask = DNPROF_MASK_THROWS, .thrown = thrown);
//
// Callbacks come on any of the process's threads, several at once, and the thread waits for them.
// Arrays and texts are valid until the callback returns. Structs here grow only at their tails.
#ifndef DNPROF_PLUGIN_H
#define DNPROF_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DNPROF_SDK_VERSION 1

// The runtime's own ids. Each is valid until what it names is unloaded or destroyed. An object's is
// its address, and is valid only until the next GC.
typedef uintptr_t dnprof_domain_id;
typedef uintptr_t dnprof_assembly_id;
typedef uintptr_t dnprof_module_id;
typedef uintptr_t dnprof_class_id;
typedef uintptr_t dnprof_function_id;
typedef uintptr_t dnprof_rejit_id;
typedef uintptr_t dnprof_thread_id;
typedef uintptr_t dnprof_object_id;
typedef uintptr_t dnprof_handle_id;
typedef uintptr_t dnprof_runtime_provider_id;
typedef uint32_t dnprof_token;  // a row of a module's metadata
typedef int32_t dnprof_hresult; // from the runtime; negative on failure
typedef int32_t dnprof_bool;    // from the runtime; 0 is false

// These work in any process.
#define DNPROF_MASK_CLASSES UINT64_C(0x2)
#define DNPROF_MASK_MODULES UINT64_C(0x4)
#define DNPROF_MASK_ASSEMBLIES UINT64_C(0x8)
#define DNPROF_MASK_DOMAINS UINT64_C(0x10)
#define DNPROF_MASK_JIT UINT64_C(0x20)
#define DNPROF_MASK_THREADS UINT64_C(0x200)
#define DNPROF_MASK_SUSPENDS UINT64_C(0x10000)
#define DNPROF_MASK_SYMBOLS UINT64_C(0x200000000)
#define DNPROF_MASK_DYNAMIC_UNLOADS UINT64_C(0x400000000)
#define DNPROF_MASK_BASIC_GC UINT64_C(0x1000000000)
#define DNPROF_MASK_LARGE_ALLOCATIONS UINT64_C(0x4000000000)
#define DNPROF_MASK_THROWS UINT64_C(0x1000000000000)
// This can crash .NET 9 and later (dotnet/runtime#132462), and needs --unsafe-exceptions there.
#define DNPROF_MASK_EXCEPTIONS UINT64_C(0x40)
// These need the runtime's main profiler slot. The first two turn background GC off for good.
#define DNPROF_MASK_MOVED_OBJECTS UINT64_C(0x2000000000)
#define DNPROF_MASK_GC UINT64_C(0x80)
#define DNPROF_MASK_REJIT UINT64_C(0x40000)
// These need a process that was started under dnprof; ENTER_LEAVE needs the main slot too.
#define DNPROF_MASK_ALLOCATIONS UINT64_C(0x100)
#define DNPROF_MASK_TRANSITIONS UINT64_C(0x800)
#define DNPROF_MASK_ENTER_LEAVE UINT64_C(0x1000)
#define DNPROF_MASK_CACHE_SEARCHES UINT64_C(0x20000)

// What the host and its services answer.
enum dnprof_result {
    DNPROF_OK = 0,
    DNPROF_FAILED = 1,        // the runtime refused
    DNPROF_INVALID = 2,       // a bad argument
    DNPROF_WRONG_CONTEXT = 3, // not allowed in this callback, or on this thread
    DNPROF_NO_MEMORY = 4,
    DNPROF_NOT_FOUND = 5,
    DNPROF_NOT_READY = 6, // not loaded, initialised or started yet
    DNPROF_BUSY = 7,      // another has it
    DNPROF_NEEDS_MAIN_SLOT = 8,
    DNPROF_NEEDS_START_UP = 9,
    DNPROF_NEEDS_BLOCKING_GC = 10, // background GC is on, and it is too late to turn it off
    DNPROF_TRUNCATED = 11,         // the buffer was too small, and holds what fitted
    DNPROF_UNSUPPORTED = 12,       // the runtime does not tell, or cannot do it safely
    DNPROF_DROPPED = 13,           // an event was lost, and counted
    DNPROF_NEEDS_MASK = 14,        // the plug-in's mask lacks what the service needs
    DNPROF_UNSAFE = 15,            // the mask can crash this runtime, and the user has not agreed
};

enum dnprof_suspend_reason {
    DNPROF_SUSPEND_OTHER = 0,
    DNPROF_SUSPEND_FOR_GC = 1,
    DNPROF_SUSPEND_FOR_SHUTDOWN = 4,
    DNPROF_SUSPEND_FOR_DEBUGGER = 6,
    DNPROF_SUSPEND_FOR_GC_PREPARATION = 7,
    DNPROF_SUSPEND_FOR_REJIT = 8,
    DNPROF_SUSPEND_FOR_PROFILER = 9,
};

enum {
    DNPROF_GC_INDUCED = 1, // a reason; any other is 0

    DNPROF_TRANSITION_CALL = 0,
    DNPROF_TRANSITION_RETURN = 1,

    DNPROF_CACHE_FOUND = 0,
    DNPROF_CACHE_NOT_FOUND = 1,

    DNPROF_FINALIZER_CRITICAL = 0x1,
};

enum dnprof_root_kind {
    DNPROF_ROOT_OTHER = 0,
    DNPROF_ROOT_STACK = 1,
    DNPROF_ROOT_FINALIZER = 2,
    DNPROF_ROOT_HANDLE = 3,
};

enum dnprof_root_flag {
    DNPROF_ROOT_PINNING = 0x1,
    DNPROF_ROOT_WEAK = 0x2,
    DNPROF_ROOT_INTERIOR = 0x4,
    DNPROF_ROOT_COUNTED = 0x8,
};

struct dnprof_services; // dnprof/services.h

// The first argument of every callback. Valid, on any thread, until `detach` returns.
struct dnprof_host {
    uint32_t size;
    uint32_t sdk_version;
    const struct dnprof_services *services;
    const char *name; // the plug-in's: "jitlog" for libjitlog.so
    bool attached;    // it was loaded into a runtime that was running already
    // Replaces the mask, or leaves it as it was. Callbacks that are under way go on.
    enum dnprof_result (*set_mask)(const struct dnprof_host *host, uint64_t mask);
    // Returns at once; `detach` follows. DNPROF_BUSY if the plug-in can no longer be unloaded.
    enum dnprof_result (*request_unload)(const struct dnprof_host *host);
};

// Valid during `rejit_parameters`.
struct dnprof_rejit {
    uint32_t size;
    // Copies a method body: header, code and exception clauses, as ECMA-335 II.25.4 lays them out.
    // The new code may call the plug-in, so it can then never be unloaded.
    enum dnprof_result (*set_body)(const struct dnprof_rejit *rejit, const void *body,
                                   uint32_t size);
};

// Valid during `thrown`. The texts are UTF-8, and never NULL.
struct dnprof_throw {
    uint32_t size;
    // As in "Shop.Fault<System.Int32>". The runtime leaves out what encloses a nested class.
    const char *class_name;
    // What the exception was constructed with; an override of Message is not run. It is empty if
    // there was none, or it was "NULL", which the runtime does not tell apart.
    const char *message;
};

// Leave out the callbacks that are not wanted. The rest come only while the mask asks for them.
struct dnprof_plugin {
    uint32_t size;
    uint32_t sdk_version;
    uint64_t mask;

    // Before any other. `arguments` is what followed "=" on the command line, or "". Returns NULL,
    // or why it cannot start: it is then unloaded at once, with no `stopping` or `detach`.
    const char *(*start)(const struct dnprof_host *host, const char *arguments);
    // Only if `host->attached`. Callbacks have begun: the moment to catch up on what exists.
    void (*attach_complete)(const struct dnprof_host *host);
    // An unload has begun and the timers have ended, but callbacks still come: join threads here.
    // Once it returns, services take ids only in the runtime's callbacks.
    void (*stopping)(const struct dnprof_host *host);
    // After the last callback has returned, and before the library is unmapped.
    void (*detach)(const struct dnprof_host *host);
    // In place of those two, if the process exits. Other callbacks may still come.
    void (*shutdown)(const struct dnprof_host *host);

    // DNPROF_MASK_THREADS. The name is UTF-16, with no terminator.
    void (*thread_created)(const struct dnprof_host *host, dnprof_thread_id thread);
    void (*thread_destroyed)(const struct dnprof_host *host, dnprof_thread_id thread);
    void (*thread_assigned_to_os_thread)(const struct dnprof_host *host, dnprof_thread_id thread,
                                         uint32_t tid);
    void (*thread_name_changed)(const struct dnprof_host *host, dnprof_thread_id thread,
                                uint32_t length, const uint16_t *name);

    // DNPROF_MASK_DOMAINS
    void (*domain_creation_started)(const struct dnprof_host *host, dnprof_domain_id domain);
    void (*domain_creation_finished)(const struct dnprof_host *host, dnprof_domain_id domain,
                                     dnprof_hresult status);

    // DNPROF_MASK_ASSEMBLIES
    void (*assembly_load_started)(const struct dnprof_host *host, dnprof_assembly_id assembly);
    void (*assembly_load_finished)(const struct dnprof_host *host, dnprof_assembly_id assembly,
                                   dnprof_hresult status);
    void (*assembly_unload_started)(const struct dnprof_host *host, dnprof_assembly_id assembly);
    void (*assembly_unload_finished)(const struct dnprof_host *host, dnprof_assembly_id assembly,
                                     dnprof_hresult status);

    // DNPROF_MASK_MODULES
    void (*module_load_started)(const struct dnprof_host *host, dnprof_module_id module);
    void (*module_load_finished)(const struct dnprof_host *host, dnprof_module_id module,
                                 dnprof_hresult status);
    void (*module_unload_started)(const struct dnprof_host *host, dnprof_module_id module);
    void (*module_unload_finished)(const struct dnprof_host *host, dnprof_module_id module,
                                   dnprof_hresult status);
    void (*module_attached_to_assembly)(const struct dnprof_host *host, dnprof_module_id module,
                                        dnprof_assembly_id assembly);
    // DNPROF_MASK_SYMBOLS
    void (*module_symbols_updated)(const struct dnprof_host *host, dnprof_module_id module);

    // DNPROF_MASK_CLASSES
    void (*class_load_started)(const struct dnprof_host *host, dnprof_class_id type);
    void (*class_load_finished)(const struct dnprof_host *host, dnprof_class_id type,
                                dnprof_hresult status);
    void (*class_unload_started)(const struct dnprof_host *host, dnprof_class_id type);
    void (*class_unload_finished)(const struct dnprof_host *host, dnprof_class_id type,
                                  dnprof_hresult status);

    // DNPROF_MASK_JIT
    void (*jit_started)(const struct dnprof_host *host, dnprof_function_id function,
                        dnprof_bool safe_to_block);
    void (*jit_finished)(const struct dnprof_host *host, dnprof_function_id function,
                         dnprof_hresult status, dnprof_bool safe_to_block);
    // False forbids it, whatever other plug-ins say.
    bool (*jit_inlining)(const struct dnprof_host *host, dnprof_function_id caller,
                         dnprof_function_id callee);
    void (*dynamic_jit_started)(const struct dnprof_host *host, dnprof_function_id function,
                                dnprof_bool safe_to_block, const uint8_t *il, uint32_t il_size);
    void (*dynamic_jit_finished)(const struct dnprof_host *host, dnprof_function_id function,
                                 dnprof_hresult status, dnprof_bool safe_to_block);
    // DNPROF_MASK_DYNAMIC_UNLOADS
    void (*dynamic_method_unloaded)(const struct dnprof_host *host, dnprof_function_id function);

    // DNPROF_MASK_CACHE_SEARCHES. False rejects the precompiled code, whatever others say.
    bool (*cache_search_started)(const struct dnprof_host *host, dnprof_function_id function);
    void (*cache_search_finished)(const struct dnprof_host *host, dnprof_function_id function,
                                  uint32_t result);

    // DNPROF_MASK_REJIT. Only the plug-in that asked for a method's ReJIT gets its parameters.
    void (*rejit_parameters)(const struct dnprof_host *host, dnprof_module_id module,
                             dnprof_token method, const struct dnprof_rejit *rejit);
    void (*rejit_started)(const struct dnprof_host *host, dnprof_function_id function,
                          dnprof_rejit_id version, dnprof_bool safe_to_block);
    void (*rejit_finished)(const struct dnprof_host *host, dnprof_function_id function,
                           dnprof_rejit_id version, dnprof_hresult status,
                           dnprof_bool safe_to_block);
    void (*rejit_error)(const struct dnprof_host *host, dnprof_module_id module,
                        dnprof_token method, dnprof_function_id function, dnprof_hresult status);

    // DNPROF_MASK_THROWS: each throw and rethrow, on its thread, before a handler is looked for.
    // After set_mask() the first comes only once the runtime has turned its event on.
    void (*thrown)(const struct dnprof_host *host, const struct dnprof_throw *what);

    // DNPROF_MASK_EXCEPTIONS: the throw, the search for a handler, and the unwinding.
    void (*exception_thrown)(const struct dnprof_host *host, dnprof_object_id exception);
    void (*exception_search_function_enter)(const struct dnprof_host *host,
                                            dnprof_function_id function);
    void (*exception_search_function_leave)(const struct dnprof_host *host);
    void (*exception_search_filter_enter)(const struct dnprof_host *host,
                                          dnprof_function_id function);
    void (*exception_search_filter_leave)(const struct dnprof_host *host);
    void (*exception_search_catcher_found)(const struct dnprof_host *host,
                                           dnprof_function_id function);
    void (*exception_unwind_function_enter)(const struct dnprof_host *host,
                                            dnprof_function_id function);
    void (*exception_unwind_function_leave)(const struct dnprof_host *host);
    void (*exception_unwind_finally_enter)(const struct dnprof_host *host,
                                           dnprof_function_id function);
    void (*exception_unwind_finally_leave)(const struct dnprof_host *host);
    void (*exception_catcher_enter)(const struct dnprof_host *host, dnprof_function_id function,
                                    dnprof_object_id exception);
    void (*exception_catcher_leave)(const struct dnprof_host *host);

    // DNPROF_MASK_TRANSITIONS
    void (*managed_to_native)(const struct dnprof_host *host, dnprof_function_id function,
                              uint32_t reason);
    void (*native_to_managed)(const struct dnprof_host *host, dnprof_function_id function,
                              uint32_t reason);

    // DNPROF_MASK_SUSPENDS
    void (*suspend_started)(const struct dnprof_host *host, uint32_t reason);
    void (*suspend_finished)(const struct dnprof_host *host);
    void (*suspend_aborted)(const struct dnprof_host *host);
    void (*resume_started)(const struct dnprof_host *host);
    void (*resume_finished)(const struct dnprof_host *host);
    void (*thread_suspended)(const struct dnprof_host *host, dnprof_thread_id thread);
    void (*thread_resumed)(const struct dnprof_host *host, dnprof_thread_id thread);

    // DNPROF_MASK_BASIC_GC or DNPROF_MASK_GC. Generations 3 and 4 are the large and pinned heaps.
    void (*gc_started)(const struct dnprof_host *host, int32_t generation_count,
                       const dnprof_bool *collected, uint32_t reason);
    void (*gc_finished)(const struct dnprof_host *host);
    // DNPROF_MASK_MOVED_OBJECTS or DNPROF_MASK_GC: ranges of objects, which must not be read yet.
    void (*moved_references)(const struct dnprof_host *host, uint32_t count,
                             const dnprof_object_id *old_starts, const dnprof_object_id *new_starts,
                             const size_t *sizes);
    void (*surviving_references)(const struct dnprof_host *host, uint32_t count,
                                 const dnprof_object_id *starts, const size_t *sizes);
    // DNPROF_MASK_GC
    void (*root_references)(const struct dnprof_host *host, uint32_t count,
                            const dnprof_object_id *objects, const uint32_t *kinds,
                            const uint32_t *flags, const uintptr_t *root_ids);
    void (*dependent_handle_references)(const struct dnprof_host *host, uint32_t count,
                                        const dnprof_object_id *keys,
                                        const dnprof_object_id *values,
                                        const dnprof_handle_id *handles);
    void (*objects_allocated_by_class)(const struct dnprof_host *host, uint32_t count,
                                       const dnprof_class_id *types, const uint32_t *counts);
    // False asks for no more in this GC. The walk of the heap ends when every plug-in has said so.
    bool (*object_references)(const struct dnprof_host *host, dnprof_object_id object,
                              dnprof_class_id type, uint32_t count,
                              const dnprof_object_id *references);
    void (*finalizable_object_queued)(const struct dnprof_host *host, uint32_t flags,
                                      dnprof_object_id object);
    void (*handle_created)(const struct dnprof_host *host, dnprof_handle_id handle,
                           dnprof_object_id object);
    void (*handle_destroyed)(const struct dnprof_host *host, dnprof_handle_id handle);

    // DNPROF_MASK_ALLOCATIONS, or DNPROF_MASK_LARGE_ALLOCATIONS for large objects alone
    void (*object_allocated)(const struct dnprof_host *host, dnprof_object_id object,
                             dnprof_class_id type);

    // DNPROF_MASK_ENTER_LEAVE. The filter is asked as a function is compiled; without one, every
    // function is reported. A function that throws gets no `leave`, and one that ends in a tail
    // call gets `tail_call` instead. These three must not block.
    bool (*function_filter)(const struct dnprof_host *host, dnprof_function_id function);
    void (*function_enter)(const struct dnprof_host *host, dnprof_function_id function);
    void (*function_leave)(const struct dnprof_host *host, dnprof_function_id function);
    void (*function_tail_call)(const struct dnprof_host *host, dnprof_function_id function);
};

#ifdef __cplusplus
extern "C" __attribute__((visibility("default"))) const struct dnprof_plugin dnprof_plugin;
#else
extern __attribute__((visibility("default"))) const struct dnprof_plugin dnprof_plugin;
#endif

// Defines the plug-in, from designated initialisers of the mask and the callbacks.
#define DNPROF_PLUGIN(...)                                                                         \
    const struct dnprof_plugin dnprof_plugin = {                                                   \
        .size = sizeof(struct dnprof_plugin), .sdk_version = DNPROF_SDK_VERSION, __VA_ARGS__}

#endif
