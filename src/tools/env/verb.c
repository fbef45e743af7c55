// `dnprof env`: puts the agent and any plug-ins at lasting paths, and prints the variables that
// have a runtime load them as it starts.
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/json_writer.h"
#include "base/memory.h"
#include "link/agent.h"
#include "link/inlining.h"
#include "output/console.h"
#include "output/output_file.h"
#include "output/output_path.h"
#include "tools/common/plugin_options.h"

enum format {
    FORMAT_SH,
    FORMAT_ENV,
    FORMAT_JSON,
};

struct settings {
    word_list plugins;
    struct plugin_choice choice;
    const char *folder;
    enum format format;
};

static bool parse_format(void *field, const char *value, struct error *error)
{
    static const char *const names[] = {"sh", "env", "json"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(value, names[i]) == 0) {
            *(enum format *)field = (enum format)i;
            return true;
        }
    }
    return error_set(error, "unknown format '%s'; use sh, env or json", value);
}

static const struct option_row rows[] = {
    {"", "plugin", "LIB[=ARGS]", "load this plug-in too; may repeat", option_add_text,
     offsetof(struct settings, plugins)},
    {"", "main-slot", NULL, "take the main profiler slot if one of them needs it", option_set_flag,
     offsetof(struct settings, choice.may_take_main_slot)},
    {"", "unsafe-exceptions", NULL, PLUGIN_OPTIONS_UNSAFE_HELP, option_set_flag,
     offsetof(struct settings, choice.allows_unsafe_exceptions)},
    {"", "dir", "FOLDER", "where the libraries go (default: ~/.local/share/dnprof)",
     option_set_text, offsetof(struct settings, folder)},
    {"", "format", "NAME", "sh (default), env for NAME=VALUE lines, or json", parse_format,
     offsetof(struct settings, format)},
    {0},
};

// Returns what is wrong, or NULL. Whatever the umask: the process may run as another user.
static const char *make_folder(const char *path)
{
    CLEANUP(output_path_close) struct output_path found;
    if (!output_path_follow(&found, path, true)) {
        return found.is_planted ? OUTPUT_PATH_PLANTED : strerror(errno);
    }
    mode_t mask = umask(0);
    bool is_there =
        found.status.st_mode || mkdirat(found.folder, found.name, 0755) == 0 || errno == EEXIST;
    umask(mask);
    return is_there ? NULL : strerror(errno);
}

static bool make_folders(const char *path, struct error *error)
{
    char part[PATH_MAX];
    for (size_t end = 1; end <= strlen(path) && end < sizeof part; end++) {
        if (path[end] == '/' || path[end] == '\0') {
            snprintf(part, end + 1, "%s", path);
            const char *fault = make_folder(part);
            if (fault) {
                return error_set(error, "cannot make %s (%s); name another folder with --dir", part,
                                 fault);
            }
        }
    }
    return true;
}

static bool choose_folder(const char *given, char folder[PATH_MAX], struct error *error)
{
    const char *data = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    CLEANUP(buffer_free) struct buffer path = {0};
    if (given) {
        buffer_append_text(&path, given);
    } else if (data && *data) {
        buffer_append_format(&path, "%s/dnprof", data);
    } else if (home && *home) {
        buffer_append_format(&path, "%s/.local/share/dnprof", home);
    } else {
        return error_set(error, "HOME is not set; name a folder for the libraries with --dir");
    }
    struct statvfs mount;
    if (!make_folders(buffer_text(&path), error)) {
        return false;
    }
    if (!realpath(buffer_text(&path), folder) || statvfs(folder, &mount) != 0) {
        return error_set_errno(error, "cannot use the folder '%s'", buffer_text(&path));
    }
    if (strpbrk(folder, "=;")) {
        return error_set(error,
                         "the runtime cannot read a path with `=` or `;`, as %s has; name "
                         "another folder with --dir",
                         folder);
    }
    return !(mount.f_flag & ST_NOEXEC) ||
           error_set(error, "%s is mounted noexec; name another folder with --dir", folder);
}

