// Follows the objects of one class, which its argument names, from the first GC that they survive
// until they are collected. Each gets a number, and the events ObjectTracker/Tracked, Moved and
// Collected tell its story.
//
// A GC reports the ranges that it moves, and then every object that is left. It reports them only
// to the main slot: load this with --main-slot.
#include <dnprof/services.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    OBJECT_LIMIT = 1024, // further ones are not tracked
    VERDICT_COUNT = 4093,
};

// The last three are about the GC that is under way.
static struct object {
    uint64_t number;
    dnprof_object_id address;
    dnprof_object_id moved_to; // or 0
    bool is_overwritten;       // so it is dead, unless it has moved away
    bool is_seen;
} objects[OBJECT_LIMIT];
static size_t object_count;
static uint64_t last_number;
static char wanted[256];
// Naming a class is slow. These last for one GC, after which the class may be unloaded.
static struct verdict {
    dnprof_class_id type;
    bool is_wanted;
} verdicts[VERDICT_COUNT];
// With server GC, several threads report moves at once. The rest comes on one thread.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct dnprof_event *tracked, *moved, *collected;

#define EVENT(its_id, its_name, ...)                                                               \
    &(const struct dnprof_event_definition)DNPROF_EVENT_DEFINITION(                                \
        "ObjectTracker", its_name, its_id, DNPROF_LEVEL_INFORMATIONAL, 0,                          \
        {{"Number", DNPROF_NATURAL}, __VA_ARGS__})

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    if (!*arguments || strlen(arguments) >= sizeof wanted) {
        return "name a class, as in object_tracker.so=Shop.Order";
    }
    snprintf(wanted, sizeof wanted, "%s", arguments);
    const struct dnprof_services *services = host->services;
    services->define_event(
        host, EVENT(1, "Tracked", {"Address", DNPROF_NATURAL}, {"Bytes", DNPROF_NATURAL}),
        &tracked);
    services->define_event(
        host, EVENT(2, "Moved", {"From", DNPROF_NATURAL}, {"To", DNPROF_NATURAL}), &moved);
    services->define_event(host, EVENT(3, "Collected", {"Address", DNPROF_NATURAL}), &collected);
    return tracked && moved && collected ? NULL : "its events could not be defined";
}

// One range's new addresses may be another's old ones, so `address` stays until the end.
static void moved_references(const struct dnprof_host *host, uint32_t count,
                             const dnprof_object_id *old_starts, const dnprof_object_id *new_starts,
                             const size_t *sizes)
{
    (void)host;
    pthread_mutex_lock(&lock);
    for (struct object *object = objects; object < objects + object_count; object++) {
        for (uint32_t i = 0; i < count; i++) {
            if (object->address - old_starts[i] < sizes[i]) {
                object->moved_to = new_starts[i] + (object->address - old_starts[i]);
            }
            object->is_overwritten |= object->address - new_starts[i] < sizes[i];
        }
    }
    pthread_mutex_unlock(&lock);
}

static bool is_wanted(const struct dnprof_host *host, dnprof_class_id type)
{
    struct verdict *verdict = &verdicts[type % VERDICT_COUNT];
    if (verdict->type != type) {
        char name[sizeof wanted];
        bool is_named = host->services->class_name(host, type, name, sizeof name) == DNPROF_OK;
        *verdict = (struct verdict){type, is_named && strcmp(name, wanted) == 0};
    }
    return verdict->is_wanted;
}

static bool object_references(const struct dnprof_host *host, dnprof_object_id address,
                              dnprof_class_id type, uint32_t count,
                              const dnprof_object_id *references)
{
    (void)count;
    (void)references;
    if (!is_wanted(host, type)) {
        return true;
    }
    for (struct object *object = objects; object < objects + object_count; object++) {
        if (object->moved_to ? object->moved_to == address
                             : object->address == address && !object->is_overwritten) {
            object->is_seen = true;
            return true;
        }
    }
    if (object_count < OBJECT_LIMIT) {
        objects[object_count++] = (struct object){++last_number, address, .is_seen = true};
        size_t size = 0;
        host->services->object_size(host, address, &size);
        union dnprof_value values[] = {
            {.natural = last_number}, {.natural = address}, {.natural = size}};
        host->services->write_event(host, tracked, values, 3, 0);
    }
    return true;
}

static void gc_finished(const struct dnprof_host *host)
{
    for (size_t i = object_count; i-- > 0;) {
        struct object *object = &objects[i];
        dnprof_object_id now = object->moved_to ? object->moved_to : object->address;
        union dnprof_value values[] = {
            {.natural = object->number}, {.natural = object->address}, {.natural = now}};
        if (!object->is_seen) {
            host->services->write_event(host, collected, values, 2, 0);
            *object = objects[--object_count];
            continue;
        }
        if (now != object->address) {
            host->services->write_event(host, moved, values, 3, 0);
        }
        *object = (struct object){.number = object->number, .address = now};
    }
    memset(verdicts, 0, sizeof verdicts);
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_GC, .start = start, .moved_references = moved_references,
              .object_references = object_references, .gc_finished = gc_finished);
