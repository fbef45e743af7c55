// Tells a file's kind by its first bytes, or else by its extension.
#include "tools/common/wrong_file.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/memory.h"
#include "link/target.h"
#include "model/heap/snapshot.h"
#include "process/core.h"

enum use {
    USE_READ,   // another verb reads it
    USE_EXPORT, // it was made from a recording or a snapshot, for another reader
    USE_LAUNCH,
};

struct kind {
    const char *name;
    enum use use;
    unsigned operand;     // of enum operand_kind, if any verb takes it
    const char *launcher; // what comes before its path in a command
    const char *advice;
};

static const struct kind trace = {"a recording", USE_READ, OPERAND_TRACE, "report", ""};
static const struct kind snapshot = {"a heap snapshot", USE_READ, OPERAND_SNAPSHOT, "report", ""};
static const struct kind dump = {
    "a core dump", USE_READ, OPERAND_DUMP, "diagnose",
    "; besides that, only threads, heap, objects, statics and mem read a dump"};
static const struct kind page = {"an HTML page", USE_EXPORT, .advice = "open it in a browser, or "};
static const struct kind json = {"JSON", USE_EXPORT, OPERAND_JSON, .advice = ""};
static const struct kind summary = {"a printed summary", USE_EXPORT, .advice = ""};
static const struct kind collapsed = {"a file of collapsed stacks", USE_EXPORT, .advice = ""};
static const struct kind pprof = {"a pprof profile", USE_EXPORT,
                                  .advice = "open it with `go tool pprof`, or "};
static const struct kind database = {"an SQLite database", USE_EXPORT,
                                     .advice = "open it with `sqlite3`, or "};
static const struct kind assembly = {"an assembly", USE_LAUNCH, .launcher = "dotnet "};
static const struct kind project = {"a project", USE_LAUNCH, .launcher = "dotnet run --project "};
static const struct kind program = {"a program", USE_LAUNCH, .launcher = ""};

static const struct {
    const char *start;      // in any case, after any white space; "" for any
    const char *extensions; // one of which it has; NULL for any
    const struct kind *kind;
} signs[] = {
    {ELFMAG, NULL, &program},
    {"#!", NULL, &program},
    {"MZ", ".dll .exe", &assembly},
    {"<", ".csproj .fsproj .vbproj", &project},
    {"<!doctype html", NULL, &page},
    {"<html", NULL, &page},
    {"SQLite format 3", NULL, &database},
    {"{", NULL, &json},
    {"\x1f\x8b", ".pb.gz .pprof", &pprof},
    {"", ".collapsed .folded", &collapsed},
};

static bool has_extension(const char *path, const char *extensions)
{
    size_t size = strlen(path);
    for (const char *next = extensions; *next; next += *next == ' ') {
        size_t length = strcspn(next, " ");
        if (size > length && strncasecmp(path + size - length, next, length) == 0) {
            return true;
        }
        next += length;
    }
    return false;
}

// NULL for what is not known, and for anything but a regular file.
static const struct kind *identify(const char *path)
{
    CLEANUP(cleanup_close) int file = strcmp(path, "-") == 0 ? -1 : file_open_regular(path);
    char start[256] = "";
    if (file < 0 || read(file, start, sizeof start - 1) <= 0) {
        return NULL;
    }
    enum heap_file_kind readable = heap_snapshot_probe(path);
    if (readable != HEAP_FILE_UNKNOWN) {
        return readable == HEAP_FILE_TRACE ? &trace : &snapshot;
    }
    if (core_probe(path)) {
        return &dump;
    }
    const char *text = start + (strncmp(start, "\ufeff", 3) == 0 ? 3 : 0);
    text += strspn(text, " \t\r\n");
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (strncasecmp(text, signs[i].start, strlen(signs[i].start)) == 0 &&
            (!signs[i].extensions || has_extension(path, signs[i].extensions))) {
            return signs[i].kind;
        }
    }
    return has_extension(path, ".txt") && strstr(text, "  pid ") ? &summary : NULL;
}

// dnprof gives all the files of one run the same stem.
static bool append_source(struct buffer *out, const char *path)
{
    static const char *const extensions[] = {".nettrace", ".dnheap"};
    const char *name = file_base_name(path);
    for (const char *dot = name + strlen(name); (dot = memrchr(name, '.', (size_t)(dot - name)));) {
        for (size_t i = 0; i < COUNT_OF(extensions); i++) {
            CLEANUP(buffer_free) struct buffer source = {0};
            buffer_append_format(&source, "%.*s%s", (int)(dot - path), path, extensions[i]);
            if (heap_snapshot_probe(source.data) != HEAP_FILE_UNKNOWN) {
                escape_shell_word(out, source.data);
                return true;
            }
        }
    }
    return false;
}

