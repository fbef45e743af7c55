// Every method of ICorProfilerCallback to ICorProfilerCallback11, in slot order from 3 to 97.
//   LIFE(name, parameter count, types...)         the host's own
//   EVENT(name, mask, parameter count, types...)  for collectors whose mask has one of these bits
//   ANSWER(name, mask, parameter count, types...) the same, with a part in combining their answers
//   NEVER(name)                                   CoreCLR does not raise it on Linux
#pragma once

#include "agent/clr/abi.h"

// clang-format off
#define CLR_CALLBACKS(LIFE, EVENT, ANSWER, NEVER)                                                  \
    LIFE(initialize, 1, void *)                                                                    \
    LIFE(shutdown, 0, )                                                                            \
    EVENT(domain_creation_started, CLR_MASK_DOMAINS, 1, clr_id)                                    \
    EVENT(domain_creation_finished, CLR_MASK_DOMAINS, 2, clr_id, hresult)                          \
    EVENT(domain_shutdown_started, CLR_MASK_DOMAINS, 1, clr_id)                                    \
    EVENT(domain_shutdown_finished, CLR_MASK_DOMAINS, 2, clr_id, hresult)                          \
    EVENT(assembly_load_started, CLR_MASK_ASSEMBLIES, 1, clr_id)                                   \
    EVENT(assembly_load_finished, CLR_MASK_ASSEMBLIES, 2, clr_id, hresult)                         \
    EVENT(assembly_unload_started, CLR_MASK_ASSEMBLIES, 1, clr_id)                                 \
    EVENT(assembly_unload_finished, CLR_MASK_ASSEMBLIES, 2, clr_id, hresult)                       \
    EVENT(module_load_started, CLR_MASK_MODULES, 1, clr_id)                                        \
    EVENT(module_load_finished, CLR_MASK_MODULES, 2, clr_id, hresult)                              \
    EVENT(module_unload_started, CLR_MASK_MODULES, 1, clr_id)                                      \
    EVENT(module_unload_finished, CLR_MASK_MODULES, 2, clr_id, hresult)                            \
    EVENT(module_attached_to_assembly, CLR_MASK_MODULES, 2, clr_id, clr_id)                        \
    EVENT(class_load_started, CLR_MASK_CLASSES, 1, clr_id)                                         \
    EVENT(class_load_finished, CLR_MASK_CLASSES, 2, clr_id, hresult)                               \
    EVENT(class_unload_started, CLR_MASK_CLASSES, 1, clr_id)                                       \
    EVENT(class_unload_finished, CLR_MASK_CLASSES, 2, clr_id, hresult)                             \
    EVENT(function_unload_started, CLR_MASK_FUNCTION_UNLOADS, 1, clr_id)                           \
    EVENT(jit_compilation_started, CLR_MASK_JIT, 2, clr_id, clr_bool)                              \
    EVENT(jit_compilation_finished, CLR_MASK_JIT, 3, clr_id, hresult, clr_bool)                    \
    ANSWER(jit_cached_function_search_started, CLR_MASK_CACHE_SEARCHES, 2, clr_id, clr_bool *)     \
    EVENT(jit_cached_function_search_finished, CLR_MASK_CACHE_SEARCHES, 2, clr_id, uint32_t)       \
    NEVER(jit_function_pitched)                                                                    \
    ANSWER(jit_inlining, CLR_MASK_JIT, 3, clr_id, clr_id, clr_bool *)                              \
    EVENT(thread_created, CLR_MASK_THREADS, 1, clr_id)                                             \
    EVENT(thread_destroyed, CLR_MASK_THREADS, 1, clr_id)                                           \
    EVENT(thread_assigned_to_os_thread, CLR_MASK_THREADS, 2, clr_id, uint32_t)                     \
    NEVER(remoting_client_invocation_started)                                                      \
    NEVER(remoting_client_sending_message)                                                         \
    NEVER(remoting_client_receiving_reply)                                                         \
    NEVER(remoting_client_invocation_finished)                                                     \
    NEVER(remoting_server_receiving_message)                                                       \
    NEVER(remoting_server_invocation_started)                                                      \
    NEVER(remoting_server_invocation_returned)                                                     \
    NEVER(remoting_server_sending_reply)                                                           \
    EVENT(unmanaged_to_managed_transition, CLR_MASK_TRANSITIONS, 2, clr_id, uint32_t)              \
    EVENT(managed_to_unmanaged_transition, CLR_MASK_TRANSITIONS, 2, clr_id, uint32_t)              \
    EVENT(runtime_suspend_started, CLR_MASK_SUSPENDS, 1, uint32_t)                                 \
    EVENT(runtime_suspend_finished, CLR_MASK_SUSPENDS, 0, )                                        \
    EVENT(runtime_suspend_aborted, CLR_MASK_SUSPENDS, 0, )                                         \
    EVENT(runtime_resume_started, CLR_MASK_SUSPENDS, 0, )                                          \
    EVENT(runtime_resume_finished, CLR_MASK_SUSPENDS, 0, )                                         \
    EVENT(runtime_thread_suspended, CLR_MASK_SUSPENDS, 1, clr_id)                                  \
    EVENT(runtime_thread_resumed, CLR_MASK_SUSPENDS, 1, clr_id)                                    \
    EVENT(moved_references, CLR_MASK_GC | CLR_MASK_MOVED_OBJECTS, 4, uint32_t, const clr_id *,     \
          const clr_id *, const uint32_t *)                                                        \
    EVENT(object_allocated, CLR_MASK_ALLOCATIONS, 2, clr_id, clr_id)                               \
    EVENT(objects_allocated_by_class, CLR_MASK_GC, 3, uint32_t, const clr_id *,                    \
          const uint32_t *)                                                                        \
    ANSWER(object_references, CLR_MASK_GC, 4, clr_id, clr_id, uint32_t, const clr_id *)            \
    EVENT(root_references, CLR_MASK_GC, 2, uint32_t, const clr_id *)                               \
    EVENT(exception_thrown, CLR_MASK_EXCEPTIONS, 1, clr_id)                                        \
    EVENT(exception_search_function_enter, CLR_MASK_EXCEPTIONS, 1, clr_id)                         \
    EVENT(exception_search_function_leave, CLR_MASK_EXCEPTIONS, 0, )                               \
    EVENT(exception_search_filter_enter, CLR_MASK_EXCEPTIONS, 1, clr_id)                           \
    EVENT(exception_search_filter_leave, CLR_MASK_EXCEPTIONS, 0, )                                 \
    EVENT(exception_search_catcher_found, CLR_MASK_EXCEPTIONS, 1, clr_id)                          \
    NEVER(exception_os_handler_enter)                                                              \
    NEVER(exception_os_handler_leave)                                                              \
    EVENT(exception_unwind_function_enter, CLR_MASK_EXCEPTIONS, 1, clr_id)                         \
    EVENT(exception_unwind_function_leave, CLR_MASK_EXCEPTIONS, 0, )                               \
    EVENT(exception_unwind_finally_enter, CLR_MASK_EXCEPTIONS, 1, clr_id)                          \
    EVENT(exception_unwind_finally_leave, CLR_MASK_EXCEPTIONS, 0, )                                \
    EVENT(exception_catcher_enter, CLR_MASK_EXCEPTIONS, 2, clr_id, clr_id)                         \
    EVENT(exception_catcher_leave, CLR_MASK_EXCEPTIONS, 0, )                                       \
    NEVER(com_classic_vtable_created)                                                              \
    NEVER(com_classic_vtable_destroyed)                                                            \
    NEVER(exception_clr_catcher_found)                                                             \
    NEVER(exception_clr_catcher_execute)                                                           \
    EVENT(thread_name_changed, CLR_MASK_THREADS, 3, clr_id, uint32_t, const clr_char *)            \
    ANSWER(garbage_collection_started, CLR_MASK_GC | CLR_MASK_BASIC_GC, 3, int32_t,                \
          const clr_bool *, uint32_t)                                                              \
    EVENT(surviving_references, CLR_MASK_GC | CLR_MASK_MOVED_OBJECTS, 3, uint32_t,                 \
          const clr_id *, const uint32_t *)                                                        \
    EVENT(garbage_collection_finished, CLR_MASK_GC | CLR_MASK_BASIC_GC, 0, )                       \
    EVENT(finalizable_object_queued, CLR_MASK_GC, 2, uint32_t, clr_id)                             \
    EVENT(root_references2, CLR_MASK_GC, 5, uint32_t, const clr_id *, const uint32_t *,            \
          const uint32_t *, const clr_id *)                                                        \
    EVENT(handle_created, CLR_MASK_GC, 2, clr_id, clr_id)                                          \
    EVENT(handle_destroyed, CLR_MASK_GC, 1, clr_id)                                                \
    LIFE(initialize_for_attach, 3, void *, const void *, uint32_t)                                 \
    LIFE(attach_complete, 0, )                                                                     \
    LIFE(detach_succeeded, 0, )                                                                    \
    EVENT(rejit_compilation_started, CLR_MASK_REJIT, 3, clr_id, clr_id, clr_bool)                  \
    ANSWER(get_rejit_parameters, CLR_MASK_REJIT, 3, clr_id, uint32_t, void *)                      \
    EVENT(rejit_compilation_finished, CLR_MASK_REJIT, 4, clr_id, clr_id, hresult, clr_bool)        \
    EVENT(rejit_error, CLR_MASK_REJIT, 4, clr_id, uint32_t, clr_id, hresult)                       \
    EVENT(moved_references2, CLR_MASK_GC | CLR_MASK_MOVED_OBJECTS, 4, uint32_t, const clr_id *,    \
          const clr_id *, const size_t *)                                                          \
    EVENT(surviving_references2, CLR_MASK_GC | CLR_MASK_MOVED_OBJECTS, 3, uint32_t,                \
          const clr_id *, const size_t *)                                                          \
    EVENT(conditional_weak_table_element_references, CLR_MASK_GC, 4, uint32_t, const clr_id *,     \
          const clr_id *, const clr_id *)                                                          \
    NEVER(get_assembly_references)                                                                 \
    EVENT(module_in_memory_symbols_updated, CLR_MASK_SYMBOLS, 1, clr_id)                           \
    EVENT(dynamic_method_jit_compilation_started, CLR_MASK_JIT, 4, clr_id, clr_bool,               \
          const uint8_t *, uint32_t)                                                               \
    EVENT(dynamic_method_jit_compilation_finished, CLR_MASK_JIT, 3, clr_id, hresult, clr_bool)     \
    EVENT(dynamic_method_unloaded, CLR_MASK_DYNAMIC_UNLOADS, 1, clr_id)                            \
    EVENT(event_pipe_event_delivered, CLR_MASK_EVENT_PIPE, 12, clr_id, uint32_t, uint32_t,         \
          uint32_t, const uint8_t *, uint32_t, const uint8_t *, const struct clr_guid *,           \
          const struct clr_guid *, clr_id, uint32_t, const uintptr_t *)                            \
    EVENT(event_pipe_provider_created, CLR_MASK_EVENT_PIPE, 1, clr_id)                             \
    LIFE(load_as_notification_only, 1, clr_bool *)
// clang-format on

#define CLR_SKIP(...)

#define CLR_CALLBACK_NAME(name, ...) CLR_CALLBACK_##name,

// A callback is its slot. The numbers of IUnknown's three have other uses.
enum clr_callback {
    CLR_CALLBACK_NONE,
    CLR_CALLBACK_UNKNOWN,
    CLR_CALLBACK_HOOK, // enter, leave or tail call
    CLR_CALLBACKS(CLR_CALLBACK_NAME, CLR_CALLBACK_NAME, CLR_CALLBACK_NAME, CLR_CALLBACK_NAME)
    CLR_CALLBACK_SLOT_COUNT
};
_Static_assert(CLR_CALLBACK_SLOT_COUNT == 98, "a slot is missing");
