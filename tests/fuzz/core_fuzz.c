// An ELF core, through all that its back end offers.
#include "fuzz.h"

#include <sys/mman.h>

#include "process/core.h"
#include "process/pe_copy.h"

static void read_mapping(struct process *process, struct mapping mapping)
{
    uint8_t bytes[256];
    const uint64_t addresses[] = {mapping.begin, mapping.end - sizeof bytes / 2};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        bool is_read = process_read(process, addresses[i], bytes, sizeof bytes);
        const void *view = core_view(process, addresses[i], sizeof bytes);
        REQUIRE(!view || !is_read || memcmp(view, bytes, sizeof bytes) == 0);
    }
    CLEANUP(cleanup_close) int file = process_open_file(process, mapping.path);
    pe_copy_find_base(process, mapping.begin);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // The sanitizer sees a stray read in this copy, and not in a mapped one.
    struct error error;
    CLEANUP(core_file_free) struct core_file parsed;
    if (!core_file_parse(&parsed, data, size, &error)) {
        return 0;
    }
    CLEANUP(core_binaries_free) struct core_binaries binaries = {0};
    core_binaries_open(&binaries, &parsed, NULL, &error);

    CLEANUP(cleanup_close) int file = memfd_create("core", 0);
    REQUIRE(file_write_all(file, data, size));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct target target;
    CLEANUP(process_close) struct process process;
    if (!core_open(&process, &target, path, NULL, &error)) {
        return 0;
    }
    uint64_t reached = 0;
    array_for_each (mapping, &process_list_mappings(&process)->list) {
        REQUIRE(mapping->begin >= reached && mapping->end > mapping->begin);
        reached = mapping->end;
        read_mapping(&process, *mapping);
    }
    CLEANUP(array_free) process_threads threads = {0};
    process_list_threads(&process, &threads);
    REQUIRE(threads.count > 0);
    CLEANUP(warnings_free) struct warnings warnings = {0};
    core_add_warnings(&process, &warnings);
    return 0;
}
