// Assemblies meet in sets that are keyed by names, so no reference has to be resolved. Two methods
// of one name share a set, which only ever adds calls to the graph.
#include "tools/calls/last_calls.h"

#include "base/intern.h"
#include "formats/dotnet/il_body.h"
#include "formats/dotnet/signature.h"
#include "tools/calls/il_locals.h"

#define DELEGATES_METHOD "Invoke"
// In place of a type's name.
#define ANY_VIRTUAL ""
#define ANY_STATIC "."

enum {
    ARGUMENT_REGISTERS = 6,
    ACCESS_MASK = 0x7,
    IS_PRIVATE = 0x1,
    IS_STATIC = 0x10,
    IS_VIRTUAL = 0x40,
};

struct reading {
    struct last_calls *graph;
    const struct metadata *metadata;
    uint32_t base; // the node of row 0
};

// What a method's parameters may need.
struct needs {
    bool stack;
    bool addresses;
    uint32_t registers;
    struct cursor types;
};

static bool may_be_struct(const struct signature_type *type)
{
    return type->element == ELEMENT_STRUCT || type->element == ELEMENT_TYPE_PARAMETER ||
           type->element == ELEMENT_METHOD_PARAMETER;
}

// The place for a large result takes a register, as does the context of shared generic code.
static struct needs find_needs(struct cursor signature)
{
    bool has_this = signature.size && (signature.data[0] & SIGNATURE_HAS_THIS);
    bool is_generic = signature.size && (signature.data[0] & SIGNATURE_IS_GENERIC);
    uint32_t count = signature_read_parameter_count(&signature);
    struct signature_type type;
    bool has_large_result = signature_read_type(&signature, &type) && may_be_struct(&type);
    struct needs needs = {.registers = count + has_this + is_generic + has_large_result};
    needs.stack = needs.registers > ARGUMENT_REGISTERS;
    struct cursor rest = signature;
    needs.types = cursor_slice(&rest, cursor_remaining(&rest));
    for (; count && signature_read_type(&signature, &type); count--) {
        needs.stack |= may_be_struct(&type);
        needs.addresses |= may_be_struct(&type) || type.element == ELEMENT_BY_REFERENCE ||
                           type.element == ELEMENT_POINTER;
    }
    return needs;
}

// A callee with its caller's parameters finds room where the caller's were.
static bool may_need_more_stack(struct needs callee, struct needs caller)
{
    return callee.stack && (callee.registers > MAXIMUM(caller.registers, ARGUMENT_REGISTERS) ||
                            callee.types.size != caller.types.size ||
                            (callee.types.size &&
                             memcmp(callee.types.data, caller.types.data, callee.types.size) != 0));
}

static bool has_signature(const struct metadata *metadata, uint32_t row, struct cursor wanted)
{
    struct cursor own = signature_at(metadata, COLUMN_METHOD_SIGNATURE, row);
    return own.size && own.size == wanted.size && memcmp(own.data, wanted.data, own.size) == 0;
}

// A method of a generic type is named by a MemberRef even in its own assembly. 0 if it is
// elsewhere.
static uint32_t find_callee(const struct metadata *metadata, uint32_t token)
{
    token = signature_generic_method(metadata, token);
    uint32_t reference = metadata_row(metadata, TABLE_MEMBER_REF, token);
    uint32_t parent = metadata_value(metadata, COLUMN_MEMBER_REF_PARENT, reference);
    if (parent % (1 << CODED_PARENT_BITS) != CODED_PARENT_IS_TYPE_SPEC) {
        return metadata_row(metadata, TABLE_METHOD_DEF, token);
    }
    struct cursor instance =
        signature_at(metadata, COLUMN_TYPE_SPEC_SIGNATURE, parent >> CODED_PARENT_BITS);
    struct signature_type owner;
    uint32_t type = signature_read_type(&instance, &owner)
                        ? metadata_row(metadata, TABLE_TYPE_DEF, owner.token)
                        : 0;
    const char *name = metadata_string(metadata, COLUMN_MEMBER_REF_NAME, reference);
    struct cursor signature = signature_at(metadata, COLUMN_MEMBER_REF_SIGNATURE, reference);
    for (uint32_t row = metadata_value(metadata, COLUMN_TYPE_FIRST_METHOD, type);
         type && row <= metadata->tables[TABLE_METHOD_DEF].count &&
         metadata_method_owner(metadata, row) == type;
         row++) {
        if (strcmp(metadata_string(metadata, COLUMN_METHOD_NAME, row), name) == 0 &&
            has_signature(metadata, row, signature)) {
            return row;
        }
    }
    return 0;
}

static bool takes_addresses(const struct il_body *body)
{
    array_for_each (instruction, &body->instructions) {
        unsigned opcode = instruction->opcode;
        if (opcode == IL_LDARGA_S || opcode == IL_LDLOCA_S || opcode == IL_LDARGA ||
            opcode == IL_LDLOCA) {
            return true;
        }
    }
    return false;
}

// What a call's operand says of its callee. That of `calli` has no name.
struct callee {
    const char *name;
    struct cursor signature;
    bool is_bound; // a delegate supplies its first argument, as for an extension method
};

