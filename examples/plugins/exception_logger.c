// Logs the class and the stack of every exception, as the event ExceptionLogger/Thrown.
#include <dnprof/services.h>

static const struct dnprof_event *thrown;

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    static const struct dnprof_event_definition definition =
        DNPROF_EVENT_DEFINITION(.provider = "ExceptionLogger", .name = "Thrown",
                                .fields = {{"Class", DNPROF_TEXT}});
    if (*arguments) {
        return "it takes no arguments";
    }
    enum dnprof_result result = host->services->define_event(host, &definition, &thrown);
    return result == DNPROF_OK ? NULL : host->services->explain(result);
}

static void exception_thrown(const struct dnprof_host *host, dnprof_object_id exception)
{
    dnprof_class_id type;
    char name[256];
    if (dnprof_event_enabled(thrown) &&
        host->services->object_class(host, exception, &type) == DNPROF_OK) {
        host->services->class_name(host, type, name, sizeof name);
        union dnprof_value value = {.text = name};
        host->services->write_event(host, thrown, &value, 1, DNPROF_WITH_STACK);
    }
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_EXCEPTIONS, .start = start, .exception_thrown = exception_thrown);
