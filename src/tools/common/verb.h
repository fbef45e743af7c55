// A verb and its options, as the one description from which parsing and help both come. To add a
// verb, define a `struct verb` in a file of its own and list it in VERBS.
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "base/array.h"
#include "base/error.h"

// Stores an option's value, NULL if it takes none, in a field of the verb's settings.
typedef bool option_parser(void *field, const char *value, struct error *error);

// The `value` of an option that is followed by true, by false, or by neither, which means true.
#define OPTION_BOOL "BOOL"

struct option_switch {
    bool given;
    bool on;
};

struct option_row {
    const char *letters; // its short forms, or ""
    const char *name;    // its long form
    const char *value;   // what help calls its value; NULL if it takes none
    const char *help;
    option_parser *parse;
    size_t offset; // of its field
};

// Rows that several verbs share work on a struct that each embeds in its settings.
struct option_group {
    const struct option_row *rows; // ends in a zeroed row
    size_t offset;                 // of that struct
};

typedef ARRAY(const char *) word_list;

// What is left of a command line besides its options.
struct operands {
    word_list words;
    char *const *command; // what follows "--", ending in NULL; NULL if there is no "--"
    bool verb_implied;    // the command line did not name the verb
};

// What a verb's words may name.
enum operand_kind {
    OPERAND_PROCESS = 1,
    OPERAND_TRACE = 2,
    OPERAND_SNAPSHOT = 4,
    OPERAND_DUMP = 8,
    OPERAND_JSON = 16,
};

struct example {
    const char *arguments; // what follows the verb
    const char *purpose;
};

struct verb {
    const char *name;
    const char *summary;
    struct example examples[6];       // ends in a zeroed one
    const char *forms[4];             // what may follow the verb, a line for each way; ends in NULL
    struct option_group groups[6];    // ends in a zeroed group
    void (*print_details)(FILE *out); // the end of its help, with no line broken; or NULL
    unsigned takes;                   // of enum operand_kind; with 0, its words are not checked
    size_t most_words;
    bool takes_command;   // if not, "--" merely ends the options
    size_t settings_size; // they start zeroed
    int (*run)(void *settings, const struct operands *operands); // returns an exit status
    void (*free_settings)(void *settings);                       // or NULL
};

// In the order of the help.
#define VERBS(ROW)                                                                                 \
    ROW(verb_ps)                                                                                   \
    ROW(verb_diagnose)                                                                             \
    ROW(verb_record)                                                                               \
    ROW(verb_requests)                                                                             \
    ROW(verb_counters)                                                                             \
    ROW(verb_threads)                                                                              \
    ROW(verb_mem)                                                                                  \
    ROW(verb_heap)                                                                                 \
    ROW(verb_objects)                                                                              \
    ROW(verb_statics)                                                                              \
    ROW(verb_calls)                                                                                \
    ROW(verb_top)                                                                                  \
    ROW(verb_watch)                                                                                \
    ROW(verb_attach)                                                                               \
    ROW(verb_events)                                                                               \
    ROW(verb_trace)                                                                                \
    ROW(verb_collect)                                                                              \
    ROW(verb_plugin)                                                                               \
    ROW(verb_env)                                                                                  \
    ROW(verb_report)                                                                               \
    ROW(verb_diff)

#define VERB_DECLARATION(verb_name) extern const struct verb verb_name;
VERBS(VERB_DECLARATION)

enum verb_request {
    VERB_REQUEST_RUN,
    VERB_REQUEST_HELP,
    VERB_REQUEST_INVALID,
};

// arguments[0] is skipped. The caller frees operands->words.
enum verb_request verb_parse(const struct verb *verb, int count, char **arguments, void *settings,
                             struct operands *operands, struct error *error);

typedef ARRAY(struct option_row) option_list;
// Appends all the verb's rows, with offsets from the start of its settings.
void verb_gather_options(const struct verb *verb, option_list *rows);

// For fields of type bool, option_switch, const char *, word_list and uint64_t (nanoseconds).
option_parser option_set_flag;
option_parser option_set_switch;
option_parser option_set_text;
option_parser option_add_text;
option_parser option_set_duration;
option_parser option_set_interval; // between samples
// For a uint32_t.
option_parser option_set_megabytes;
// For a bool, from the format "txt" or "json".
option_parser option_set_json;
