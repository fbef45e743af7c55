// A lock for which threads queue, and what its owner does meanwhile.
#include "tools/diagnose/rules/effect.h"

#define LEAST_THREADS 0.5 // that wait, on average
#define LEAST_SECONDS_A_REQUEST 0.02
#define LEAST_SHARE 0.3
#define LEAST_SECONDS 0.5 // in all

// Returns whether the owner has ended.
static bool tell_of_owner(struct diagnosis *diagnosis, struct finding *finding,
                          const struct dump *dump)
{
    const struct finding_frame *place = finding->stack.items;
    array_for_each (thread, &dump->threads) {
        const struct dump_stack *stack = &dump->stacks.items[thread->stack];
        size_t site = dump_call_site(stack);
        if (thread->state != DUMP_LOCKED_OUT || site == stack->depth ||
            stack->frames[site].line != place->line ||
            strcmp(stack->frames[site].file, place->file) != 0 ||
            (!place->line && !name_is_same_method(stack->frames[site].name, place->method))) {
            continue;
        }
        const struct dump_thread *owner = dump_find(dump, thread->wait.owner);
        if (thread->wait.owner_has_ended) {
            finding_say(diagnosis, finding, " Its owner has ended without releasing it.");
            finding->remedy = "Release it in a finally block, on the thread that took it.";
            finding->harm = HARM_STUCK;
            return true;
        }
        // The threads are not read at one instant, so the lock may have changed hands.
        if (owner && owner->state != DUMP_LOCKED_OUT) {
            const struct dump_stack *owners = &dump->stacks.items[owner->stack];
            size_t at = dump_call_site(owners);
            if (at < owners->depth && owners->frames[at].kind == CODE_KIND_USER) {
                if (finding->methods.count == 0) {
                    finding_say(diagnosis, finding, " Its owner was in %s.",
                                say_thread_place(diagnosis, owners));
                }
                array_push(&finding->methods, owners->frames[at].name);
                break;
            }
        }
    }
    return false;
}

static void judge(struct diagnosis *diagnosis, const struct place_query *query)
{
    CLEANUP(array_free) place_list places = places_find(diagnosis->facts, query);
    array_for_each (place, &places) {
        struct effect effect = effect_of_place(diagnosis, place);
        if (place->amount < LEAST_SECONDS ||
            (effect.busy < LEAST_THREADS &&
             (effect.per_request < LEAST_SECONDS_A_REQUEST || effect.share < LEAST_SHARE))) {
            continue;
        }
        struct finding *finding =
            finding_add(diagnosis, effect.harm,
                        "Move slow work out of the lock, or give each key a lock of its own.",
                        "%s keeps %s threads waiting for a lock", effect_subject(diagnosis, place),
                        say_number(diagnosis, effect.busy));
        finding_set_place(diagnosis, finding, place);
        effect_tell(diagnosis, finding, effect);
        // A starved pool may be seen in either dump, with the owner in another method.
        for (size_t i = diagnosis->facts->dump_count; finding->stack.count && i-- > 0;) {
            if (tell_of_owner(diagnosis, finding, &diagnosis->facts->dumps[i])) {
                break;
            }
        }
        finding_measure(finding, "threads", effect.busy);
        finding_suggest_kind(diagnosis, finding, query->kind);
    }
}

// Not every runtime has an event for every kind of lock.
static void find(struct diagnosis *diagnosis, const struct facts *facts UNUSED)
{
    judge(diagnosis, &(struct place_query){PROFILE_KIND_LOCK, .label = "[lock]"});
    judge(diagnosis, &(struct place_query){PROFILE_KIND_WALL, .label = "[waiting]",
                                           .within = FRAMES(FRAMES_OF_LOCKS)});
}

const struct rule rule_lock_contention = {
    .kind = "lock-contention",
    .topic = "locks",
    .needs = NEEDS(WAITS),
    .find = find,
    .explains = "pool-starvation blocking request-wait hot-code",
};
