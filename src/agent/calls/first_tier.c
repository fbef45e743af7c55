// Tracing sends methods that are not traced back to the first tier of compilation: those that had
// inlined a traced one, and with hooks all ReadyToRun code. On a cycle of tail calls each would
// then take a frame, so one that ends in a call is given IL that skips that tier.
#include <stdlib.h>
#include <string.h>

#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "base/macros.h"
#include "formats/dotnet/il_body.h"

enum {
    TOKEN_SIZE = 4,
};

struct fat_header {
    uint16_t flags;
    uint16_t max_stack;
    uint32_t code_size;
    uint32_t locals;
};

// A method that is being compiled from our IL, perhaps for several instantiations at once.
struct stand_in {
    struct stand_in *next;
    clr_id module;
    uint32_t token;
    uint32_t compilations;
    const uint8_t *original;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stand_in *stand_ins;

// It may mistake an operand for an instruction, which does no harm.
static bool may_end_in_call(const uint8_t *code, size_t size)
{
    for (size_t i = 0; i + TOKEN_SIZE + 1 < size; i++) {
        if (il_is_call(code[i]) && code[i + TOKEN_SIZE + 1] == IL_RET) {
            return true;
        }
    }
    return false;
}

// NULL if the method needs no other IL.
static uint8_t *make_body(struct runtime_body original, bool is_for_any, size_t *new_size)
{
    static const uint8_t ending[] = {WIRE_CALLS_SKIP_FIRST_TIER};
    const uint8_t *body = original.bytes;
    size_t size = original.size;
    if (!size) {
        return NULL;
    }
    struct fat_header header = {IL_FAT_HEADER_WORDS << 12 | IL_FAT_FORMAT, IL_TINY_MAX_STACK,
                                body[0] >> 2, 0};
    size_t start = (body[0] & IL_FAT_FORMAT) == IL_FAT_FORMAT ? sizeof header : 1;
    if (start == sizeof header && size >= start) {
        memcpy(&header, body, sizeof header);
    }
    size_t end = start + header.code_size;
    if (end > size || header.flags >> 12 != IL_FAT_HEADER_WORDS ||
        !(is_for_any || may_end_in_call(body + start, header.code_size))) {
        return NULL;
    }
    // The clauses are aligned by address.
    size_t clauses = MINIMUM(ALIGN_UP((uintptr_t)body + end, 4) - (uintptr_t)body, size);
    size_t new_clauses = ALIGN_UP(sizeof header + header.code_size + sizeof ending, 4);
    *new_size = new_clauses + size - clauses;
    uint8_t *copy = calloc(1, *new_size);
    if (!copy) {
        return NULL;
    }
    memcpy(copy + sizeof header, body + start, header.code_size);
    memcpy(copy + sizeof header + header.code_size, ending, sizeof ending);
    memcpy(copy + new_clauses, body + clauses, size - clauses);
    header.code_size += sizeof ending;
    header.max_stack = MAXIMUM(header.max_stack, 1);
    memcpy(copy, &header, sizeof header);
    return copy;
}

void first_tier_skip_in_rejit(struct runtime_body original, bool is_for_any, void *control)
{
    size_t size;
    uint8_t *body = make_body(original, is_for_any, &size);
    if (body) {
        clr_control_set_il_body(control, (uint32_t)size, body);
        free(body);
    }
}

static struct stand_in **find_stand_in(clr_id module, uint32_t token)
{
    struct stand_in **link = &stand_ins;
    while (*link && ((*link)->module != module || (*link)->token != token)) {
        link = &(*link)->next;
    }
    return link;
}

// Once the runtime has the body it is never freed, as a thread that would inline it may read it.
static struct stand_in *make_stand_in(clr_id module, uint32_t token)
{
    struct runtime_body original = new_body_find_present(module, token);
    uint8_t *body = make_body(original, false, &(size_t){0});
    struct stand_in *made = body ? calloc(1, sizeof *made) : NULL;
    if (!made || clr_set_il_function_body(clr_main_info, module, token, body) < 0) {
        free(body);
        free(made);
        return NULL;
    }
    *made = (struct stand_in){.module = module, .token = token, .original = original.bytes};
    return made;
}

void first_tier_begin_skip(clr_id module, uint32_t token)
{
    pthread_mutex_lock(&lock);
    struct stand_in **link = find_stand_in(module, token);
    *link = *link ? *link : make_stand_in(module, token);
    if (*link) {
        (*link)->compilations++;
    }
    pthread_mutex_unlock(&lock);
}

// The JIT would not inline our IL, so the method gets its own back.
void first_tier_end_skip(clr_id module, uint32_t token)
{
    pthread_mutex_lock(&lock);
    struct stand_in **link = find_stand_in(module, token);
    struct stand_in *found = *link;
    if (found && --found->compilations == 0) {
        clr_set_il_function_body(clr_main_info, module, token, found->original);
        *link = found->next;
        free(found);
    }
    pthread_mutex_unlock(&lock);
}
