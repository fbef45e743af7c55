// The .gcdump reader, then the analysis, a diff with itself, and their outputs.
#include "export/heap.h"
#include "fuzz.h"
#include "heap/gcdump.h"

static void print(const struct heap_report *report)
{
    FILE *out = fuzz_screen();
    export_heap_text(report, &(struct export_options){.width = 60}, out);
    export_heap_json(report, out);
    fclose(out);
}

static void analyse(const void *data, size_t size)
{
    CLEANUP(heap_analysis_free) struct heap_analysis analysis = {.wants_dominators = true};
    struct error error;
    if (!gcdump_read(data, size, &analysis.graph, &error)) {
        return;
    }
    heap_analysis_run(&analysis);
    uint64_t held = 0;
    array_for_each (path, &analysis.paths.list) {
        held += path->parent == HEAP_NONE ? path->held : 0;
    }
    REQUIRE(held == analysis.bytes);
    array_for_each (type, &analysis.types) {
        REQUIRE(type->bytes <= type->retained && type->retained <= analysis.bytes);
    }
    struct heap_report report = {.analysis = &analysis};
    print(&report);
    profile_destroy(export_heap_profile(&report));

    CLEANUP(heap_growth_free) struct heap_growth none = heap_growth_find(&analysis, &analysis);
    REQUIRE(none.types.count == 0 && none.retainers.count == 0);
    CLEANUP(heap_growth_free)
    struct heap_growth all = heap_growth_find(&(struct heap_analysis){0}, &analysis);
    print(&(struct heap_report){.analysis = &analysis, .growth = &all});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    analyse(data, size);
    // Without a trailer that fits its length, an input is only ever found to be cut short.
    CLEANUP(buffer_free) struct buffer file = {0};
    buffer_append(&file, data, size);
    const uint64_t trailer[] = {0, size, size + sizeof(uint32_t)};
    for (size_t index = 0; index < COUNT_OF(trailer); index++) {
        buffer_append_integer(&file, trailer[index], sizeof(uint32_t));
    }
    CLEANUP(cleanup_free) void *exact = memory_copy(file.data, file.size);
    analyse(exact, file.size);
    return 0;
}
