// One place that a result goes to. Nothing on disk changes before output_file_open, and a regular
// file that is already there stays until output_file_publish.
#pragma once

#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

enum output_place {
    OUTPUT_PLACE_REPLACED,    // a regular file: written beside, then renamed
    OUTPUT_PLACE_OVERWRITTEN, // a regular file that no rename can replace
    OUTPUT_PLACE_SPECIAL,     // a device, a pipe, or a descriptor that we were given
    OUTPUT_PLACE_STDOUT,
    OUTPUT_PLACE_PLANTED, // for root, what another user could have put in the way
};

// What becomes of a file that already has the name.
enum output_naming {
    OUTPUT_NAME_GIVEN,        // by the user: it is replaced
    OUTPUT_NAME_CHOSEN,       // by dnprof: it stays, and a number goes before our extension
    OUTPUT_NAME_CONVENTIONAL, // as another tool would choose it: it is renamed to NAME.old
};

struct output_file {
    char path[PATH_MAX];         // as the user gave it, for messages
    char regular_path[PATH_MAX]; // the same if it is, or is to be, a regular file; else ""
    char scratch[NAME_MAX + 1];  // "" unless that file exists; only then do the next two count
    int folder;
    char name[NAME_MAX + 1];
    enum output_place place;
    enum output_naming naming;
    size_t extension_size; // of a chosen name
    bool is_link;
    bool is_spooled;  // the stream is a nameless file, to be copied over the older one
    int older;        // only then
    uint64_t reserve; // of the disk; 0 until the first write
    FILE *stream;
};

// Works out what the path is; "-" is stdout. Problems are left to output_file_check.
void output_file_locate(struct output_file *file, const char *path);
// The same for a name that dnprof has chosen, which ends in `extension`. Publishing may change it.
void output_file_locate_chosen(struct output_file *file, const char *path, const char *extension);
bool output_file_is_same(const struct output_file *file, const struct output_file *other);
// Finds out now whether writing would fail later. For a FIFO, waits for its reader.
bool output_file_check(struct output_file *file, struct error *error);
// Sets `stream`.
bool output_file_open(struct output_file *file, struct error *error);
// For bulk, past the stream's buffer, by file_write_sparing().
bool output_file_write(struct output_file *file, const void *bytes, size_t size);
// Flushes, and gives the file its name. The stream stays open.
bool output_file_publish(struct output_file *file, struct error *error);
// For a file that grows, and is worth having if dnprof is killed. It is published now if that
// replaces nothing. Otherwise it is NAME.new until it is published.
bool output_file_publish_early(struct output_file *file, struct error *error);
// Whether closing it would drop it.
bool output_file_is_pending(const struct output_file *file);
// Drops what was not published. Accepts a file that is not open. False, with the cause in errno,
// if written data was lost.
bool output_file_close(struct output_file *file);
// Sets the error for a write that failed with errno. Returns false.
bool output_file_explain(const struct output_file *file, struct error *error);
