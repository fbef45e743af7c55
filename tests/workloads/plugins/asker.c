// Asks every service about the Served scenario, and writes the answers as Asker/Answer events.
#include <dnprof/services.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct dnprof_host *host;
static const struct dnprof_event *answer, *typed, *quiet;
static dnprof_class_id fault;
static dnprof_token tokens[8];
static atomic_bool has_asked;

#define ASK(service, ...) host->services->service(host, ##__VA_ARGS__)

static void say(const char *question, enum dnprof_result result, const char *text, int64_t number)
{
    union dnprof_value values[] = {
        {.text = question}, {.integer = result}, {.text = text}, {.integer = number}};
    ASK(write_event, answer, values, 4, 0);
}

#define SAY_NAME(question, service, id)                                                            \
    do {                                                                                           \
        char name[512];                                                                            \
        enum dnprof_result result = ASK(service, id, name, sizeof name);                           \
        say(question, result, name, 0);                                                            \
    } while (0)

static void say_stack(const char *question, dnprof_thread_id thread, size_t capacity)
{
    struct dnprof_frame frames[64];
    size_t count;
    char text[4096] = "", name[256];
    enum dnprof_result result = ASK(thread_stack, thread, frames, capacity, &count);
    for (size_t i = 0; i < count && strlen(text) + sizeof name < sizeof text - 1; i++) {
        ASK(function_name, frames[i].function, name, sizeof name);
        strcat(strcat(text, name), ";");
    }
    say(question, result, text, (int64_t)count);
}

static void say_static(const char *question, unsigned index, dnprof_thread_id thread, size_t size)
{
    int64_t value = 0;
    enum dnprof_result result = ASK(static_value, fault, tokens[index], thread, &value, size);
    say(question, result, "", value);
}

static void ask_about_threads(void)
{
    dnprof_thread_id threads[64];
    size_t count = 0;
    say("list_threads", ASK(list_threads, threads, 64, &count), "", 0);
    for (size_t i = 0; i < count; i++) {
        char name[16];
        uint32_t tid = 0;
        if (ASK(thread_name, threads[i], name, sizeof name) == DNPROF_OK &&
            strcmp(name, "parked") == 0) {
            ASK(thread_os_id, threads[i], &tid);
            say("parked tid", DNPROF_OK, "", tid);
            say_stack("parked stack", threads[i], 64);
            say_static("parked Local", 4, threads[i], 4);
        }
    }
}

// It returns with the runtime suspended.
static bool control(void *context)
{
    // A GC beside a throw is what makes the EXCEPTIONS mask unsafe.
    if (access("thrown", F_OK) != 0) {
        return true;
    }
    (void)context;
    dnprof_module_id modules[2];
    size_t count = 0, size = 0;
    enum dnprof_result result = ASK(list_modules, modules, 2, &count);
    say("list_modules", result, "", (int64_t)count);
    say_static("Total while running", 1, 0, 8);
    say("list_threads unsuspended", ASK(list_threads, NULL, 0, &count), "", 0);
    say("resume unsuspended", ASK(resume), "", 0);
    say("suspend", ASK(suspend), "", 0);
    dnprof_object_id label = 0, followed = 0;
    uintptr_t handle = 0;
    ASK(static_value, fault, tokens[2], 0, &label, sizeof label);
    say("create_handle", ASK(create_handle, label, &handle), "", 0);
    say("resume", ASK(resume), "", 0);
    say("force_gc", ASK(force_gc), "", 0);
    say("suspend again", ASK(suspend), "", 0);
    say("suspend twice", ASK(suspend), "", 0);
    say("force_gc suspended", ASK(force_gc), "", 0);
    ask_about_threads();
    say_static("Total suspended", 1, 0, 8);
    dnprof_class_id type = 0;
    ASK(static_value, fault, tokens[2], 0, &label, sizeof label);
    result = ASK(handle_object, handle, &followed);
    say("handle follows", result, "", followed == label);
    ASK(object_class, label, &type);
    SAY_NAME("Label class", class_name, type);
    result = ASK(object_size, label, &size);
    say("Label size", result, "", (int64_t)size);
    say("request_rejit", ASK(request_rejit, &(struct dnprof_method){modules[0], 0x06000001}, 1), "",
        0);
    FILE *done = fopen("asked", "w");
    if (done) {
        fclose(done);
    }
    return false;
}

