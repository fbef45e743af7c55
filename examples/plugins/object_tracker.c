// Follows thrown exceptions, from address to address, until they are collected. Each gets a number,
// and the events ObjectTracker/Tracked, Moved and Collected tell its story.
//
// The ranges that the runtime reports give the addresses, and a weak handle gives the deaths. It
// reports them only to the main slot: load this with --main-slot.
#include <dnprof/services.h>
#include <pthread.h>

enum {
    OBJECT_LIMIT = 1024 // further ones are not tracked
};

static struct object {
    uint64_t number;
    dnprof_object_id address; // before the collection that is under way
    dnprof_object_id moved_to;
    uintptr_t handle;
} objects[OBJECT_LIMIT];
static size_t object_count;
static uint64_t last_number;
// With server GC, several threads report moves at once.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct dnprof_event *tracked, *moved, *collected;

#define EVENT(its_id, its_name, ...)                                                               \
    &(const struct dnprof_event_definition)DNPROF_EVENT_DEFINITION(                                \
        "ObjectTracker", its_name, its_id, DNPROF_LEVEL_INFORMATIONAL, 0,                          \
        {{"Number", DNPROF_NATURAL}, __VA_ARGS__})

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    (void)arguments;
    const struct dnprof_services *services = host->services;
    services->define_event(host,
                           EVENT(1, "Tracked", {"Address", DNPROF_NATURAL}, {"Class", DNPROF_TEXT},
                                 {"Bytes", DNPROF_NATURAL}),
                           &tracked);
    services->define_event(
        host, EVENT(2, "Moved", {"From", DNPROF_NATURAL}, {"To", DNPROF_NATURAL}), &moved);
    services->define_event(host, EVENT(3, "Collected", {"Address", DNPROF_NATURAL}), &collected);
    return tracked && moved && collected ? NULL : "its events could not be defined";
}

static bool is_tracked(dnprof_object_id address)
{
    for (size_t i = 0; i < object_count; i++) {
        if (objects[i].address == address) {
            return true;
        }
    }
    return false;
}

// Forgets those that are dead, and notes the moves of the rest.
static void gc_finished(const struct dnprof_host *host)
{
    pthread_mutex_lock(&lock);
    for (size_t i = object_count; i-- > 0;) {
        struct object *object = &objects[i];
        dnprof_object_id now = 0;
        host->services->handle_object(host, object->handle, &now);
        union dnprof_value values[] = {{.natural = object->number},
                                       {.natural = object->address},
                                       {.natural = object->moved_to}};
        if (!now) {
            host->services->write_event(host, collected, values, 2, 0);
            host->services->destroy_handle(host, object->handle);
            *object = objects[--object_count];
        } else if (object->moved_to != object->address) {
            host->services->write_event(host, moved, values, 3, 0);
            object->address = object->moved_to;
        }
    }
    pthread_mutex_unlock(&lock);
}

static void exception_thrown(const struct dnprof_host *host, dnprof_object_id exception)
{
    const struct dnprof_services *services = host->services;
    pthread_mutex_lock(&lock);
    uintptr_t handle;
    if (object_count < OBJECT_LIMIT && !is_tracked(exception) &&
        services->create_handle(host, exception, &handle) == DNPROF_OK) {
        objects[object_count++] = (struct object){++last_number, exception, exception, handle};
        dnprof_class_id type = 0;
        size_t size = 0;
        char name[256];
        services->object_class(host, exception, &type);
        services->object_size(host, exception, &size);
        services->class_name(host, type, name, sizeof name);
        union dnprof_value values[] = {
            {.natural = last_number}, {.natural = exception}, {.text = name}, {.natural = size}};
        services->write_event(host, tracked, values, 4, DNPROF_WITH_STACK);
    }
    pthread_mutex_unlock(&lock);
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
        }
    }
    pthread_mutex_unlock(&lock);
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_EXCEPTIONS | DNPROF_MASK_GC, .start = start,
              .exception_thrown = exception_thrown, .moved_references = moved_references,
              .gc_finished = gc_finished);
