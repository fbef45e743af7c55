// Runs each rule that has its facts, folds symptoms into their causes, and sorts what is left.
#include "tools/diagnose/diagnosis.h"

#include "output/export/heap.h"
#include "process/budget.h"
#include "tools/diagnose/rule.h"

#define NOTABLE_OWNER (64 * MEBIBYTE)
// A cause that does far less harm than a finding in another method does not explain it.
#define MOST_HARM_RATIO 3.0

enum {
    NEAR_FRAMES = 3 // of the application's, from a finding's place outwards
};

#define RULE_ADDRESS(name) &name,
static const struct rule *const rules[] = {RULES(RULE_ADDRESS)};

static const char *find_lack(const char *const lacks[SOURCE_COUNT], const struct rule *rule)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        if (rule->needs & 1U << source && lacks[source]) {
            return lacks[source];
        }
    }
    return NULL;
}

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; at && (at = strstr(at, word)); at++) {
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length])) {
            return true;
        }
    }
    return false;
}

static bool is_same(const char *left, const char *right)
{
    return left && right && strcmp(left, right) == 0;
}

static bool is_near(const struct finding *finding, const char *method, size_t frames)
{
    array_for_each (frame, &finding->stack) {
        if (frames && (frame->is_own || frame == finding->stack.items)) {
            if (name_is_same_method(frame->method, method)) {
                return true;
            }
            frames--;
        }
    }
    return false;
}

static bool shares_place(const struct finding *cause, const struct finding *other)
{
    if (is_same(cause->owner, other->owner) || (other->stack.count == 0 && !other->owner)) {
        return true;
    }
    array_for_each (method, &cause->methods) {
        if (is_near(other, *method, 1)) {
            return true;
        }
    }
    if (cause->stack.count == 0 || other->stack.count == 0) {
        return false;
    }
    const char *method = cause->stack.items->method;
    return is_near(other, method, 1) || (cause->harm * MOST_HARM_RATIO >= other->harm &&
                                         (is_near(other, method, NEAR_FRAMES) ||
                                          is_near(cause, other->stack.items->method, NEAR_FRAMES)));
}

// One line may be reached by many routes.
static bool is_repeat(const struct finding *first, const struct finding *other)
{
    return is_same(first->kind, other->kind) && first->stack.count && other->stack.count &&
           !first->owner && first->stack.items->line == other->stack.items->line &&
           name_is_same_method(first->stack.items->method, other->stack.items->method);
}

static void fold_symptoms(struct diagnosis *diagnosis)
{
    struct finding *end = diagnosis->findings.items + diagnosis->findings.count;
    for (struct finding *cause = diagnosis->findings.items; cause < end; cause++) {
        for (struct finding *other = cause + 1; other < end && !cause->is_symptom; other++) {
            if (!other->is_symptom &&
                (is_repeat(cause, other) ||
                 (has_word(cause->rule->explains, other->kind) && shares_place(cause, other)))) {
                other->is_symptom = true;
                cause->harm = MAXIMUM(cause->harm, other->harm);
                array_push(&cause->symptoms, other->summary);
            }
        }
    }
}

static int compare_findings(const void *left_item, const void *right_item)
{
    const struct finding *left = left_item;
    const struct finding *right = right_item;
    return left->is_symptom != right->is_symptom ? left->is_symptom - right->is_symptom
           : left->harm == right->harm           ? strcmp(left->summary, right->summary)
           : left->harm < right->harm            ? 1
                                                 : -1;
}

static void sort_findings(struct diagnosis *diagnosis)
{
    array_sort(&diagnosis->findings, compare_findings);
    while (diagnosis->findings.count &&
           diagnosis->findings.items[diagnosis->findings.count - 1].is_symptom) {
        finding_free(&diagnosis->findings.items[--diagnosis->findings.count]);
    }
}

// A topic is in order only if all its rules ran on enough facts, and none found anything.
static void judge_topic(struct diagnosis *diagnosis, const char *topic)
{
    const char *lack = NULL;
    for (size_t i = 0; i < COUNT_OF(rules) && !lack; i++) {
        if (is_same(rules[i]->topic, topic)) {
            lack = find_lack(diagnosis->facts->missing, rules[i]);
            lack = lack ? lack : find_lack(diagnosis->facts->scant, rules[i]);
        }
    }
    array_for_each (finding, &diagnosis->findings) {
        if (is_same(finding->rule->topic, topic)) {
            return;
        }
    }
    if (lack) {
        array_push(&diagnosis->skipped, (struct skipped_check){topic, lack});
    } else {
        array_push(&diagnosis->checked, topic);
    }
}

static void judge_topics(struct diagnosis *diagnosis)
{
    CLEANUP(intern_free) struct intern seen = {0};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        bool is_new = false;
        if (rules[i]->topic) {
            intern_add(&seen, rules[i]->topic, strlen(rules[i]->topic), &is_new);
        }
        if (is_new) {
            judge_topic(diagnosis, rules[i]->topic);
        }
    }
}

static void add_notes(struct diagnosis *diagnosis)
{
    const struct facts *facts = diagnosis->facts;
    if (facts->is_young) {
        array_push(&diagnosis->notes,
                   "The process has just started and is warming up, which costs time and memory.");
    }
    const struct heap_analysis *heap = facts_last_heap(facts);
    if (heap && heap->retainers.count && diagnosis->findings.count == 0 &&
        heap->retainers.items->weight >= (int64_t)NOTABLE_OWNER) {
        CLEANUP(buffer_free) struct buffer owner = {0};
        export_heap_owner(&owner, heap, heap->retainers.items->owner, HEAP_PATH_SHORT_NAMES);
        array_push(&diagnosis->notes,
                   say(diagnosis, "%s keeps %s of the heap's %s.", buffer_text(&owner),
                       say_bytes(diagnosis, (double)heap->retainers.items->weight),
                       say_bytes(diagnosis, (double)heap->bytes)));
    }
}

struct diagnosis diagnosis_make(const struct facts *facts)
{
    struct diagnosis diagnosis = {.facts = facts};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!find_lack(facts->missing, rules[i])) {
            diagnosis.rule = rules[i];
            rules[i]->find(&diagnosis, facts);
        }
    }
    judge_topics(&diagnosis);
    if (diagnosis.findings.count) {
        fold_symptoms(&diagnosis);
        sort_findings(&diagnosis);
    }
    add_notes(&diagnosis);
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    array_for_each (finding, &diagnosis->findings) {
        finding_free(finding);
    }
    array_free(&diagnosis->findings);
    array_free(&diagnosis->checked);
    array_free(&diagnosis->skipped);
    array_free(&diagnosis->notes);
    intern_free(&diagnosis->texts);
}
