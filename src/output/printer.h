// A stdio stream whose bytes go through file_write_sparing(), and so leave room on their disk.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct printer {
    FILE *stream;
    int descriptor;
    int failure; // the errno of the first write that failed, or 0
    uint64_t reserve;
    char buffer[1 << 16]; // each write first asks the file system for its room
};

// The descriptor stays the caller's.
FILE *printer_open(struct printer *printer, int descriptor);
// False, with the cause in errno, if any write has failed.
bool printer_close(struct printer *printer);
