// The runtime's methods that the agent calls, by their slots in its COM interfaces.
#pragma once

#include "agent/clr/abi.h"

// ICorProfilerInfo12; set while the agent is loaded.
extern void *clr_info;
// The same for the main slot, which ReJIT and the enter and leave hooks need; NULL unless it is
// held.
extern void *_Atomic clr_main_info;

#define CLR_METHOD(name, slot, count, ...)                                                         \
    static inline hresult name(void *object CLR_PARAMETERS_##count(__VA_ARGS__))                   \
    {                                                                                              \
        typedef hresult method(void *self CLR_PARAMETERS_##count(__VA_ARGS__));                    \
        return (*(method ***)object)[slot](object CLR_ARGUMENTS_##count);                          \
    }

// IUnknown
CLR_METHOD(clr_query_interface, 0, 2, const struct clr_guid *, void **)
CLR_METHOD(clr_release, 2, 0, )

// ICorProfilerInfo to ICorProfilerInfo12, with the parameters in corprof.idl's order.
CLR_METHOD(clr_get_class_from_object, 3, 2, clr_id, clr_id *)
CLR_METHOD(clr_is_array_class, 11, 4, clr_id, uint32_t *, clr_id *, uint32_t *)
CLR_METHOD(clr_get_thread_info, 12, 2, clr_id, uint32_t *)
CLR_METHOD(clr_get_current_thread_id, 13, 1, clr_id *)
CLR_METHOD(clr_get_module_metadata, 21, 4, clr_id, uint32_t, const struct clr_guid *, void **)
CLR_METHOD(clr_get_il_function_body, 22, 4, clr_id, uint32_t, const uint8_t **, uint32_t *)
CLR_METHOD(clr_get_assembly_info, 26, 6, clr_id, uint32_t, uint32_t *, clr_char *, clr_id *,
           clr_id *)
CLR_METHOD(clr_force_gc, 28, 0, )
CLR_METHOD(clr_do_stack_snapshot, 36, 6, clr_id, clr_frame_visitor *, uint32_t, void *, uint8_t *,
           uint32_t)
CLR_METHOD(clr_get_function_info2, 38, 8, clr_id, uintptr_t, clr_id *, clr_id *, uint32_t *,
           uint32_t, uint32_t *, clr_id *)
CLR_METHOD(clr_get_class_layout, 40, 5, clr_id, struct clr_field_offset *, uint32_t, uint32_t *,
           uint32_t *)
CLR_METHOD(clr_get_class_id_info2, 41, 7, clr_id, clr_id *, uint32_t *, clr_id *, uint32_t,
           uint32_t *, clr_id *)
CLR_METHOD(clr_get_code_info2, 42, 4, clr_id, uint32_t, uint32_t *, struct clr_code_range *)
CLR_METHOD(clr_get_domain_static_address, 50, 4, clr_id, uint32_t, clr_id, const void **)
CLR_METHOD(clr_get_static_field_info, 53, 3, clr_id, uint32_t, uint32_t *)
CLR_METHOD(clr_request_profiler_detach, 58, 1, uint32_t)
CLR_METHOD(clr_enum_modules, 66, 1, void **)
CLR_METHOD(clr_get_runtime_information, 67, 9, uint16_t *, uint32_t *, uint16_t *, uint16_t *,
           uint16_t *, uint16_t *, uint32_t, uint32_t *, clr_char *)
CLR_METHOD(clr_get_thread_static_address2, 68, 5, clr_id, uint32_t, clr_id, clr_id, const void **)
CLR_METHOD(clr_get_module_info2, 70, 7, clr_id, uintptr_t *, uint32_t, uint32_t *, clr_char *,
           clr_id *, uint32_t *)
CLR_METHOD(clr_enum_threads, 71, 1, void **)
CLR_METHOD(clr_request_revert, 74, 4, uint32_t, const clr_id *, const uint32_t *, hresult *)
CLR_METHOD(clr_get_object_size2, 80, 2, clr_id, size_t *)
CLR_METHOD(clr_set_event_mask2, 82, 2, uint32_t, uint32_t)
CLR_METHOD(clr_is_function_dynamic, 87, 2, clr_id, clr_bool *)
CLR_METHOD(clr_get_function_from_ip3, 88, 3, uintptr_t, clr_id *, clr_id *)
CLR_METHOD(clr_get_dynamic_function_info, 89, 7, clr_id, clr_id *, const void **, uint32_t *,
           uint32_t, uint32_t *, clr_char *)
CLR_METHOD(clr_get_native_code_start_addresses, 90, 5, clr_id, clr_id, uint32_t, uint32_t *,
           uintptr_t *)
CLR_METHOD(clr_get_il_to_native_mapping3, 91, 4, uintptr_t, uint32_t, uint32_t *, void *)
CLR_METHOD(clr_get_large_object_threshold, 95, 1, uint32_t *)
CLR_METHOD(clr_request_rejit_with_inliners, 96, 4, uint32_t, uint32_t, const clr_id *,
           const uint32_t *)
#define CLR_SUSPEND_RUNTIME_SLOT 97 // call these two only through host/suspension.h
CLR_METHOD(clr_suspend_runtime, CLR_SUSPEND_RUNTIME_SLOT, 0, )
CLR_METHOD(clr_resume_runtime, 98, 0, )
CLR_METHOD(clr_event_pipe_start_session, 101, 4, uint32_t, const struct clr_provider_config *,
           clr_bool, uint64_t *)
CLR_METHOD(clr_event_pipe_stop_session, 103, 1, uint64_t)
CLR_METHOD(clr_event_pipe_create_provider, 104, 2, const clr_char *, clr_id *)
CLR_METHOD(clr_event_pipe_get_provider_info, 105, 4, clr_id, uint32_t, uint32_t *, clr_char *)

// ICorProfilerInfo13: ask for it first.
CLR_METHOD(clr_create_handle, 108, 3, clr_id, uint32_t, clr_id *)
CLR_METHOD(clr_destroy_handle, 109, 1, clr_id)
CLR_METHOD(clr_get_object_from_handle, 110, 2, clr_id, clr_id *)

// ICorProfilerFunctionControl
CLR_METHOD(clr_control_set_il_body, 4, 2, uint32_t, const void *)

// ICorProfilerModuleEnum and ICorProfilerThreadEnum
CLR_METHOD(clr_enumerator_next, 7, 3, uint32_t, clr_id *, uint32_t *)

// IMetaDataImport, as in cor.h.
CLR_METHOD(clr_close_enum, 3, 1, void *) // returns nothing
CLR_METHOD(clr_get_type_def_props, 12, 6, uint32_t, clr_char *, uint32_t, uint32_t *, uint32_t *,
           uint32_t *)
CLR_METHOD(clr_get_type_ref_props, 14, 5, uint32_t, uint32_t *, clr_char *, uint32_t, uint32_t *)
CLR_METHOD(clr_enum_fields, 20, 5, void **, uint32_t, uint32_t *, uint32_t, uint32_t *)
CLR_METHOD(clr_get_method_props, 30, 10, uint32_t, uint32_t *, clr_char *, uint32_t, uint32_t *,
           uint32_t *, const void **, uint32_t *, uint32_t *, uint32_t *)
CLR_METHOD(clr_get_field_props, 57, 11, uint32_t, uint32_t *, clr_char *, uint32_t, uint32_t *,
           uint32_t *, const void **, uint32_t *, uint32_t *, const void **, uint32_t *)
CLR_METHOD(clr_get_nested_class_props, 62, 2, uint32_t, uint32_t *)

// The interface of the object that the runtime passes to Initialize; NULL if it is too old.
void *clr_info_acquire(void *unknown);
// Whether Reflection.Emit made the module.
bool clr_is_emitted(clr_id module);
// The module's IMetaDataImport, to be released; NULL on failure. For modules that Reflection.Emit
// made only: on any other, asking makes the runtime switch for good to slower, writable metadata.
void *clr_open_emitted_metadata(clr_id module);
