// Parses a verb's command line from its table of options.
#include "tools/common/verb.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/given.h"
#include "base/spelling.h"
#include "tools/common/duration.h"

#define SHORTEST_INTERVAL (100 * MICROSECOND)
#define LONGEST_INTERVAL SECOND

enum {
    OPERAND_CODE = 1,
    FIRST_LONG_CODE = 256,
    LARGEST_MEGABYTES = 1 << 20,
};

static const struct option_row help_row = {"h", "help", NULL, "show this help", NULL, 0};

void verb_gather_options(const struct verb *verb, option_list *rows)
{
    for (const struct option_group *group = verb->groups; group->rows; group++) {
        for (const struct option_row *row = group->rows; row->name; row++) {
            array_push(rows, *row);
            rows->items[rows->count - 1].offset += group->offset;
        }
    }
    array_push(rows, help_row);
}

struct parser {
    option_list rows;
    struct buffer letters;
    ARRAY(struct option) names;
};

static void parser_free(struct parser *parser)
{
    array_free(&parser->rows);
    buffer_free(&parser->letters);
    array_free(&parser->names);
}

static bool takes_bool(const struct option_row *row)
{
    return row->value && strcmp(row->value, OPTION_BOOL) == 0;
}

static bool is_bool(const char *word)
{
    return word && (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0);
}

// Runbooks for dotnet-trace write --name:value.
static void accept_colons(const struct parser *parser, int count, char **arguments)
{
    for (int index = 1; index < count && strcmp(arguments[index], "--") != 0; index++) {
        char *word = arguments[index];
        array_for_each (row, &parser->rows) {
            size_t length = strlen(row->name);
            if (strncmp(word, "--", 2) == 0 && strncmp(word + 2, row->name, length) == 0 &&
                word[2 + length] == ':') {
                word[2 + length] = '=';
            }
        }
    }
}

static void parser_prepare(struct parser *parser, const struct verb *verb)
{
    verb_gather_options(verb, &parser->rows);
    // Operands come in their place, so that "--" can be told; a missing value has its own code.
    buffer_append_text(&parser->letters, "-:");
    array_for_each (row, &parser->rows) {
        for (const char *letter = row->letters; *letter; letter++) {
            buffer_append_format(&parser->letters, "%c%s", *letter, row->value ? ":" : "");
        }
        int argument = takes_bool(row) ? optional_argument
                       : row->value    ? required_argument
                                       : no_argument;
        array_push(&parser->names,
                   (struct option){row->name, argument, NULL,
                                   FIRST_LONG_CODE + (int)(row - parser->rows.items)});
    }
    array_push(&parser->names, (struct option){0});
}

// `word` is the argument that getopt read the code from. An abbreviation is no match, since it
// would break as soon as another option starts alike.
static const struct option_row *find_row(const struct parser *parser, int code, const char *word)
{
    if (code >= FIRST_LONG_CODE) {
        const struct option_row *row = &parser->rows.items[code - FIRST_LONG_CODE];
        return strcspn(word + 2, "=") == strlen(row->name) ? row : NULL;
    }
    for (size_t index = 0; index < parser->rows.count; index++) {
        const struct option_row *row = &parser->rows.items[index];
        if (code != 0 && strchr(row->letters, code)) {
            return row;
        }
    }
    return NULL;
}

static void refuse_unknown(const struct parser *parser, const struct verb *verb, const char *typed,
                           struct error *error)
{
    struct spelling spelling = {.typed = typed + strspn(typed, "-")};
    bool is_letter = strlen(spelling.typed) == 1;
    int letter = (unsigned char)spelling.typed[0];
    array_for_each (row, &parser->rows) {
        if (!is_letter) {
            spelling_offer(&spelling, row->name);
        } else if (strchr(row->letters, tolower(letter))) {
            error_set(error, "unknown option '%s'; did you mean -%c (--%s)?", typed,
                      tolower(letter), row->name);
            return;
        }
    }
    if (spelling.meant) {
        error_set(error, "unknown option '%s'; did you mean --%s?", typed, spelling.meant);
    } else {
        error_set(error, "unknown option '%s'; see `dnprof %s --help`", typed, verb->name);
    }
}

// getopt would read -duration as -d with the value "uration".
static bool lacks_a_dash(const struct parser *parser, const char *word)
{
    size_t length = strcspn(word + 1, "=");
    array_for_each (row, &parser->rows) {
        if (length == strlen(row->name) && strncmp(word + 1, row->name, length) == 0) {
            return true;
        }
    }
    return false;
}