static void advise_source(struct buffer *out, const struct verb *verb, const word_list *words,
                          const char *path)
{
    bool reads_sources = verb && verb->takes & OPERAND_TRACE && !(verb->takes & OPERAND_PROCESS);
    const word_list *paths =
        reads_sources && words ? words : &(word_list){.items = &path, .count = 1};
    buffer_append_format(out, "give the file that it was made from: `dnprof %s",
                         reads_sources ? verb->name : "report");
    array_for_each (word, paths) {
        const struct kind *kind = identify(*word);
        buffer_append_text(out, " ");
        if (!kind || kind->use != USE_EXPORT) {
            escape_shell_word(out, *word);
        } else if (!append_source(out, *word)) {
            buffer_append_text(out, kind == &database ? "FILE.dnheap" : "FILE.nettrace");
        }
    }
    buffer_append_text(out, "`");
}

// The command's arguments may hold secrets.
static void advise_launch(struct buffer *out, const struct verb *verb, const struct kind *kind,
                          const char *path, bool has_arguments)
{
    buffer_append_format(out, "to launch it, run `dnprof %s -- %s%s",
                         verb && verb->takes_command ? verb->name : "record", kind->launcher,
                         kind == &program && !strchr(path, '/') ? "./" : "");
    escape_shell_word(out, path);
    buffer_append_text(out, has_arguments ? " ...`" : "`");
}

static void advise_name(struct buffer *out, const struct kind *kind, const char *path)
{
    CLEANUP(cleanup_free) char *name = memory_copy_string(file_base_name(path));
    char *dot = strrchr(name, '.');
    if (dot && kind != &program) {
        *dot = '\0';
    }
    buffer_append_text(out, "; for a process that runs it already, give its pid, or -n ");
    escape_shell_word(out, name);
}

// `verb` and `words` are NULL for a file in the place of the verb.
static bool refuse(const struct verb *verb, const word_list *words, const char *path,
                   const struct kind *kind, struct error *error)
{
    CLEANUP(buffer_free) struct buffer advice = {0};
    if (kind->use == USE_READ) {
        buffer_append_format(&advice, "run `dnprof %s ", kind->launcher);
        escape_shell_word(&advice, path);
        buffer_append_format(&advice, "`%s", kind->advice);
    } else if (kind->use == USE_EXPORT) {
        buffer_append_text(&advice, kind->advice);
        advise_source(&advice, verb, words, path);
    } else {
        advise_launch(&advice, verb, kind, path, false);
        if (verb && verb->takes & OPERAND_PROCESS) {
            advise_name(&advice, kind, path);
        }
    }
    return verb ? error_set(error, "%s is %s, which `dnprof %s` does not read; %s", path,
                            kind->name, verb->name, advice.data)
                : error_set(error, "%s is %s, not a verb; %s", path, kind->name, advice.data);
}

static bool is_on_path(const char *name)
{
    const char *folders = getenv("PATH");
    CLEANUP(cleanup_free) char *copy = memory_copy_string(folders ? folders : "/bin:/usr/bin");
    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));) {
        CLEANUP(buffer_free) struct buffer path = {0};
        buffer_append_format(&path, "%s/%s", *folder ? folder : ".", name);
        if (access(path.data, X_OK) == 0) {
            return true;
        }
    }
    return false;
}

static bool check_command(const struct verb *verb, char *const *command, struct error *error)
{
    const char *path = command[0];
    bool has_folder = path && strchr(path, '/');
    const struct kind *kind = has_folder || (path && !is_on_path(path)) ? identify(path) : NULL;
    if (!kind || (kind == &program && has_folder)) {
        return true;
    }
    if (kind->use != USE_LAUNCH) {
        return refuse(verb, NULL, path, kind, error);
    }
    CLEANUP(buffer_free) struct buffer advice = {0};
    advise_launch(&advice, verb, kind, path, command[1] != NULL);
    return error_set(error, "cannot run %s: it is %s%s; %s", path, kind->name,
                     kind == &program ? " that is not on the PATH" : "", advice.data);
}

// An application's executable has the name of its process, and any small file may have by chance.
static bool names_process(const char *word, const struct kind *kind)
{
    return !strchr(word, '/') && (target_is_pid(word) || kind == &program ||
                                  (kind->use == USE_EXPORT && !strchr(word, '.')));
}

bool wrong_file_check(const struct verb *verb, const struct operands *operands, struct error *error)
{
    for (size_t i = 0; verb->takes && i < operands->words.count; i++) {
        const char *word = operands->words.items[i];
        const struct kind *kind = identify(word);
        if (kind && !(verb->takes & kind->operand) &&
            !(verb->takes & OPERAND_PROCESS && names_process(word, kind))) {
            return refuse(verb, &operands->words, word, kind, error);
        }
    }
    return !operands->command || check_command(verb, operands->command, error);
}

bool wrong_file_check_verb(const char *word, struct error *error)
{
    const struct kind *kind = identify(word);
    return !kind || refuse(NULL, NULL, word, kind, error);
}
