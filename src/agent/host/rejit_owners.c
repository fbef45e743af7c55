// Lists of claims under a lock, one for each remainder of the token.
#include "agent/host/rejit_owners.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/macros.h"

struct claim {
    const struct collector *owner;
    clr_id module;
    uint32_t method;
    struct claim *next;
};

static struct claim *claims[1024];
static _Atomic size_t claim_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void release_from(struct claim **link, struct claim pattern)
{
    while (*link) {
        struct claim *claim = *link;
        if ((!pattern.owner || pattern.owner == claim->owner) &&
            (!pattern.module || pattern.module == claim->module) &&
            (!pattern.method || pattern.method == claim->method)) {
            *link = claim->next;
            free(claim);
            claim_count--;
        } else {
            link = &claim->next;
        }
    }
}

// A field of 0 matches any.
static void release_matching(struct claim pattern)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        release_from(&claims[i], pattern);
    }
    pthread_mutex_unlock(&lock);
}

static void module_unload_started(void *context UNUSED, clr_id module)
{
    release_matching((struct claim){.module = module});
}

static const struct collector *find_owner(clr_id module, uint32_t method)
{
    for (const struct claim *claim = claims[method % COUNT_OF(claims)]; claim;
         claim = claim->next) {
        if (claim->module == module && claim->method == method) {
            return claim->owner;
        }
    }
    return NULL;
}

enum dnprof_result rejit_claim(const struct collector *owner, clr_id module, uint32_t method)
{
    static const struct collector watcher = {.mask = CLR_MASK_MODULES,
                                             .module_unload_started = module_unload_started};
    pthread_mutex_lock(&lock);
    const struct collector *present = find_owner(module, method);
    struct claim *claim =
        !present && (claim_count || dispatch_add(&watcher)) ? calloc(1, sizeof *claim) : NULL;
    if (claim) {
        struct claim **list = &claims[method % COUNT_OF(claims)];
        *claim = (struct claim){owner, module, method, *list};
        *list = claim;
        claim_count++;
        present = owner;
    }
    pthread_mutex_unlock(&lock);
    if (!present) {
        return DNPROF_NO_MEMORY;
    }
    return present == owner ? DNPROF_OK : DNPROF_BUSY;
}

void rejit_release(const struct collector *owner, clr_id module, uint32_t method)
{
    release_matching((struct claim){owner, module, method, NULL});
}

void rejit_release_all(const struct collector *owner)
{
    release_matching((struct claim){.owner = owner});
}

const struct collector *rejit_owner(clr_id module, uint32_t method)
{
    pthread_mutex_lock(&lock);
    const struct collector *owner = find_owner(module, method);
    pthread_mutex_unlock(&lock);
    return owner;
}

bool rejit_has_owners(void)
{
    return claim_count > 0;
}