static enum verb_request take_option(const struct parser *parser, const struct verb *verb, int code,
                                     const char *word, void *settings, struct error *error)
{
    bool refused = code == '?' || code == ':';
    int option = refused ? optopt : code;
    bool is_long = word[1] == '-' || lacks_a_dash(parser, word);
    const struct option_row *row =
        is_long && word[1] != '-' ? NULL : find_row(parser, option, word);
    char spelling[64] = {'-', (char)option};
    if (is_long) {
        snprintf(spelling, sizeof spelling, "%.*s", (int)strcspn(word, "=:"), word);
    }
    if (!row) {
        refuse_unknown(parser, verb, spelling, error);
    } else if (refused && row->value) {
        error_set(error, "%s needs a value: %s %s", spelling, spelling, row->value);
    } else if (refused) {
        error_set(error, "%s takes no value", spelling);
    } else if (!row->parse) {
        return VERB_REQUEST_HELP;
    } else if (row->parse((char *)settings + row->offset, row->value ? optarg : NULL, error)) {
        given_note(row->name, row->value ? optarg : NULL);
        return VERB_REQUEST_RUN;
    } else {
        error_prefix(error, "%s", spelling);
    }
    return VERB_REQUEST_INVALID;
}

enum verb_request verb_parse(const struct verb *verb, int count, char **arguments, void *settings,
                             struct operands *operands, struct error *error)
{
    CLEANUP(parser_free) struct parser parser = {0};
    parser_prepare(&parser, verb);
    accept_colons(&parser, count, arguments);
    optind = 0; // makes getopt start afresh
    int next = 1;
    for (int code;
         (code = getopt_long(count, arguments, parser.letters.data, parser.names.items, NULL)) >= 0;
         next = optind) {
        if (code == OPERAND_CODE) {
            array_push(&operands->words, optarg);
            continue;
        }
        if (code >= FIRST_LONG_CODE && takes_bool(&parser.rows.items[code - FIRST_LONG_CODE]) &&
            !optarg && optind < count && is_bool(arguments[optind])) {
            optarg = arguments[optind++];
        }
        enum verb_request request =
            take_option(&parser, verb, code, arguments[next], settings, error);
        if (request != VERB_REQUEST_RUN) {
            return request;
        }
    }
    if (next < count && verb->takes_command) {
        operands->command = arguments + next + 1;
    }
    while (!verb->takes_command && ++next < count) {
        array_push(&operands->words, arguments[next]);
    }
    if (operands->words.count > verb->most_words) {
        const char *word = operands->words.items[verb->most_words];
        int shown = (int)strcspn(word, "="); // it may be an application's setting, and secret
        error_set(error, "unexpected argument '%.*s%s'; %ssee `dnprof %s --help`", shown, word,
                  word[shown] ? "=..." : "",
                  verb->takes_command ? "put -- before a command to launch, or " : "", verb->name);
        return VERB_REQUEST_INVALID;
    }
    return VERB_REQUEST_RUN;
}

bool option_set_flag(void *field, const char *value, struct error *error)
{
    *(bool *)field = !value || strcasecmp(value, "true") == 0;
    return !value || is_bool(value) || error_set(error, "give true or false");
}

bool option_set_switch(void *field, const char *value, struct error *error)
{
    struct option_switch *state = field;
    state->given = true;
    return option_set_flag(&state->on, value, error);
}

bool option_set_text(void *field, const char *value, struct error *error)
{
    *(const char **)field = value;
    return value[0] || error_set(error, "the value is empty");
}

bool option_add_text(void *field, const char *value, struct error *error)
{
    word_list *list = field;
    array_push(list, value);
    return option_set_text(&list->items[list->count - 1], value, error);
}

bool option_set_interval(void *field, const char *value, struct error *error)
{
    uint64_t *interval = field;
    if (!duration_parse(value, interval, error)) {
        return false;
    }
    // A bare number means seconds, which nobody who writes `-i 1` intends.
    bool is_bare = value[strspn(value, "0123456789")] == '\0';
    return (!is_bare && *interval >= SHORTEST_INTERVAL && *interval <= LONGEST_INTERVAL) ||
           error_set(error,
                     "'%s' is not a usable interval; give 100us to 1s, with its unit, as "
                     "in 4ms",
                     value);
}

bool option_set_megabytes(void *field, const char *value, struct error *error)
{
    unsigned long number = value[strspn(value, "0123456789")] ? 0 : strtoul(value, NULL, 10);
    *(uint32_t *)field = (uint32_t)number;
    return (number > 0 && number <= LARGEST_MEGABYTES) ||
           error_set(error, "'%s' is not a size; give megabytes, from 1 to %d", value,
                     LARGEST_MEGABYTES);
}

bool option_set_duration(void *field, const char *value, struct error *error)
{
    return duration_parse(value, field, error);
}

bool option_set_json(void *field, const char *value, struct error *error)
{
    *(bool *)field = strcmp(value, "json") == 0;
    return *(bool *)field || strcmp(value, "txt") == 0 ||
           error_set(error, "unknown format '%s'; use txt or json", value);
}
