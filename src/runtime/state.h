// What the files of this folder share.
#pragma once

#include "base/intern.h"
#include "formats/dotnet/metadata.h"
#include "runtime/locks.h"
#include "runtime/objects.h"

enum {

    ARRAY_DATA = 16, // where a vector's elements start
    TOKEN_ROW_MASK = 0xffffff,
};

#define TOKEN(table, row) ((uint32_t)(table) << 24 | (row))

// A TypeDef, TypeRef or Field.
struct definition {
    const char *name; // with its namespace; "?" if it is not known
    uint32_t enclosing;
    struct cursor signature;
};

struct runtime {
    struct link *link; // or NULL
    struct process *process;

    bool has_failed;
    struct error failure;
    uint64_t unloads;

    struct layout layout;
    struct runtime_module *core; // System.Private.CoreLib
    uint32_t allocator_token;    // of System.Reflection.LoaderAllocator
    uint64_t global_allocator;   // of all that is not collectible
    bool knows_thread_statics;
    uint64_t listing_began_at;
    uint64_t listed_at;
    struct module_cache modules;
    struct runtime_module unloaded_module; // of every type that is unloaded
    struct map threads_by_id;              // the Threads as last listed, by managed id
    struct map
        monitors; // by the address of a Lock: its index in the sync table, or 0 if it has none
    uint64_t change_count; // for which those addresses hold
    uint64_t lock_retry_time;
    struct {
        uint64_t lock_id;
        uint64_t good_until;
        address_list managed_ids;
    } readers; // of the ReaderWriterLockSlim that was read last
    struct map types;
    struct map types_by_name; // by interned text
    struct intern texts;
    struct arena storage;
};

static inline uint64_t field_at(struct runtime *runtime, uint64_t base, enum layout_field field)
{
    return layout_read(&runtime->layout, runtime->process, base, field);
}

static inline uint64_t global_at(struct runtime *runtime, enum layout_global global)
{
    return layout_read_global(&runtime->layout, runtime->process, global);
}

// runtime.c

// With no layout yet.
struct runtime *runtime_make(struct process *process, struct link *link);
// Asks again after a passing refusal. Whether there is an agent, and its answer is WIRE_OK.
bool runtime_ask_agent(struct runtime *runtime, enum wire_request request, const void *fixed,
                       size_t size);

// calibration.c

bool calibration_run(struct runtime *runtime, struct error *error);
// Checks the global; or, if it is not known, makes it each that g_dacTable lists until one passes.
bool calibration_find_global(struct runtime *runtime, enum layout_global global,
                             bool (*is_right)(struct runtime *runtime, uint64_t subject),
                             uint64_t subject);
void calibration_find_thread_statics(struct runtime *runtime, const runtime_threads *threads);
// The managed object of a collectible LoaderAllocator; 0 once it has been collected.
uint64_t calibration_find_allocator_object(struct runtime *runtime, struct process *memory,
                                           uint64_t allocator);

// threads.c

uint64_t threads_of_link(const struct layout *layout, uint64_t link);
// Of the running thread that has the managed id, or 0.
uint32_t threads_find_tid(struct runtime *runtime, uint64_t managed_id);

// locks.c

bool locks_may_be_pointer(uint64_t word);
// Calls `read` until no collection has come meanwhile; the wait is unsettled if none leaves time.
struct lock_wait locks_read_between_collections(struct runtime *runtime,
                                                struct lock_wait (*read)(struct runtime *runtime,
                                                                         const void *subject),
                                                const void *subject);

// modules.c

// The Module of an item in the AppDomain's list.
uint64_t modules_of_list_item(struct runtime *runtime, uint64_t item);
// Its PEImage; 0 if Reflection.Emit made it.
uint64_t modules_read_image(struct runtime *runtime, uint64_t module);

// definitions.c

// NULL for one that Reflection.Emit made, or whose image cannot be read.
const struct metadata *module_metadata(struct runtime *runtime, struct runtime_module *module);
// For one that Reflection.Emit made: as it was when first asked for, or NULL.
const struct metadata *module_emitted_metadata(struct runtime *runtime,
                                               struct runtime_module *module);
const struct definition *module_definition(struct runtime *runtime, struct runtime_module *module,
                                           uint32_t token);
// The token of a TypeDef that is not nested, or 0.
uint32_t module_find_definition(struct runtime *runtime, struct runtime_module *module,
                                const char *name);
void module_append_type_name(struct runtime *runtime, struct runtime_module *module, uint32_t token,
                             const char *const *arguments, size_t count, struct buffer *name);

// tables.c

// The method table that a TypeDef or TypeRef has been resolved to, or 0.
uint64_t tables_look_up(struct runtime *runtime, uint64_t module, uint32_t token);
// Appends the type handles in a module's map of TypeDefs.
void tables_read_definitions(struct runtime *runtime, uint64_t module, address_list *handles);
// Appends the type handles in a module's EETypeHashTable. Leaves the page cache on.
void tables_read_instantiations(struct runtime *runtime, uint64_t module, address_list *handles);

// types.c

// The TypeDef token in a method table.
uint32_t types_read_token(const struct runtime *runtime, struct process *memory,
                          uint64_t method_table);
// The module with which a collectible type is unloaded; 0 for any other type.
uint64_t types_collectible_module(const struct runtime *runtime, struct process *memory,
                                  uint64_t method_table);
// Of any type handle, a pointer's too.
const char *types_handle_name(struct runtime *runtime, uint64_t handle);

// gc_activity.c

// The change count of a running process that has no agent. It does not see unloads.
uint64_t gc_activity_count(struct runtime *runtime);

// fields.c

// Without the decoration of an auto-property's backing field.
const char *fields_plain_name(struct runtime *runtime, const char *name);

// signature.c

// Of the type in a field's signature. With no `owner`, type parameters are unnamed.
const char *signature_name(struct runtime *runtime, struct runtime_module *module,
                           const struct runtime_type *owner, struct cursor signature);

// storage.c

enum {
    LOCAL_RESERVED_INDEXES = 2 // of thread statics, which have no place in a thread's array
};

// Where a module's thread statics are, on .NET 8, given the offset of the table in a Thread.
uint64_t storage_thread_module(const struct runtime *runtime, struct process *memory,
                               uint64_t table, uint64_t module);
