// What the harnesses share. A harness passes unless it crashes, leaks, hangs or fails REQUIRE.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))

_Noreturn void fuzz_fail(const char *condition);
// The input with a NUL after it, and no slack for a stray read to land in. Release with free().
char *fuzz_text(const uint8_t *data, size_t size);
// A stream that drops what it gets, and fails on any control character but a newline or a tab.
// Close it: the check runs when it is flushed.
FILE *fuzz_screen(void);

// Does with a nettrace what `dnprof events` does, and what `dnprof report` does.
void fuzz_print_trace(const void *data, size_t size);
void fuzz_report_trace(const void *data, size_t size);
