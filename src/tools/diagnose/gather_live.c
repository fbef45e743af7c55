// One pass over a running process: threads and the heap before and after a recording of every kind
// that neither pauses it nor leaves anything behind. The connection keeps the agent loaded from the
// first to the last.
#include "tools/diagnose/gather.h"

#include "model/profile/loader.h"
#include "output/interrupt.h"
#include "output/progress.h"
#include "tools/record/record.h"

// Findings are about large shares, which few samples show.
#define CPU_INTERVAL (12 * MILLISECOND)
#define WALL_INTERVAL (100 * MILLISECOND)
// If the first snapshot takes longer, the recording makes room for the second.
#define BRIEF_SNAPSHOT (500 * MILLISECOND)

#define LEAST_KINDS (PROFILE_KINDS(CPU) | PROFILE_KINDS(WALL))
#define ALL_KINDS                                                                                  \
    (LEAST_KINDS | PROFILE_KINDS(ALLOC) | PROFILE_KINDS(LOCK) | PROFILE_KINDS(EXCEPTION) |         \
     PROFILE_KINDS(AWAIT))

enum {
    EXTRA_THINNING = 7,
    READING_STEPS = 3,
};

struct pass {
    struct facts *facts;
    struct connection *connection;
    struct outputs *outputs;
    struct profile_loader *loader;
    uint64_t duration_ns;
    unsigned readings;
    bool loader_failed;
    bool bar_is_shown;
};

static void take_bytes(void *context, const void *bytes, size_t size)
{
    struct pass *pass = context;
    struct error error; // the loader marks its profile partial, with the cause
    outputs_stream(pass->outputs, bytes, size);
    pass->loader_failed =
        pass->loader_failed || !profile_loader_feed(pass->loader, bytes, size, &error);
}

// All readings are taken while the recording runs, so that its own memory is in each.
static bool keep_going(void *context, const struct record_progress *progress)
{
    struct pass *pass = context;
    outputs_begin_stream(pass->outputs, progress->process_name);
    pass->bar_is_shown = progress_draw(&(struct progress){
        .name = progress->process_name,
        .elapsed_ns = progress->elapsed_ns,
        .duration_ns = pass->duration_ns,
        .samples = progress->samples,
        .lost = progress->lost,
    });
    if (progress->elapsed_ns >= pass->duration_ns / READING_STEPS * pass->readings) {
        gather_reading(pass->facts, pass->connection);
        pass->readings++;
    }
    return pass->readings <= READING_STEPS && !interrupt_requested() && !pass->loader_failed;
}

static struct record *start(struct pass *pass, uint32_t kinds, struct error *error)
{
    profile_loader_destroy(pass->loader);
    buffer_free(&pass->outputs->early_bytes);
    pass->loader = profile_loader_create();
    profile_loader_configure(pass->loader, (struct profile_loader_options){
                                               .timeline = outputs_need_timeline(pass->outputs)});
    return record_start(
        &(struct record_options){
            .target = &pass->connection->target,
            .kinds = kinds,
            .interval_ns = CPU_INTERVAL,
            .wall_interval_ns = WALL_INTERVAL,
            .extra_thinning = EXTRA_THINNING,
            .requests = &pass->facts->tally,
            .sink = take_bytes,
            .keep_going = keep_going,
            .context = pass,
        },
        error);
}

static void miss_recording(struct facts *facts, const char *reason)
{
    const enum source sources[] = {SOURCE_RECORDING, SOURCE_CPU,        SOURCE_WALL,
                                   SOURCE_WAITS,     SOURCE_EXCEPTIONS, SOURCE_REQUESTS,
                                   SOURCE_READINGS,  SOURCE_GC_REASONS, SOURCE_THROTTLING};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        facts_miss(facts, sources[i], reason);
    }
    facts->partial = facts->missing[SOURCE_RECORDING];
}

// The runtime's events need memory, and a runtime that is not stuck. Ticks need neither.
static void record_for(struct pass *pass)
{
    struct facts *facts = pass->facts;
    struct error refusal = {0};
    struct error error;
    struct record *record = start(pass, ALL_KINDS, &refusal);
    bool has_events = record;
    record = record ? record : start(pass, LEAST_KINDS, &error);
    struct profile *profile = NULL;
    if (record) {
        record_run(record);
        record_destroy(record);
        profile = profile_loader_finish(pass->loader, &error);
    }
    profile_loader_destroy(pass->loader);
    if (pass->bar_is_shown) {
        progress_erase();
    }
    if (!profile) {
        miss_recording(facts, error.message);
        return;
    }
    facts_add_profile(facts, profile);
    if (!has_events) {
        facts_miss(facts, SOURCE_EXCEPTIONS, refusal.message);
        facts_miss(facts, SOURCE_REQUESTS, refusal.message);
    }
}

bool facts_gather_live(struct facts *facts, struct connection *connection,
                       const struct pass_options *options, struct error *error)
{
    const struct target *target = &connection->target;
    facts_begin(facts, connection->link ? "the pass ended early" : connection->refusal.message);
    facts->name = intern_string(&facts->texts, target->name);
    facts->runtime = intern_string(&facts->texts, target->runtime);
    facts->pid = (uint64_t)target->pid;
    facts->is_live = true;
    gather_limits(facts, connection);
    gather_threads(facts, connection);
    gather_modules(facts, connection);
    if (connection->link) {
        uint64_t began = clock_now();
        gather_heap(facts, connection, options->max_pause_ns);
        uint64_t taken = facts->heap_count ? clock_now() - began : 0;
        uint64_t saved = taken > BRIEF_SNAPSHOT ? MINIMUM(taken, options->duration_ns / 2) : 0;
        record_for(&(struct pass){facts, connection, options->outputs,
                                  .duration_ns = options->duration_ns - saved});
    } else {
        facts->partial = facts->missing[SOURCE_RECORDING];
    }
    if (facts->profile && !facts->profile->partial) {
        gather_threads(facts, connection);
        if (facts->heap_count) {
            gather_heap(facts, connection, options->max_pause_ns);
        }
    }
    if (!facts->profile) {
        outputs_drop_stream(options->outputs, facts->missing[SOURCE_RECORDING]);
    }
    outputs_begin_stream(options->outputs, target->name);
    return facts->profile || facts->dump_count ||
           error_set(error, "%s", facts->missing[SOURCE_RECORDING]);
}
