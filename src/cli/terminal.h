// Takes over the terminal on stdout for a view that is redrawn, and gives it back whatever ends or
// suspends dnprof, short of SIGKILL.
#pragma once

#include <stdbool.h>

// Keys with no character; any other comes as its own.
enum terminal_key {
    TERMINAL_KEY_NONE = 0,
    TERMINAL_KEY_UP = 256,
    TERMINAL_KEY_DOWN,
    TERMINAL_KEY_PAGE_UP,
    TERMINAL_KEY_PAGE_DOWN,
    TERMINAL_KEY_HOME,
    TERMINAL_KEY_END,
};

struct terminal_size {
    unsigned rows;
    unsigned columns;
};

// Call before each drawing. False where stdout is no capable terminal, or while dnprof is in the
// background.
bool terminal_take(struct terminal_size *size);
// Signal-safe. Does nothing if the terminal is not taken.
void terminal_give_back(void);
// Whether what was drawn is lost since the last terminal_take, as after a resize.
bool terminal_needs_drawing(void);
// Readable when a key waits; -1 if keys are not being read.
int terminal_keyboard(void);
// Never waits.
int terminal_read_key(void);
