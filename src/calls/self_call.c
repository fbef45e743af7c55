// A generic method names itself by a MethodSpec, and a method of a generic type by a MemberRef.
#include "calls/self_call.h"

enum {
    // Coded indexes (ECMA-335 II.24.2.6).
    METHOD_BITS = 1,
    METHOD_IS_REFERENCE = 1,
    PARENT_BITS = 3,
    PARENT_IS_TYPE = 0,
    PARENT_IS_TYPE_SPEC = 4,
    TYPE_BITS = 2,
    ELEMENT_GENERIC_INSTANCE = 0x15,
};

static struct cursor blob_at(const struct metadata *metadata, enum metadata_column column,
                             uint32_t row)
{
    return metadata_blob(metadata, metadata_value(metadata, column, row));
}

static bool is_parent(const struct metadata *metadata, uint32_t parent, uint32_t type)
{
    if (parent % (1 << PARENT_BITS) != PARENT_IS_TYPE_SPEC) {
        return parent == (type << PARENT_BITS | PARENT_IS_TYPE);
    }
    struct cursor signature = blob_at(metadata, COLUMN_TYPE_SPEC_SIGNATURE, parent >> PARENT_BITS);
    bool is_instance = cursor_u8(&signature) == ELEMENT_GENERIC_INSTANCE;
    cursor_u8(&signature); // class or value type
    return is_instance && metadata_read_unsigned(&signature) == type << TYPE_BITS;
}

static bool refers_to(const struct metadata *metadata, uint32_t reference, uint32_t method)
{
    struct cursor wanted = blob_at(metadata, COLUMN_MEMBER_REF_SIGNATURE, reference);
    struct cursor own = blob_at(metadata, COLUMN_METHOD_SIGNATURE, method);
    return own.size && wanted.size == own.size && memcmp(wanted.data, own.data, own.size) == 0 &&
           strcmp(metadata_string(metadata, COLUMN_MEMBER_REF_NAME, reference),
                  metadata_string(metadata, COLUMN_METHOD_NAME, method)) == 0 &&
           is_parent(metadata, metadata_value(metadata, COLUMN_MEMBER_REF_PARENT, reference),
                     metadata_method_owner(metadata, method));
}

static bool is_same_method(const struct metadata *metadata, uint32_t callee, uint32_t token)
{
    uint32_t instance = metadata_row(metadata, TABLE_METHOD_SPEC, callee);
    if (instance) {
        uint32_t generic = metadata_value(metadata, COLUMN_METHOD_SPEC_METHOD, instance);
        uint32_t table = generic & METHOD_IS_REFERENCE ? TABLE_MEMBER_REF : TABLE_METHOD_DEF;
        callee = table << 24 | generic >> METHOD_BITS;
    }
    uint32_t reference = metadata_row(metadata, TABLE_MEMBER_REF, callee);
    return reference
               ? refers_to(metadata, reference, metadata_row(metadata, TABLE_METHOD_DEF, token))
               : callee == token;
}

bool self_call_precedes_return(const struct metadata *metadata, uint32_t token,
                               const struct il_body *body)
{
    for (size_t i = 1; i < body->instructions.count; i++) {
        const struct il_instruction *call = &body->instructions.items[i - 1];
        struct cursor code = body->code;
        if (call[1].opcode == IL_RET && (call->opcode == IL_CALL || call->opcode == IL_CALLVIRT) &&
            cursor_seek(&code, call[1].offset - sizeof token) &&
            is_same_method(metadata, cursor_u32(&code), token)) {
            return true;
        }
    }
    return false;
}
