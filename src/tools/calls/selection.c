// From a module's image to wire_traced_methods, which go to the agent in batches.
#include "tools/calls/selection.h"

#include "base/unicode.h"
#include "formats/dotnet/metadata.h"
#include "link/agent.h"
#include "process/pe_copy.h"
#include "tools/calls/il_rewrite.h"
#include "tools/calls/inlining.h"
#include "wire/code.h"

#define REFUSAL_WAIT (10 * SECOND)

enum {
    BATCH_METHODS = 1024,
    BATCH_SIZE = 1 << 20,
};

struct selection {
    struct tracing *tracing;
    struct wire_module module;
    struct pe_copy copy;
    const struct metadata *metadata;
    struct wire_calls_signature signature;
    struct buffer batch;
    size_t batch_count;
    bool is_debug_build;
    bool is_precompiled_application;
    uint32_t status; // of the first request that failed
};

// What a method's new body is made from.
struct plan {
    const uint8_t *original;
    struct il_body body;
    struct il_locals locals;
};

uint32_t selection_ask(struct tracing *tracing, enum wire_request request, const void *fixed,
                       size_t size)
{
    uint64_t deadline = clock_now() + REFUSAL_WAIT;
    for (;;) {
        uint32_t status = link_request(tracing->link, request, fixed, size, NULL);
        struct error ignored;
        if (clock_now() >= deadline) {
            return status;
        }
        if (status == WIRE_NO_CALLBACKS && agent_restore_notifications(tracing->link, &ignored)) {
            continue;
        }
        if (status != WIRE_LATER && status != WIRE_UNLOADED) {
            return status;
        }
        clock_sleep(MILLISECOND);
    }
}

static void send_batch(struct selection *selection, bool is_last)
{
    struct tracing *tracing = selection->tracing;
    struct cursor rest = cursor_make(selection->batch.data, selection->batch.size);
    while (selection->status == WIRE_OK && cursor_remaining(&rest)) {
        size_t size = MINIMUM(cursor_remaining(&rest), WIRE_CALLS_CHUNK_LIMIT);
        selection->status =
            link_request(tracing->link, WIRE_UPLOAD_METHODS, cursor_bytes(&rest, size), size, NULL);
    }
    if (selection->status == WIRE_OK) {
        struct wire_calls_module about = {selection->module.id, is_last, tracing->keeps_all_jumps};
        selection->status = selection_ask(tracing, WIRE_TRACE_METHODS, &about, sizeof about);
    }
    buffer_truncate(&selection->batch, 0);
    selection->batch_count = 0;
}

static uint32_t word_for(struct tracing *tracing, const struct match *match)
{
    struct figures *figures = &tracing->figures;
    const char *name = intern_string(&figures->texts, match->name);
    tracing->latest_name = name;
    uint64_t *number = map_insert(&tracing->counters, (uintptr_t)name);
    if (!*number) {
        array_push(&figures->methods, (struct method_figures){.name = name});
        *number = figures->methods.count;
    }
    return 2 * (uint32_t)(*number - 1) + (match->is_step ? WIRE_CALLS_STEP : 0);
}

static enum shortfall find_shortfall(const struct selection *selection, const struct match *match)
{
    const struct tracing *tracing = selection->tracing;
    if (tracing->mode == WIRE_CALLS_HOOKS) {
        return SHORTFALL_NONE;
    }
    if (tracing->counting_since) {
        return SHORTFALL_LATE_ASSEMBLY;
    }
    if (selection->is_debug_build) {
        return tracing->has_hot_reload ? SHORTFALL_HOT_RELOAD : SHORTFALL_NONE;
    }
    return inlining_is_possible(&selection->copy.image, selection->metadata, match->token,
                                tracing->started.has_async_versions)
               ? SHORTFALL_INLINED
               : SHORTFALL_NONE;
}

// Asked for only when needed, since it makes the module's metadata writable for good.
static bool has_signature(struct selection *selection)
{
    if (!selection->signature.token) {
        struct wire_calls_module about = {.module = selection->module.id};
        uint32_t status =
            selection_ask(selection->tracing, WIRE_DEFINE_PROBE, &about, sizeof about);
        if (status == WIRE_OK) {
            link_reply(selection->tracing->link, &selection->signature);
        } else if (status == WIRE_BAD_REQUEST) {
            selection->status = status; // the agent has ended the session
        }
    }
    return selection->signature.token >> 24 == TABLE_STAND_ALONE_SIG &&
           selection->signature.question_token >> 24 == TABLE_STAND_ALONE_SIG;
}

static void append_padded(struct buffer *batch, const void *bytes, size_t size)
{
    buffer_append(batch, bytes, size);
    buffer_append_integer(batch, 0, ALIGN_UP(size, 4) - size);
}