// Appends its path. A subfolder is named after the content, and the file is renamed into it, since
// writing to a library that a process has mapped crashes that process.
static bool install(const char *folder, const struct attach_library *library, struct buffer *out,
                    struct error *error)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    buffer_append_format(&path, "%s/%016" PRIx64, folder,
                         intern_hash(library->bytes, library->size));
    if (!make_folders(path.data, error)) {
        return false;
    }
    buffer_append_format(&path, "/lib%s.so", library->stem);
    buffer_append_text(out, path.data);
    CLEANUP(buffer_free) struct buffer present = {0};
    CLEANUP(cleanup_close) int older = file_open_regular(path.data);
    if (file_read_all(older, library->size, &present) && present.size == library->size &&
        memcmp(present.data, library->bytes, library->size) == 0) {
        return true;
    }
    CLEANUP(output_file_close) struct output_file file;
    output_file_locate(&file, path.data);
    errno = EACCES;
    if (file.place == OUTPUT_PLACE_REPLACED && output_file_open(&file, error) &&
        file_write_all(fileno(file.stream), library->bytes, library->size) &&
        fchmod(fileno(file.stream), 0755) == 0 && output_file_publish(&file, error)) {
        return true;
    }
    return error_set(error, "cannot write %s (%s); name another folder with --dir", path.data,
                     file.place == OUTPUT_PLACE_PLANTED ? OUTPUT_PATH_PLANTED : strerror(errno));
}

// Other people's notification profilers stay; ours from an earlier run do not.
static void keep_others(struct buffer *list)
{
    const char *others = agent_inherited_list();
    for (const char *entry = others; entry && *entry; entry += strspn(entry, ";")) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_append(&text, entry, strcspn(entry, ";"));
        if (text.size && !strstr(text.data, WIRE_AGENT_CLSID_TEXT) &&
            !strstr(text.data, WIRE_MAIN_CLSID_TEXT) && !strstr(text.data, WIRE_SPARE_CLSID_TEXT)) {
            buffer_append_format(list, "%s;", text.data);
        }
        entry += text.size;
    }
}

// The placeholder makes up for the count that the runtime loses if an APM declines the process.
static bool list_profilers(const struct settings *settings, const char *folder, struct buffer *out,
                           struct error *error)
{
    struct attach_library placeholder = agent_placeholder_library();
    struct attach_library agent = agent_library();
    CLEANUP(buffer_free) struct buffer path = {0};
    if (!install(folder, &placeholder, out, error) || !install(folder, &agent, &path, error)) {
        return false;
    }
    buffer_append_format(out, "=" WIRE_SPARE_CLSID_TEXT ";%s=" WIRE_AGENT_CLSID_TEXT ";",
                         path.data);
    if (settings->choice.may_take_main_slot) {
        buffer_append_format(out, "%s=" WIRE_MAIN_CLSID_TEXT ";", path.data);
    }
    keep_others(out);
    return true;
}

static void begin_variable(struct buffer *variables, const char *name)
{
    buffer_append(variables, name, strlen(name) + 1);
}

