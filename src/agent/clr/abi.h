// The types and constants of CoreCLR's profiling interface, as corprof.idl and corerror.h give
// them, and the macros that turn a table of signatures into C.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int32_t hresult; // negative on failure
typedef int32_t clr_bool;
typedef uintptr_t clr_id; // of a function, class, module, thread, object...
typedef uint16_t clr_char;

struct clr_guid {
    uint32_t first;
    uint16_t second;
    uint16_t third;
    uint8_t rest[8];
};

#define CLR_OK ((hresult)0)
#define CLR_NO_INTERFACE ((hresult)0x80004002)
#define CLR_NO_CLASS ((hresult)0x80040111)
#define CLR_FAILED ((hresult)0x80004005)
#define CLR_INVALID_ARGUMENT ((hresult)0x80070057)
#define CLR_FUNCTION_NOT_COMPILED ((hresult)0x80131350)
#define CLR_CANCEL_ACTIVATION ((hresult)0x80131375)
#define CLR_BACKGROUND_GC_IS_ON ((hresult)0x80131376)
#define CLR_SUSPENSION_IN_PROGRESS ((hresult)0x80131388)

// Event masks: COR_PRF_MONITOR in the low half, COR_PRF_HIGH_MONITOR in the high one.
#define CLR_HIGH(bits) ((uint64_t)(bits) << 32)
#define CLR_MASK_FUNCTION_UNLOADS 0x1
#define CLR_MASK_CLASSES 0x2
#define CLR_MASK_MODULES 0x4
#define CLR_MASK_ASSEMBLIES 0x8
#define CLR_MASK_DOMAINS 0x10
#define CLR_MASK_JIT 0x20
#define CLR_MASK_EXCEPTIONS 0x40
#define CLR_MASK_GC 0x80
#define CLR_MASK_ALLOCATIONS (0x100 | CLR_HIGH(0x40) | CLR_HIGH(0x100))
#define CLR_MASK_THREADS 0x200
#define CLR_MASK_TRANSITIONS 0x800
#define CLR_MASK_ENTER_LEAVE 0x1000
#define CLR_MASK_SUSPENDS 0x10000
#define CLR_MASK_CACHE_SEARCHES 0x20000
#define CLR_MASK_REJIT 0x40000
#define CLR_MASK_STACK_SNAPSHOTS 0x10000000 // raises nothing; DoStackSnapshot needs it
#define CLR_MASK_SYMBOLS CLR_HIGH(0x2)
#define CLR_MASK_DYNAMIC_UNLOADS CLR_HIGH(0x4)
#define CLR_MASK_BASIC_GC CLR_HIGH(0x10)
#define CLR_MASK_MOVED_OBJECTS CLR_HIGH(0x20)
#define CLR_MASK_EVENT_PIPE CLR_HIGH(0x80)

enum {
    CLR_SUSPEND_FOR_GC = 1,
    CLR_SUSPEND_FOR_GC_PREPARATION = 7,
    CLR_SUSPEND_FOR_PROFILER = 9,
};

enum {
    CLR_MODULE_DYNAMIC = 0x4,
    CLR_MODULE_COLLECTIBLE = 0x8,
    CLR_MODULE_FLAT_LAYOUT = 0x20,
};

enum {
    CLR_FIELD_THREAD_STATIC = 0x2
};

struct clr_field_offset {
    uint32_t token;
    uint32_t offset;
};

typedef hresult clr_frame_visitor(clr_id function, uintptr_t address, uintptr_t frame_info,
                                  uint32_t context_size, uint8_t *context, void *data);

struct clr_provider_config {
    const clr_char *name;
    uint64_t keywords;
    uint32_t level;
    const clr_char *filter;
};

struct clr_code_range {
    uintptr_t start;
    size_t size;
};

// CLR_PARAMETERS_n(types...) declares n parameters, and CLR_ARGUMENTS_n passes them on. Both
// start with a comma, as they always follow an object.
#define CLR_PARAMETERS_0()
#define CLR_PARAMETERS_1(type) , type a1
#define CLR_PARAMETERS_2(type, ...) , type a2 CLR_PARAMETERS_1(__VA_ARGS__)
#define CLR_PARAMETERS_3(type, ...) , type a3 CLR_PARAMETERS_2(__VA_ARGS__)
#define CLR_PARAMETERS_4(type, ...) , type a4 CLR_PARAMETERS_3(__VA_ARGS__)
#define CLR_PARAMETERS_5(type, ...) , type a5 CLR_PARAMETERS_4(__VA_ARGS__)
#define CLR_PARAMETERS_6(type, ...) , type a6 CLR_PARAMETERS_5(__VA_ARGS__)
#define CLR_PARAMETERS_7(type, ...) , type a7 CLR_PARAMETERS_6(__VA_ARGS__)
#define CLR_PARAMETERS_8(type, ...) , type a8 CLR_PARAMETERS_7(__VA_ARGS__)
#define CLR_PARAMETERS_9(type, ...) , type a9 CLR_PARAMETERS_8(__VA_ARGS__)
#define CLR_PARAMETERS_10(type, ...) , type a10 CLR_PARAMETERS_9(__VA_ARGS__)
#define CLR_PARAMETERS_11(type, ...) , type a11 CLR_PARAMETERS_10(__VA_ARGS__)
#define CLR_PARAMETERS_12(type, ...) , type a12 CLR_PARAMETERS_11(__VA_ARGS__)
#define CLR_ARGUMENTS_0
#define CLR_ARGUMENTS_1 , a1
#define CLR_ARGUMENTS_2 , a2 CLR_ARGUMENTS_1
#define CLR_ARGUMENTS_3 , a3 CLR_ARGUMENTS_2
#define CLR_ARGUMENTS_4 , a4 CLR_ARGUMENTS_3
#define CLR_ARGUMENTS_5 , a5 CLR_ARGUMENTS_4
#define CLR_ARGUMENTS_6 , a6 CLR_ARGUMENTS_5
#define CLR_ARGUMENTS_7 , a7 CLR_ARGUMENTS_6
#define CLR_ARGUMENTS_8 , a8 CLR_ARGUMENTS_7
#define CLR_ARGUMENTS_9 , a9 CLR_ARGUMENTS_8
#define CLR_ARGUMENTS_10 , a10 CLR_ARGUMENTS_9
#define CLR_ARGUMENTS_11 , a11 CLR_ARGUMENTS_10
#define CLR_ARGUMENTS_12 , a12 CLR_ARGUMENTS_11