// Hooks miss the suspension of a method, and take its resumption for a call.
static bool needs_probes(const struct selection *selection, const struct match *match)
{
    return selection->tracing->mode == WIRE_CALLS_REJIT ||
           il_is_runtime_async(selection->metadata, match->token) ||
           (selection->tracing->started.has_async_versions &&
            il_returns_task(selection->metadata, match->token));
}

// `plan` is NULL for a method that keeps its own body.
static void add_to_batch(struct selection *selection, const struct match *match,
                         const struct plan *plan)
{
    const struct wire_calls_started *started = &selection->tracing->started;
    struct wire_traced_method method = {.token = match->token,
                                        .word = word_for(selection->tracing, match)};
    struct method_figures *figures = &selection->tracing->figures.methods.items[method.word / 2];
    figures->shortfall = figures->shortfall ? figures->shortfall : find_shortfall(selection, match);
    struct buffer *batch = &selection->batch;
    CLEANUP(il_rewritten_free) struct il_rewritten rewritten = {0};
    if (plan) {
        bool has_hooks = !needs_probes(selection, match);
        method.has_own_probes = !has_hooks;
        struct il_probes probes = {
            .enter = has_hooks ? 0 : started->enter,
            .leave = has_hooks ? 0 : started->leave,
            .unwind = started->unwind,
            .argument = started->session | method.word,
            .signature = selection->signature.token,
            .question_signature = selection->signature.question_token,
            .may_keep_frame = started->may_keep_frame,
            .skips_first_tier = selection->tracing->mode == WIRE_CALLS_REJIT,
            .must_wait = started->must_wait,
        };
        il_rewrite(&plan->body, &plan->locals, &probes, &rewritten);
        method.original_size = (uint32_t)plan->body.size;
        method.original_hash = wire_calls_hash(plan->original, plan->body.size);
        method.body_size = (uint32_t)rewritten.body.size;
        method.map_count = (uint32_t)rewritten.map.count;
        method.locals_size = (uint32_t)plan->locals.signature.size;
    }
    buffer_append(batch, &method, sizeof method);
    if (plan) {
        append_padded(batch, rewritten.body.data, rewritten.body.size);
        append_padded(batch, rewritten.map.items,
                      rewritten.map.count * sizeof *rewritten.map.items);
        append_padded(batch, buffer_text(&plan->locals.signature), method.locals_size);
    }
    if (++selection->batch_count == BATCH_METHODS || batch->size >= BATCH_SIZE) {
        send_batch(selection, false);
    }
}

static void free_plan(struct plan *plan)
{
    il_body_free(&plan->body);
    il_locals_free(&plan->locals);
}

static bool make_plan(struct selection *selection, const struct match *match, struct plan *plan,
                      struct error *why)
{
    struct tracing *tracing = selection->tracing;
    if (tracing->mode == WIRE_CALLS_HOOKS && tracing->has_hot_reload) {
        return error_set(why, "hot reload is on, whose changes would clash with a new handler");
    }
    struct cursor bytes = pe_image_at(&selection->copy.image, match->rva);
    if (!il_body_parse(&plan->body, bytes, why) || !il_rewrite_accepts(&plan->body, why) ||
        !il_locals_plan(&plan->locals, selection->metadata, match->token, &plan->body, why)) {
        return false;
    }
    plan->original = bytes.data + bytes.position;
    if (!il_rewrite_keeps_jumps(&plan->body, &plan->locals)) {
        return error_set(why, "it ends in a call, and is too large to keep that a jump if traced");
    }
    // The clauses are aligned by address, not from the header.
    if (plan->body.clauses.count && match->rva % 4) {
        return error_set(why, "its body is misaligned");
    }
    return !tracing->started.session || has_signature(selection) ||
           error_set(why, "the runtime refuses to extend its assembly's metadata");
}

// ReJIT compiles a method's inliners again. Precompiled code may inline from any assembly that was
// compiled with it.
static const char *find_huge_inliner(const struct selection *selection, const struct match *match)
{
    struct tracing *tracing = selection->tracing;
    const struct pe_image *image = &selection->copy.image;
    bool may_have_one = tracing->mode == WIRE_CALLS_REJIT && !tracing->ignores_precompiled_code &&
                        selection->is_precompiled_application &&
                        inlining_is_possible(image, selection->metadata, match->token, true);
    return may_have_one ? lost_jumps_find_huge(&tracing->jumps) : NULL;
}

