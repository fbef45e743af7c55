// With hooks the runtime ignores ReadyToRun code, and would start it all in the first tier of
// compilation, where frames are larger and tail calls are no jumps. So each method has IL that
// skips that tier for as long as it is being compiled.
#include <stdlib.h>

#include "agent/calls/runtime_methods.h"
#include "agent/calls/session.h"
#include "agent/calls/wrapped_body.h"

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
    struct cursor original = new_body_find_present(module, token);
    uint8_t *body = wrapped_body_make(original, (struct cursor){0}).bytes;
    struct stand_in *made = body ? calloc(1, sizeof *made) : NULL;
    if (!made || clr_set_il_function_body(clr_main_info, module, token, body) < 0) {
        free(body);
        free(made);
        return NULL;
    }
    *made = (struct stand_in){.module = module, .token = token, .original = original.data};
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