static struct callee describe(const struct metadata *metadata, uint32_t token)
{
    token = signature_generic_method(metadata, token);
    uint32_t row = metadata_row(metadata, TABLE_METHOD_DEF, token);
    if (row) {
        return (struct callee){metadata_string(metadata, COLUMN_METHOD_NAME, row),
                               signature_at(metadata, COLUMN_METHOD_SIGNATURE, row), false};
    }
    row = metadata_row(metadata, TABLE_MEMBER_REF, token);
    if (row) {
        return (struct callee){metadata_string(metadata, COLUMN_MEMBER_REF_NAME, row),
                               signature_at(metadata, COLUMN_MEMBER_REF_SIGNATURE, row), false};
    }
    row = metadata_row(metadata, TABLE_STAND_ALONE_SIG, token);
    return (struct callee){DELEGATES_METHOD,
                           signature_at(metadata, COLUMN_STAND_ALONE_SIGNATURE, row), false};
}

// The name of the type in another assembly that a call's operand belongs to, or "".
static const char *foreign_owner(const struct metadata *metadata, uint32_t token)
{
    token = signature_generic_method(metadata, token);
    uint32_t reference = metadata_row(metadata, TABLE_MEMBER_REF, token);
    uint32_t parent = metadata_value(metadata, COLUMN_MEMBER_REF_PARENT, reference);
    uint32_t kind = parent % (1 << CODED_PARENT_BITS);
    uint32_t type = kind == CODED_PARENT_IS_TYPE_REF ? parent >> CODED_PARENT_BITS : 0;
    struct cursor instance =
        signature_at(metadata, COLUMN_TYPE_SPEC_SIGNATURE, parent >> CODED_PARENT_BITS);
    struct signature_type owner;
    if (kind == CODED_PARENT_IS_TYPE_SPEC && signature_read_type(&instance, &owner)) {
        type = metadata_row(metadata, TABLE_TYPE_REF, owner.token);
    }
    return metadata_string(metadata, COLUMN_TYPE_REF_NAME, type);
}

// The methods of one name and number of parameters that all have a result, or all lack one: those
// of a type, or all virtual or static ones. A method whose address is taken is among the virtual
// ones that are named as a delegate's is.
static uint32_t find_set(struct last_calls *graph, const char *owner, struct callee callee)
{
    const char *dot = strrchr(callee.name, '.'); // an explicit implementation names its interface
    const char *name = dot ? dot + 1 : callee.name;
    uint64_t key[] = {intern_hash(owner, strlen(owner)), intern_hash(name, strlen(name)),
                      signature_read_parameter_count(&callee.signature) - callee.is_bound, 0};
    struct signature_type result;
    key[3] = signature_read_type(&callee.signature, &result) && result.element == ELEMENT_VOID;
    uint64_t *node = map_insert(&graph->sets, intern_hash(key, sizeof key));
    if (!*node) {
        *node = graph->nodes.count;
        array_push(&graph->nodes, (struct last_caller){.is_set = true});
    }
    return (uint32_t)*node;
}

static void add_call(struct last_calls *graph, uint32_t from, uint32_t to, enum last_call_kind kind)
{
    struct last_caller *caller = &graph->nodes.items[from];
    array_push(&graph->calls, (struct last_call){caller->first_call, to, kind});
    caller->first_call = (uint32_t)graph->calls.count - 1;
}

static uint32_t flags_of(const struct metadata *metadata, uint32_t row)
{
    return metadata_value(metadata, COLUMN_METHOD_FLAGS, row);
}

static const char *slots_of(uint32_t flags)
{
    return flags & IS_STATIC ? ANY_STATIC : ANY_VIRTUAL;
}

// To all that a token may lead to. Even `call` is virtual, for a static method of an interface.
static void add_calls(const struct reading *reading, uint32_t from, uint32_t token,
                      bool is_indirect, enum last_call_kind kind)
{
    const struct metadata *metadata = reading->metadata;
    struct last_calls *graph = reading->graph;
    struct callee callee = describe(metadata, token);
    uint32_t row = find_callee(metadata, token);
    uint32_t flags = flags_of(metadata, row);
    bool is_open = row ? (flags & IS_VIRTUAL) && (is_indirect || (flags & IS_STATIC)) : is_indirect;
    const char *owner = row ? "" : foreign_owner(metadata, token);
    if (is_open) {
        add_call(graph, from, find_set(graph, slots_of(flags), callee), kind);
    } else if (row) {
        add_call(graph, from, reading->base + row, kind);
    }
    if (*owner) {
        add_call(graph, from, find_set(graph, owner, callee), kind);
    }
}

static enum last_call_kind kind_of(const struct metadata *metadata, uint32_t row,
                                   const struct il_body *body, const struct il_instruction *call)
{
    if (call->is_tail_call) {
        return LAST_CALL_CERTAIN;
    }
    CLEANUP(buffer_free) struct buffer closed = {0};
    il_locals_callee_signature(&closed, metadata, il_body_token(body, call));
    struct needs needs = find_needs(cursor_make(closed.data, closed.size));
    struct needs own = find_needs(signature_at(metadata, COLUMN_METHOD_SIGNATURE, row));
    return may_need_more_stack(needs, own) || (needs.addresses && takes_addresses(body))
               ? LAST_CALL_MAY_KEEP_FRAME
               : LAST_CALL_IMPLICIT;
}

