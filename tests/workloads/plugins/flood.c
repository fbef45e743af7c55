// Writes Flood/Drop events in bursts, for "BURSTS EVENTS_IN_EACH PATH". To that file it then adds a
// line for each burst: the events dropped, and the CPU nanoseconds of one write, of one with a
// stack, of one check and one write of a disabled event, and of reading the clock.
#include <dnprof/services.h>
#include <stdio.h>
#include <time.h>

enum {
    STACKS = 100,
    CHECKS = 1000000,
};

static const struct dnprof_event *drop, *stacked, *disabled;
static unsigned bursts, events;
static FILE *out;

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define VALUES ((union dnprof_value[]){{.natural = i}, {.real = 0.5}})
#define TIME(count, statement)                                                                     \
    ({                                                                                             \
        double began = nanoseconds();                                                              \
        for (unsigned i = 0; i < (count); i++) {                                                   \
            statement;                                                                             \
        }                                                                                          \
        (nanoseconds() - began) / (count);                                                         \
    })

static bool burst(void *context)
{
    const struct dnprof_host *host = context;
    __typeof__(host->services->write_event) write = host->services->write_event;
    if (!dnprof_event_enabled(drop)) {
        return true;
    }
    unsigned dropped = 0;
    double plain = TIME(events, dropped += write(host, drop, VALUES, 2, 0) == DNPROF_DROPPED);
    double with_stack = TIME(STACKS, write(host, stacked, VALUES, 2, DNPROF_WITH_STACK));
    double check = TIME(
        CHECKS, if (dnprof_event_enabled(disabled)) { write(host, disabled, VALUES, 2, 0); });
    double unchecked = TIME(CHECKS, write(host, disabled, VALUES, 2, 0));
    struct timespec now;
    double clock = TIME(events, clock_gettime(CLOCK_MONOTONIC, &now));
    fprintf(out, "%u %f %f %f %f %f\n", dropped, plain, with_stack, check, unchecked, clock);
    fflush(out);
    return --bursts > 0;
}

static const char *start(const struct dnprof_host *host, const char *arguments)
{
    char path[256];
    if (sscanf(arguments, "%u %u %255s", &bursts, &events, path) != 3 ||
        !(out = fopen(path, "we"))) {
        return "bad arguments";
    }
    const struct dnprof_event **all[] = {&drop, &stacked, &disabled};
    const char *names[] = {"Drop", "Stacked", "Disabled"};
    for (unsigned i = 0; i < 3; i++) {
        struct dnprof_event_definition definition = DNPROF_EVENT_DEFINITION(
            "Flood", names[i], i, 0, 1U << i, {{"Index", DNPROF_NATURAL}, {"Real", DNPROF_REAL}});
        host->services->define_event(host, &definition, all[i]);
    }
    host->services->start_timer(host, 100 * 1000 * 1000, burst, (void *)host);
    return NULL;
}

static void detach(const struct dnprof_host *host)
{
    (void)host;
    fclose(out);
}

DNPROF_PLUGIN(.start = start, .detach = detach);