static void ask_about_fields(dnprof_class_id generic)
{
    struct dnprof_field_info field = {.size = sizeof field};
    for (unsigned i = 0; i < 8 && ASK(field_info, fault, i, &field) == DNPROF_OK; i++) {
        char text[300], question[16];
        snprintf(question, sizeof question, "field %u", i);
        snprintf(text, sizeof text, "%s %u %#x %u", field.name, field.storage, field.element_type,
                 field.value_size);
        say(question, DNPROF_OK, text, field.offset);
        tokens[i] = field.token;
    }
    say_static("Limit", 0, 0, 4);
    say_static("Total", 1, 0, 8);
    say_static("Total, short", 1, 0, 4);
    say_static("Where", 3, 0, 8);
    const void *address;
    say("another's field", ASK(static_address, generic, tokens[1], 0, &address), "", 0);
    static const size_t sizes[] = {4, 8, 8, 4};
    for (unsigned i = 0; i < 4 && ASK(field_info, generic, i, &field) == DNPROF_OK; i++) {
        uint64_t value = 0;
        enum dnprof_result result = ASK(static_value, generic, field.token, 0, &value, sizes[i]);
        if (result == DNPROF_OK && strcmp(field.name, "First") == 0) {
            result = ASK(object_size, value, &value);
        }
        say(field.name, result, "", (int64_t)value);
    }
}

static void ask_about_events(void)
{
    static char huge[9000];
    union dnprof_value values[] = {{.integer = -7},
                                   {.natural = UINT64_MAX},
                                   {.real = 0.25},
                                   {.boolean = true},
                                   {.text = "naïve 😀"}};
    ASK(write_event, typed, values, 5, DNPROF_WITH_STACK);
    say("too few values", ASK(write_event, typed, values, 4, 0), "", 0);
    values[4].text = memset(huge, 'x', sizeof huge - 1);
    say("huge event", ASK(write_event, typed, values, 5, 0), "", 0);
    say("quiet is enabled", ASK(write_event, quiet, NULL, 0, 0), "", dnprof_event_enabled(quiet));
    const struct dnprof_event *refused;
    static const struct dnprof_event_definition reserved =
        DNPROF_EVENT_DEFINITION(.provider = "Dnprof.Samples", .name = "wall");
    say("reserved provider", ASK(define_event, &reserved, &refused), "", 0);
    static const struct dnprof_event_definition sizeless = {.provider = "Asker", .name = "Bare"};
    say("no size", ASK(define_event, &sizeless, &refused), "", 0);
}

static void exception_thrown(const struct dnprof_host *unused, dnprof_object_id exception)
{
    (void)unused;
    dnprof_class_id type = 0;
    if (!dnprof_event_enabled(answer) || atomic_exchange(&has_asked, true)) {
        return;
    }
    size_t size = 0;
    ASK(object_class, exception, &type);
    enum dnprof_result sized = ASK(object_size, exception, &size);
    say("size", sized, "", (int64_t)size);
    SAY_NAME("class", class_name, type);
    char cut[10];
    say("cut", ASK(class_name, type, cut, sizeof cut), cut, 0);
    SAY_NAME("no class", class_name, 0);
    SAY_NAME("no function", function_name, 0);
    SAY_NAME("no module", module_name, 0);
    SAY_NAME("no assembly", assembly_name, 0);
    struct dnprof_class_info info = {.size = sizeof info};
    struct dnprof_module_info module = {.size = sizeof module};
    ASK(class_info, type, &info);
    ASK(module_info, info.module, &module);
    SAY_NAME("second argument", class_name, info.arguments[1]);
    SAY_NAME("module", module_name, info.module);
    SAY_NAME("assembly", assembly_name, module.assembly);
    fault = info.parent;
    ask_about_fields(type);
    say_stack("own stack", 0, 64);
    say_stack("short stack", 0, 1);
    ask_about_events();
    uintptr_t handle = 0;
    ASK(create_handle, exception, &handle);
    say("destroy_handle", ASK(destroy_handle, handle), "", 0);
    say("destroy_handle twice", ASK(destroy_handle, handle), "", 0);
    say("start_timer", ASK(start_timer, 2000000, control, NULL), "", 0);
}

static const char *start(const struct dnprof_host *own, const char *arguments)
{
    // clang-format off
    static const struct dnprof_event_definition definitions[] = {
        DNPROF_EVENT_DEFINITION(
            "Asker", "Answer", 1, DNPROF_LEVEL_INFORMATIONAL, 0x1,
            {{"Question", DNPROF_TEXT}, {"Result", DNPROF_INTEGER}, {"Text", DNPROF_TEXT},
             {"Number", DNPROF_INTEGER}}),
        DNPROF_EVENT_DEFINITION(
            "Asker", "Typed", 2, DNPROF_LEVEL_WARNING, 0x2,
            {{"Integer", DNPROF_INTEGER}, {"Natural", DNPROF_NATURAL}, {"Real", DNPROF_REAL},
             {"Boolean", DNPROF_BOOLEAN}, {"Text", DNPROF_TEXT}}),
        DNPROF_EVENT_DEFINITION(
            .provider = "Asker", .name = "Quiet", .id = 3, .level = DNPROF_LEVEL_VERBOSE),
    };
    // clang-format on
    (void)arguments;
    host = own;
    ASK(define_event, &definitions[0], &answer);
    ASK(define_event, &definitions[1], &typed);
    ASK(define_event, &definitions[2], &quiet);
    return NULL;
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_EXCEPTIONS, .start = start, .exception_thrown = exception_thrown);
