// Logs the class and the stack of every exception, as the event ExceptionLogger/Thrown.
#include <dnprof/services.h>

static const struct dnprof_event *event;

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    static const struct dnprof_event_definition definition =
        DNPROF_EVENT_DEFINITION(.provider = "ExceptionLogger", .name = "Thrown",
                                .fields = {{"Class", DNPROF_TEXT}});
    if (*arguments) {
        return "it takes no arguments";
    }
    enum dnprof_result result = host->services->define_event(host, &definition, &event);
    return result == DNPROF_OK ? NULL : host->services->explain(result);
}

static void thrown(const struct dnprof_host *host, const struct dnprof_throw *what)
{
    union dnprof_value value = {.text = what->class_name};
    host->services->write_event(host, event, &value, 1, DNPROF_WITH_STACK);
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_THROWS, .start = start, .thrown = thrown);
