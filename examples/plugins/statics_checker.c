// Tracks classes as they load and unload, forces a collection every 100 ms, and reads the address
// of every static as each collection finishes. StaticsChecker/Checked sums up each round; at the
// verbose level, Static gives every address, and Forgot every class that has gone.
//
// A class is freed with its own module or with that of any of its type arguments, and asking about
// it after that crashes the process. The lock holds an unload back until a round has ended.
#include <dnprof/services.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    INTERVAL_NS = 100 * 1000 * 1000,
    MODULE_LIMIT = 32,
};

struct tracked {
    struct tracked *next;
    dnprof_class_id id;
    size_t module_count;
    dnprof_module_id modules[MODULE_LIMIT];
    char name[256];
};

static struct tracked *classes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct dnprof_event *checked, *found, *forgot;

static bool collect(void *host)
{
    ((const struct dnprof_host *)host)->services->force_gc(host);
    return true;
}

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    // clang-format off
    static const struct dnprof_event_definition definitions[] = {
        DNPROF_EVENT_DEFINITION(
            "StaticsChecker", "Checked", 1, DNPROF_LEVEL_INFORMATIONAL, 0,
            {{"Classes", DNPROF_NATURAL}, {"Read", DNPROF_NATURAL}, {"NotReady", DNPROF_NATURAL},
             {"Unsupported", DNPROF_NATURAL}, {"Failed", DNPROF_NATURAL}}),
        DNPROF_EVENT_DEFINITION(
            "StaticsChecker", "Static", 2, DNPROF_LEVEL_VERBOSE, 0,
            {{"Class", DNPROF_TEXT}, {"Field", DNPROF_TEXT}, {"Address", DNPROF_NATURAL}}),
        DNPROF_EVENT_DEFINITION(
            "StaticsChecker", "Forgot", 3, DNPROF_LEVEL_VERBOSE, 0, {{"Class", DNPROF_TEXT}}),
    };
    // clang-format on
    (void)arguments;
    host->services->define_event(host, &definitions[0], &checked);
    host->services->define_event(host, &definitions[1], &found);
    host->services->define_event(host, &definitions[2], &forgot);
    enum dnprof_result result =
        host->services->start_timer(host, INTERVAL_NS, collect, (void *)host);
    return result == DNPROF_OK ? NULL : host->services->explain(result);
}

static bool depends_on(const struct tracked *entry, dnprof_module_id module)
{
    for (size_t i = 0; i < entry->module_count; i++) {
        if (entry->modules[i] == module) {
            return true;
        }
    }
    return false;
}

// False if they cannot all be known: such a class is not tracked.
static bool add_modules(const struct dnprof_host *host, dnprof_class_id type, struct tracked *entry)
{
    struct dnprof_class_info info = {.size = sizeof info};
    if (host->services->class_info(host, type, &info) != DNPROF_OK ||
        entry->module_count == MODULE_LIMIT) {
        return false;
    }
    if (info.module && !depends_on(entry, info.module)) {
        entry->modules[entry->module_count++] = info.module;
    }
    for (uint32_t i = 0; i < info.argument_count; i++) {
        if (!add_modules(host, info.arguments[i], entry)) {
            return false;
        }
    }
    return true;
}

// Steps to the next static that all threads share.
static bool next_static(const struct dnprof_host *host, dnprof_class_id type, uint32_t *index,
                        struct dnprof_field_info *field)
{
    field->size = sizeof *field;
    while (host->services->field_info(host, type, (*index)++, field) == DNPROF_OK) {
        if (field->storage == DNPROF_STORAGE_STATIC || field->storage == DNPROF_STORAGE_IMAGE) {
            return true;
        }
    }
    return false;
}

static void class_load_finished(const struct dnprof_host *host, dnprof_class_id type,
                                dnprof_hresult status)
{
    struct dnprof_field_info field;
    uint32_t index = 0;
    bool is_wanted = status >= 0 && next_static(host, type, &index, &field);
    struct tracked *entry = is_wanted ? calloc(1, sizeof *entry) : NULL;
    if (!entry || !add_modules(host, type, entry)) {
        free(entry);
        return;
    }
    entry->id = type;
    host->services->class_name(host, type, entry->name, sizeof entry->name);
    pthread_mutex_lock(&lock);
    entry->next = classes;
    classes = entry;
    pthread_mutex_unlock(&lock);
}

// Forgets a class, or all that depend on a module; with neither, every class.
static void forget(const struct dnprof_host *host, dnprof_class_id type, dnprof_module_id module)
{
    bool is_all = !type && !module;
    pthread_mutex_lock(&lock);
    for (struct tracked **link = &classes; *link;) {
        struct tracked *entry = *link;
        if (!is_all && entry->id != type && !depends_on(entry, module)) {
            link = &entry->next;
            continue;
        }
        if (!is_all) {
            union dnprof_value name = {.text = entry->name};
            host->services->write_event(host, forgot, &name, 1, 0);
        }
        *link = entry->next;
        free(entry);
    }
    pthread_mutex_unlock(&lock);
}

static void class_unload_started(const struct dnprof_host *host, dnprof_class_id type)
{
    forget(host, type, 0);
}

static void module_unload_started(const struct dnprof_host *host, dnprof_module_id module)
{
    forget(host, 0, module);
}

static void detach(const struct dnprof_host *host)
{
    forget(host, 0, 0);
}

enum total {
    CLASSES,
    READ,
    NOT_READY,
    UNSUPPORTED,
    FAILED,
    TOTAL_COUNT
};

// False after a background collection, which ends while objects can move.
static bool check(const struct dnprof_host *host, const struct tracked *entry,
                  union dnprof_value totals[TOTAL_COUNT])
{
    struct dnprof_field_info field;
    for (uint32_t index = 0; next_static(host, entry->id, &index, &field);) {
        const void *address;
        switch (host->services->static_address(host, entry->id, field.token, 0, &address)) {
        case DNPROF_OK: {
            (void)*(const volatile char *)address;
            union dnprof_value values[] = {
                {.text = entry->name}, {.text = field.name}, {.natural = (uintptr_t)address}};
            host->services->write_event(host, found, values, 3, 0);
            totals[READ].natural++;
            break;
        }
        case DNPROF_NOT_READY:
            totals[NOT_READY].natural++;
            break;
        case DNPROF_UNSUPPORTED: // some of generic classes
            totals[UNSUPPORTED].natural++;
            break;
        case DNPROF_WRONG_CONTEXT:
            return false;
        default:
            totals[FAILED].natural++;
        }
    }
    return true;
}

static void gc_finished(const struct dnprof_host *host)
{
    union dnprof_value totals[TOTAL_COUNT] = {0};
    pthread_mutex_lock(&lock);
    const struct tracked *entry = classes;
    for (; entry && check(host, entry, totals); entry = entry->next) {
        totals[CLASSES].natural++;
    }
    pthread_mutex_unlock(&lock);
    if (!entry) {
        host->services->write_event(host, checked, totals, TOTAL_COUNT, 0);
    }
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_CLASSES | DNPROF_MASK_MODULES | DNPROF_MASK_BASIC_GC,
              .start = start, .detach = detach, .class_load_finished = class_load_finished,
              .class_unload_started = class_unload_started,
              .module_unload_started = module_unload_started, .gc_finished = gc_finished);
