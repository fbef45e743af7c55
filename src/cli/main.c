// Picks the verb that a command line asks for, and runs it.
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/spelling.h"
#include "link/target.h"
#include "output/console.h"
#include "output/interrupt.h"
#include "process/own_memory.h"
#include "tools/common/help.h"
#include "tools/common/verb.h"
#include "tools/common/wrong_file.h"
#include "tools/compat/commands.h"

#define VERB_ADDRESS(verb_name) &verb_name,
static const struct verb *const verbs[] = {VERBS(VERB_ADDRESS) COMPAT_VERBS(VERB_ADDRESS)};

static const struct example examples[] = {
    {"ps", "list the .NET processes"},
    {"diagnose PID", "say what is wrong, and what to run next"},
    {"record -d 10 PID", "profile the CPU for 10 s"},
    {"record -- dotnet app.dll", "profile a program from its start"},
    {0},
};

// What other tools call the same thing.
static const struct {
    const char *word;
    const char *verb;
} synonyms[] = {
    {"profile", "record"}, {"run", "record"},       {"start", "record"},     {"list", "ps"},
    {"ls", "ps"},          {"monitor", "counters"}, {"metrics", "counters"}, {"stacks", "threads"},
    {"dump", "heap"},      {"snapshot", "heap"},    {"convert", "report"},   {"view", "report"},
    {"compare", "diff"},   {"analyze", "diagnose"},
};

static void print_overview(FILE *out)
{
    fputs("dnprof tells why a running .NET process is slow, stuck or large.\n\n", out);
    help_print_examples("", examples, out);
    fputs("Usage: dnprof VERB [OPTION]... [ARGUMENT]...\n"
          "       dnprof [OPTION]... PID           short for `dnprof record`\n"
          "       dnprof [OPTION]... -- COMMAND    the same\n"
          "       dnprof --version\n\n"
          "Verbs:\n",
          out);
    for (size_t index = 0; index < COUNT_OF(verbs); index++) {
        fprintf(out, "  %-10s%s\n", verbs[index]->name, verbs[index]->summary);
    }
    fputs("\n`dnprof VERB --help` has a verb's examples and options.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage, 3 partial result, 4 over a limit.\n",
          out);
}

static const char *guess_verb(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(synonyms); index++) {
        if (strcmp(synonyms[index].word, name) == 0) {
            return synonyms[index].verb;
        }
    }
    struct spelling spelling = {.typed = name};
    for (size_t index = 0; index < COUNT_OF(verbs); index++) {
        spelling_offer(&spelling, verbs[index]->name);
    }
    spelling_offer(&spelling, "help");
    spelling_offer(&spelling, "version");
    return spelling.meant;
}

// Says so if there is none.
static const struct verb *find_verb(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(verbs); index++) {
        if (strcmp(verbs[index]->name, name) == 0) {
            return verbs[index];
        }
    }
    struct error error;
    const char *meant = guess_verb(name);
    if (!wrong_file_check_verb(name, &error)) {
        console_say("%s", error.message);
    } else if (meant) {
        console_say("unknown verb '%s'; did you mean `dnprof %s`?", name, meant);
    } else {
        console_say("unknown verb '%s'; see `dnprof --help`, or profile a process by name with "
                    "`dnprof record NAME`",
                    name);
    }
    return NULL;
}

static bool is_version_flag(const char *word)
{
    return strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0;
}

// No verb has the flag, so their parser would not suggest it.
static bool is_mistyped_version_flag(const char *word)
{
    struct spelling spelling = {.typed = word + strspn(word, "-")};
    spelling_offer(&spelling, "version");
    return word[0] == '-' && (spelling.meant || strcmp(word, "-v") == 0);
}

static int print_help(const struct verb *verb)
{
    if (verb) {
        help_print(verb, stdout);
    } else {
        print_overview(stdout);
    }
    return console_flush();
}

static void end_for_want_of_memory(const char *reason)
{
    interrupt_tidy_up();
    fprintf(stderr, "dnprof: %s\n", reason);
    _exit(EXIT_STATUS_FAILED);
}

static int run_verb(const struct verb *verb, bool implied, int count, char **arguments)
{
    own_memory_guard(end_for_want_of_memory);
    CLEANUP(cleanup_free) void *settings = memory_allocate(1, verb->settings_size);
    struct operands operands = {.verb_implied = implied};
    struct error error;
    enum verb_request request = verb_parse(verb, count, arguments, settings, &operands, &error);
    int status = request == VERB_REQUEST_HELP      ? print_help(verb)
                 : request == VERB_REQUEST_INVALID ? console_fail(EXIT_STATUS_USAGE, &error)
                 : wrong_file_check(verb, &operands, &error)
                     ? verb->run(settings, &operands)
                     : console_fail(EXIT_STATUS_FAILED, &error);
    if (file_has_shrunk()) {
        console_say("a file was cut short while dnprof read it, so names may be missing or wrong");
    }
    if (verb->free_settings) {
        verb->free_settings(settings);
    }
    array_free(&operands.words);
    return status;
}

int main(int count, char **arguments)
{
    console_reserve_streams();
    console_spare_disk();
    file_survive_shrinking();
    if (count < 2) {
        print_overview(stderr);
        return EXIT_STATUS_USAGE;
    }
    const char *first = arguments[1];
    if (strcmp(first, "version") == 0 || is_version_flag(first) ||
        (count == 3 && strcmp(first, "--") != 0 && is_version_flag(arguments[2]))) {
        puts("dnprof " DNPROF_VERSION);
        return console_flush();
    }
    if (is_mistyped_version_flag(first)) {
        console_say("unknown option '%s'; did you mean --version?", first);
        return EXIT_STATUS_USAGE;
    }
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        const struct verb *verb = count > 2 ? find_verb(arguments[2]) : NULL;
        return count > 2 && !verb ? EXIT_STATUS_USAGE : print_help(verb);
    }
    bool implied = first[0] == '-' || target_is_pid(first);
    const struct verb *verb = find_verb(implied ? "record" : first);
    int skipped = implied ? 0 : 1;
    if (!verb) {
        return EXIT_STATUS_USAGE;
    }
    CLEANUP(command_line_free) struct command_line line = {0};
    struct error error;
    if (!command_line_read(&line, verb, count - skipped, arguments + skipped, &error)) {
        return console_fail(EXIT_STATUS_USAGE, &error);
    }
    return run_verb(line.verb, implied, (int)line.words.count, line.words.items);
}
