// The runtime's methods that only call tracing needs, by their slots as in clr/info.h.
#pragma once

#include "agent/clr/info.h"

CLR_METHOD(clr_set_il_function_body, 24, 3, clr_id, uint32_t, const void *)
CLR_METHOD(clr_set_il_map, 29, 4, clr_id, clr_bool, uint32_t, const void *)
CLR_METHOD(clr_request_rejit, 73, 3, uint32_t, const clr_id *, const uint32_t *)

// ICorProfilerFunctionControl
CLR_METHOD(clr_control_set_map, 5, 2, uint32_t, const void *)

// IMetaDataEmit
CLR_METHOD(clr_get_token_from_signature, 23, 3, const uint8_t *, uint32_t, uint32_t *)
