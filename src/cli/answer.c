// Presents a profile, or says why there is nothing in it.
#include "cli/answer.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/console.h"

// A process that ran for less than this may by chance have had no sample.
#define NEGLIGIBLE_CPU (40 * MILLISECOND)
#define WALL_HINT                                                                                  \
    "record it under load; time spent waiting needs `-e wall`, which is not in this version"

static const struct kind {
    const char *name;
    bool available;
} kinds[] = {
    {"cpu", true},   {"wall", false}, {"alloc", false},
    {"live", false}, {"lock", false}, {"exception", false},
};

static const struct kind *find_kind(const char *name, size_t length)
{
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        if (strlen(kinds[index].name) == length && strncmp(kinds[index].name, name, length) == 0) {
            return &kinds[index];
        }
    }
    return NULL;
}

static bool parse_kinds(void *field, const char *value, struct error *error)
{
    for (const char *name = value;; name++) {
        size_t length = strcspn(name, ",");
        const struct kind *kind = find_kind(name, length);
        if (!kind) {
            return error_set(error, "unknown kind '%.*s'; use cpu", (int)length, name);
        }
        if (!kind->available) {
            return error_set(error, "'%s' is not in this version; use cpu", kind->name);
        }
        *(const char **)field = kind->name;
        name += length;
        if (!*name) {
            return true;
        }
    }
}

const struct option_row answer_rows[] = {
    {"e", "event", "KIND", "what is measured: cpu (default)", parse_kinds,
     offsetof(struct answer_settings, kind)},
    {"", "include", "PATTERN", "keep only stacks with a matching frame; may repeat",
     option_add_text, offsetof(struct answer_settings, filter.include)},
    {"", "exclude", "PATTERN", "drop stacks with a matching frame; may repeat", option_add_text,
     offsetof(struct answer_settings, filter.exclude)},
    {"", "threads", "LIST", "keep only these threads: ids or name patterns", option_add_text,
     offsetof(struct answer_settings, filter.threads)},
    {0},
};

void answer_settings_free(struct answer_settings *settings)
{
    profile_filter_free(&settings->filter);
    array_free(&settings->output.paths);
}

void answer_print_details(FILE *out)
{
    fputs("A PATTERN matches anywhere in a name; with * or ? it must match the whole name.\n\n",
          out);
    outputs_print_formats(out);
}

static const struct profile_series *find_series(const struct profile *profile, const char *kind)
{
    for (size_t index = 0; index < profile->series.count; index++) {
        const struct profile_series *series = &profile->series.items[index];
        if (!kind || strcmp(series->kind, kind) == 0) {
            return series;
        }
    }
    return NULL;
}

static const char *subject(const struct profile *profile)
{
    return profile->process_name[0] ? profile->process_name : "the process";
}

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)SECOND;
}

static void explain_emptiness(const struct profile *profile, const struct profile_series *series)
{
    if (series && series->filtered > 0) {
        console_say("the filters match none of the %" PRIu64 " samples; loosen --include, "
                    "--exclude or --threads",
                    series->filtered);
    } else if (profile->partial) {
        console_say("the recording ends before its first sample: %s", profile->partial);
    } else if (!series) {
        console_say("the recording holds no CPU samples; make one with `dnprof record`");
    } else if (series->lost > 0) {
        console_say("all %" PRIu64 " samples were lost; try a longer -i", series->lost);
    } else if (profile->kernel_cpu_ns >= NEGLIGIBLE_CPU) {
        console_say("no sample was taken, though %s used %.2f s of CPU; try a longer -d or a "
                    "shorter -i",
                    subject(profile), seconds(profile->kernel_cpu_ns));
    } else {
        console_say("%s used no CPU in %.1f s; " WALL_HINT, subject(profile),
                    seconds(profile->duration_ns));
    }
}

// Even an idle runtime has timers that catch a sample now and then.
static bool is_nearly_idle(const struct profile *profile, const struct profile_series *series)
{
    uint64_t weight = series->filtered + series->lost;
    for (size_t index = 0; index < series->samples.count; index++) {
        const struct profile_sample *sample = &series->samples.items[index];
        weight += sample->weight;
    }
    uint64_t cpu_ns = MAXIMUM(weight * series->period_ns, profile->kernel_cpu_ns);
    return cpu_ns > 0 && cpu_ns < NEGLIGIBLE_CPU && cpu_ns < profile->duration_ns / 20;
}

static bool print_summary(const struct profile *profile, uint32_t series, FILE *out)
{
    struct export_options options = {
        .series = series,
        .color = console_is_decorated(out),
        .width = console_width(out),
    };
    struct error error;
    if (export_write(export_format_by_path(".txt"), profile, &options, out, &error) ||
        console_reader_left(fileno(out), error.number)) {
        return true;
    }
    console_say("cannot print the summary: %s", error.message);
    return false;
}

static void say_warnings(const struct profile *profile)
{
    for (size_t index = 0; index < profile->warnings.count; index++) {
        const char *warning = profile->warnings.items[index];
        console_say("%s", warning);
    }
}

int answer_give(const struct answer_settings *settings, struct profile *profile,
                struct outputs *outputs)
{
    profile_filter_apply(&settings->filter, profile);
    const struct profile_series *series = find_series(profile, settings->kind);
    const struct output *piped = outputs_on_stdout(outputs);
    FILE *screen = piped ? stderr : stdout;
    if (!series || series->samples.count == 0) {
        say_warnings(profile);
        explain_emptiness(profile, series);
        outputs_report(outputs, screen);
        return EXIT_STATUS_FAILED;
    }
    uint32_t index = (uint32_t)(series - profile->series.items);
    bool summary_is_piped = piped && piped->format == export_format_by_path(".txt");
    bool succeeded = summary_is_piped || print_summary(profile, index, screen);
    outputs_write(outputs, profile, index);
    succeeded &= outputs_report(outputs, screen);
    if (is_nearly_idle(profile, series)) {
        console_say("%s used almost no CPU in %.1f s; " WALL_HINT, subject(profile),
                    seconds(profile->duration_ns));
    }
    // The summary has these too, but nobody may be reading a stdout that is redirected.
    if ((summary_is_piped || screen == stdout) && !isatty(STDOUT_FILENO)) {
        say_warnings(profile);
        if (profile->partial) {
            console_say("the result is partial: %s", profile->partial);
        }
    }
    if (!succeeded) {
        return EXIT_STATUS_FAILED;
    }
    return profile->partial ? EXIT_STATUS_PARTIAL : EXIT_STATUS_DONE;
}