static bool take_method(struct selection *selection, const struct match *match, struct error *why)
{
    struct tracing *tracing = selection->tracing;

    if (match->refusal) {
        return error_set(why, "%s", match->refusal);
    }
    if (tracing->method_count == WIRE_CALLS_METHOD_LIMIT) {
        return error_set(why, "more than %d methods match", WIRE_CALLS_METHOD_LIMIT);
    }
    if (!selection->is_debug_build &&
        lost_jumps_need_inlining(&tracing->jumps, &selection->copy.image, selection->metadata,
                                 match->token)) {
        return error_set(why,
                         "it is on a cycle of tail calls that may depend on inlining, and could "
                         "overflow the stack if traced");
    }
    const char *huge = find_huge_inliner(selection, match);
    if (huge) {
        return error_set(why, "it may be inlined into %s, " TRACING_TOO_HUGE, huge);
    }
    if (tracing->mode == WIRE_CALLS_REJIT && (selection->module.flags & WIRE_MODULE_COLLECTIBLE)) {
        return error_set(why, "its assembly is collectible; launch the program instead");
    }
    CLEANUP(free_plan) struct plan plan = {0};
    bool has_plan = make_plan(selection, match, &plan, why);
    if (selection->status != WIRE_OK) {
        return true;
    }
    if (!has_plan && needs_probes(selection, match)) {
        return false;
    }
    if (!has_plan) {
        warnings_add(&tracing->figures.warnings, TRACING_UNGUARDED, match->name, why->message);
    }
    if (tracing->started.session) {
        add_to_batch(selection, match, has_plan ? &plan : NULL);
    }
    tracing->method_count++;
    return true;
}

static void visit(void *context, const struct match *match)
{
    struct selection *selection = context;
    struct error why;
    if (selection->status == WIRE_OK && !take_method(selection, match, &why)) {
        figures_refuse(&selection->tracing->figures, match->name, why.message);
    }
}

static enum pe_layout layout_of(const struct wire_module *module)
{
    return module->flags & WIRE_MODULE_FLAT ? PE_LAYOUT_FILE : PE_LAYOUT_LOADED;
}

static void search_image(struct selection *selection, const char *path)
{
    struct tracing *tracing = selection->tracing;
    struct error ignored;
    bool is_open = pe_copy_open(&selection->copy, &tracing->link->process, selection->module.base,
                                layout_of(&selection->module), path);
    struct assembly *assembly = is_open ? assembly_open(&selection->copy.image, &ignored) : NULL;
    if (assembly) {
        selection->metadata = assembly_metadata(assembly);
        selection->is_precompiled_application =
            lost_jumps_is_precompiled_application(&selection->copy.image, assembly);
        // Hooks make the runtime ignore ReadyToRun code, whose cycles may pass through any
        // assembly.
        tracing->keeps_all_jumps |= tracing->mode == WIRE_CALLS_HOOKS && !tracing->has_hot_reload &&
                                    selection->is_precompiled_application;
        selection->is_debug_build = inlining_is_off(selection->metadata);
        matching_visit(assembly, tracing->patterns, tracing->mode == WIRE_CALLS_REJIT, visit,
                       selection);
    } else if (tracing->started.session) {
        warnings_add(&tracing->figures.warnings,
                     "the assembly '%s' could not be read, and is not traced", path);
    }
    assembly_close(assembly);
    pe_copy_close(&selection->copy);
}

// Returns whether the module has an image.
static bool read_description(const struct link *link, struct wire_module *module,
                             struct buffer *path)
{
    struct cursor description = link->reply.data;
    bool has_image = cursor_u8(&description) == WIRE_NAME_TYPE;
    cursor_read(&description, module, sizeof *module);
    utf16_read_string(&description, path);
    return has_image;
}

bool selection_note_module(struct tracing *tracing, struct error *error UNUSED)
{
    struct wire_module module;
    CLEANUP(buffer_free) struct buffer path = {0};
    if (read_description(tracing->link, &module, &path)) {
        assemblies_note_module(&tracing->jumps.assemblies, module.base, layout_of(&module),
                               buffer_text(&path));
    }
    tracing->has_loaded_program |=
        strcmp(file_base_name(buffer_text(&path)), "System.Private.CoreLib.dll") != 0;
    return true;
}

bool selection_take_module(struct tracing *tracing, struct error *error)
{
    struct selection selection = {.tracing = tracing};
    CLEANUP(buffer_free) struct buffer path = {0};
    bool has_image = read_description(tracing->link, &selection.module, &path);
    tracing->has_collectible_module |= (selection.module.flags & WIRE_MODULE_COLLECTIBLE) != 0;
    if (has_image) {
        search_image(&selection, buffer_text(&path));
    }
    // Even an empty batch lets a held module go.
    if (selection.batch.size || tracing->mode == WIRE_CALLS_HOOKS) {
        send_batch(&selection, true);
    }
    buffer_free(&selection.batch);
    return selection.status == WIRE_OK || link_explain(tracing->link, selection.status, error);
}