// Appends each name and each value, with a NUL after it.
static bool list_variables(const struct settings *settings, struct buffer *variables,
                           struct error *error)
{
    char folder[PATH_MAX];
    if (!choose_folder(settings->folder, folder, error)) {
        return false;
    }
    begin_variable(variables, AGENT_ENABLE_VARIABLE);
    buffer_append(variables, "1", 2);
    begin_variable(variables, AGENT_LIST_VARIABLE);
    if (!list_profilers(settings, folder, variables, error)) {
        return false;
    }
    buffer_append(variables, "", 1);
    begin_variable(variables, WIRE_ALWAYS_ON_VARIABLE);
    buffer_append(variables, "1", 2);
    const char *inlining = inlining_choice();
    buffer_append_format(variables, INLINING_VARIABLE "%c%s%c", '\0', inlining ? inlining : "1",
                         '\0');
    // With no plug-in it is printed too, so that those of an earlier run are not loaded.
    buffer_append_format(variables, WIRE_PLUGIN_COUNT_VARIABLE "%c%zu%c", '\0',
                         settings->choice.files.count, '\0');
    if (settings->choice.files.count) {
        begin_variable(variables, WIRE_UNSAFE_EXCEPTIONS_VARIABLE);
        buffer_append(variables, settings->choice.allows_unsafe_exceptions ? "1" : "0", 2);
    }
    array_for_each (file, &settings->choice.files) {
        buffer_append_format(variables, WIRE_PLUGIN_VARIABLE "%td%c",
                             file - settings->choice.files.items + 1, '\0');
        struct attach_library library = {file->name, file->bytes.data, file->bytes.size, {0}};
        if (!install(folder, &library, variables, error)) {
            return false;
        }
        buffer_append_format(variables, "%s%s%c", *file->arguments ? "=" : "", file->arguments,
                             '\0');
    }
    return true;
}

static void print_export(const char *name, const char *value)
{
    printf("export %s='", name);
    for (; *value; value++) {
        if (*value == '\'') {
            fputs("'\\'", stdout);
        }
        putchar(*value);
    }
    puts("'");
}

static void print(const struct buffer *variables, enum format format)
{
    struct json_writer json = {.out = stdout};
    if (format == FORMAT_JSON) {
        json_begin_object(&json, NULL);
    }
    struct cursor cursor = cursor_make(variables->data, variables->size);
    while (cursor_remaining(&cursor)) {
        const char *name = cursor_string(&cursor);
        const char *value = cursor_string(&cursor);
        if (format == FORMAT_JSON) {
            json_write_string(&json, name, value);
        } else if (format == FORMAT_ENV) {
            printf("%s=%s\n", name, value);
        } else {
            print_export(name, value);
        }
    }
    if (format == FORMAT_JSON) {
        json_end_object(&json);
    }
}

static int run(void *settings_pointer, const struct operands *operands UNUSED)
{
    struct settings *settings = settings_pointer;
    CLEANUP(buffer_free) struct buffer variables = {0};
    struct error error;
    if (!plugin_options_read(&settings->choice, &settings->plugins, &error) ||
        !plugin_choice_check(&settings->choice, &error) ||
        !list_variables(settings, &variables, &error)) {
        return console_fail(EXIT_STATUS_FAILED, &error);
    }
    array_for_each (file, &settings->choice.files) {
        if (file->mask & PLUGIN_BLOCKING_GC_MASKS) {
            console_say("the plug-in %s will keep background GC off", file->name);
        }
        if ((file->mask & DNPROF_MASK_EXCEPTIONS) && !settings->choice.allows_unsafe_exceptions) {
            console_say("the plug-in %s will not load on .NET 9 and later, which its mask can "
                        "crash; use DNPROF_MASK_THROWS, or take the risk with --unsafe-exceptions",
                        file->name);
        }
    }
    print(&variables, settings->format);
    return EXIT_STATUS_DONE;
}

static void print_details(FILE *out)
{
    fputs(
        "Use it as in `eval \"$(dnprof env)\"`. Every .NET process that starts with the variables "
        "has the agent for good. It is idle until another verb uses it.\n",
        out);
}

static void free_settings(void *settings_pointer)
{
    struct settings *settings = settings_pointer;
    plugin_choice_free(&settings->choice);
    array_free(&settings->plugins);
}

const struct verb verb_env = {
    .name = "env",
    .summary = "Print the variables that load the agent, and plug-ins, at start-up",
    .examples = {{"> agent.sh", "for a shell to source"},
                 {"--format env > agent.env", "for systemd or Docker"}},
    .forms = {"[OPTION]..."},
    .groups = {{rows, 0}},
    .print_details = print_details,
    .settings_size = sizeof(struct settings),
    .run = run,
    .free_settings = free_settings,
};