bool last_calls_parse_body(struct il_body *body, const struct pe_image *image,
                           const struct metadata *metadata, uint32_t row)
{
    uint32_t rva = metadata_value(metadata, COLUMN_METHOD_RVA, row);
    struct error ignored;
    return rva && il_body_parse(body, pe_image_at(image, rva), &ignored);
}

static void add_function(const struct reading *reading, const struct il_body *body,
                         const struct il_instruction *load)
{
    uint32_t token = il_body_token(body, load);
    struct cursor signature = describe(reading->metadata, token).signature;
    bool may_be_bound = signature.size && !(signature.data[0] & SIGNATURE_HAS_THIS) &&
                        load > body->instructions.items && load[-1].opcode != IL_LDNULL;
    for (int is_bound = 0; is_bound <= may_be_bound; is_bound++) {
        struct callee any = {DELEGATES_METHOD, signature, is_bound};
        add_calls(reading, find_set(reading->graph, ANY_VIRTUAL, any), token,
                  load->opcode == IL_LDVIRTFTN, LAST_CALL_CERTAIN);
    }
}

static void add_body(const struct reading *reading, uint32_t row, const struct il_body *body)
{
    array_for_each (one, &body->instructions) {
        if (one->opcode == IL_LDFTN || one->opcode == IL_LDVIRTFTN) {
            add_function(reading, body, one);
        } else if (il_body_is_last_call(body, one)) {
            add_calls(reading, reading->base + row, il_body_token(body, one),
                      one->opcode != IL_CALL, kind_of(reading->metadata, row, body, one));
        }
    }
}

// A method that ends in no call is on no cycle, and joins no set.
static void join_sets(const struct reading *reading, uint32_t row)
{
    const struct metadata *metadata = reading->metadata;
    struct last_calls *graph = reading->graph;
    uint32_t flags = flags_of(metadata, row);
    uint32_t node = reading->base + row;
    bool ends_in_call = graph->nodes.items[node].first_call != 0;
    bool is_static_virtual = (flags & IS_VIRTUAL) && (flags & IS_STATIC);
    if (!ends_in_call && !is_static_virtual) {
        return;
    }
    struct callee self = describe(metadata, TABLE_METHOD_DEF << 24 | row);
    // What implements a static method of an interface is not itself marked virtual.
    if (flags & (IS_VIRTUAL | IS_STATIC)) {
        add_call(graph, find_set(graph, slots_of(flags), self), node, LAST_CALL_CERTAIN);
    }
    if ((flags & ACCESS_MASK) != IS_PRIVATE) {
        const char *owner =
            metadata_string(metadata, COLUMN_TYPE_NAME, metadata_method_owner(metadata, row));
        uint32_t reached = is_static_virtual ? find_set(graph, ANY_STATIC, self) : node;
        add_call(graph, find_set(graph, owner, self), reached, LAST_CALL_CERTAIN);
    }
}

uint32_t last_calls_add(struct last_calls *graph, const struct pe_image *image,
                        const struct metadata *metadata)
{
    uint32_t count = metadata->tables[TABLE_METHOD_DEF].count;
    // Among the GUIDs is that of the build.
    uint64_t identity = intern_hash(metadata->guids.data, metadata->guids.size) + count;
    uint64_t *known = map_insert(&graph->assemblies, identity);
    if (*known) {
        return (uint32_t)*known - 1;
    }
    struct reading reading = {graph, metadata, (uint32_t)graph->nodes.count};
    *known = reading.base + 1;
    if (!graph->calls.count) {
        array_push(&graph->calls, (struct last_call){0});
    }
    for (uint32_t row = 0; row <= count; row++) {
        array_push(&graph->nodes, (struct last_caller){0});
    }
    for (uint32_t row = 1; row <= count; row++) {
        CLEANUP(il_body_free) struct il_body body = {0};
        if (last_calls_parse_body(&body, image, metadata, row)) {
            add_body(&reading, row, &body);
        }
        join_sets(&reading, row);
    }
    return reading.base;
}

bool last_calls_may_keep_frame(const struct pe_image *image, const struct metadata *metadata,
                               uint32_t row)
{
    CLEANUP(il_body_free) struct il_body body = {0};
    if (!last_calls_parse_body(&body, image, metadata, row)) {
        return false;
    }
    struct needs own = find_needs(signature_at(metadata, COLUMN_METHOD_SIGNATURE, row));
    array_for_each (one, &body.instructions) {
        if (il_body_is_last_call(&body, one) &&
            (own.stack || own.addresses ||
             kind_of(metadata, row, &body, one) == LAST_CALL_MAY_KEEP_FRAME)) {
            return true;
        }
    }
    return false;
}

void last_calls_free(struct last_calls *graph)
{
    array_free(&graph->nodes);
    array_free(&graph->calls);
    map_free(&graph->sets);
    map_free(&graph->assemblies);
}
