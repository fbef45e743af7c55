// What every verb shares of the outside: exit codes, messages, and the terminal.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/warnings.h"

enum exit_status {
    EXIT_STATUS_DONE = 0,
    EXIT_STATUS_FAILED = 1,
    EXIT_STATUS_USAGE = 2,
    EXIT_STATUS_PARTIAL = 3,
    EXIT_STATUS_OVER_LIMIT = 4,
};

// One line on stderr, after "dnprof: ". Outside text in it is made safe for a terminal.
void console_say(const char *format, ...) PRINTF_LIKE(1);
void console_say_warnings(const struct warnings *warnings);
// Says the message and returns `status`.
int console_fail(enum exit_status status, const struct error *error);
// Flushes stdout. A failure is said and returned; a reader that has left is none.
int console_flush(void);
// Whether stdout is still sound. Called straight after a write, it keeps the cause for
// console_flush.
bool console_check_output(void);
// Whether a write failed with this errno only because nobody reads any more.
bool console_reader_left(int descriptor, int cause);

// Whether colour and a progress bar belong on the stream.
bool console_is_decorated(FILE *stream);
// The terminal's columns; 0 if the stream is not a terminal.
unsigned console_width(FILE *stream);
// Puts /dev/null in the place of a closed standard stream, so that no file takes its number.
void console_reserve_streams(void);
// Where stdout is a file, has it leave room on its disk. Call it before anything is printed.
void console_spare_disk(void);
