// Recognises a .NET process from its mappings, its executable or, failing those, its threads'
// names.
#include "process/identify.h"

#include <ctype.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/unicode.h"
#include "process/mappings.h"
#include "process/proc.h"

#define RUNTIME_LIBRARY "/libcoreclr.so"
#define SHARED_FRAMEWORK "/Microsoft.NETCore.App/"
#define VERSION_STAMP "@(#)Version "

enum {
    LARGEST_DATA_SECTION = 16 << 20
};

bool identify_version_text(const char *text, struct target *target)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '.' || text[length] == '-') {
        length++;
    }
    if (!isdigit((unsigned char)text[0]) || !memchr(text, '.', length)) {
        return false;
    }
    snprintf(target->runtime, sizeof target->runtime, "%.*s", (int)length, text);
    return true;
}

bool identify_version_path(const char *library, struct target *target)
{
    const char *framework = strstr(library, SHARED_FRAMEWORK);
    return framework && identify_version_text(framework + strlen(SHARED_FRAMEWORK), target);
}

bool identify_version_stamp(const void *bytes, size_t size, struct target *target)
{
    const char *stamp = memmem(bytes, size, VERSION_STAMP, strlen(VERSION_STAMP));
    if (!stamp) {
        return false;
    }
    char text[48] = "";
    memcpy(text, stamp, MINIMUM(sizeof text - 1, size - (size_t)(stamp - (const char *)bytes)));
    // A file version: 8.0.1525.16413 is patch 15, built in 2025. Unofficial builds say 42.42.
    unsigned major, minor, build;
    if (sscanf(text, VERSION_STAMP "%3u.%3u.%5u", &major, &minor, &build) != 3 || major < 5 ||
        major == 42) {
        return false;
    }
    snprintf(target->runtime, sizeof target->runtime, "%u.%u.%u", major, minor, build / 100);
    return true;
}

// Holds the section's bytes until elf_end.
static Elf_Data *find_section(Elf *elf, const char *wanted)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(elf_getscn(elf, names), &header) ||
        header.sh_size > LARGEST_DATA_SECTION || header.sh_flags & SHF_COMPRESSED) {
        return NULL;
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0 && header.sh_size <= LARGEST_DATA_SECTION) {
            Elf_Data *data = elf_rawdata(section, NULL);
            return data && data->d_buf ? data : NULL;
        }
    }
    return NULL;
}

static bool holds_name(const Elf_Data *strings, const char *name)
{
    return strings && memmem(strings->d_buf, strings->d_size, name, strlen(name) + 1);
}

// Each runtime exports a symbol of its own for debuggers.
enum runtime_kind identify_file(int descriptor, struct target *target)
{
    CLEANUP(cleanup_close) int file = descriptor;
    elf_version(EV_CURRENT);
    // A count of 0 stands for one that is kept elsewhere and has no bound; libelf allocates by it.
    Elf64_Ehdr header;
    bool is_modest = pread(file, &header, sizeof header, 0) == sizeof header &&
                     header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shnum != 0;
    Elf *elf = is_modest ? elf_begin(file, ELF_C_READ, NULL) : NULL;
    if (!elf) {
        return RUNTIME_KIND_NONE;
    }
    enum runtime_kind kind = RUNTIME_KIND_NONE;
    const Elf_Data *exports = find_section(elf, ".dynstr");
    if (holds_name(exports, "DotNetRuntimeDebugHeader") ||
        holds_name(find_section(elf, ".shstrtab"), "__managedcode")) {
        kind = RUNTIME_KIND_NATIVE_AOT;
    } else if (holds_name(exports, "DotNetRuntimeInfo") ||
               holds_name(exports, "coreclr_initialize")) {
        kind = RUNTIME_KIND_CORECLR;
    }
    const Elf_Data *data = kind == RUNTIME_KIND_NONE ? NULL : find_section(elf, ".data");
    if (data) {
        identify_version_stamp(data->d_buf, data->d_size, target);
    }
    elf_end(elf);
    return kind;
}

// The path of libcoreclr.so, or NULL. If the file has been replaced, that path opens nothing.
static const char *find_runtime(const struct mappings *mappings, bool must_be_executable)
{
    array_for_each (mapping, &mappings->list) {
        char *end = strstr(mapping->path, RUNTIME_LIBRARY);
        end = end ? end + strlen(RUNTIME_LIBRARY) : NULL;
        // A tool that merely reads the file, as a debugger does, maps none of it executable.
        if (end && (!*end || *end == ' ') && (mapping->is_executable || !must_be_executable)) {
            return mapping->path;
        }
    }
    return NULL;
}

static bool is_runtime_thread(pid_t pid, const char *entry, const void *context)
{
    (void)context;
    CLEANUP(buffer_free) struct buffer path = {0};
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_append_format(&path, "%s/comm", entry);
    return proc_read(pid, path.data, &name) && strncmp(buffer_text(&name), ".NET ", 5) == 0;
}

static bool is_foreign(const struct target *target, const char *library)
{
    CLEANUP(cleanup_close) int file = library ? target_open_file(target, library) : -1;
    Elf64_Ehdr header;
    return file >= 0 && pread(file, &header, sizeof header, 0) == sizeof header &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine != CPU_ELF_MACHINE &&
           proc_any_entry(target->pid, "task", is_runtime_thread, NULL);
}

enum runtime_kind identify_runtime(struct target *target)
{
    CLEANUP(mappings_free) struct mappings maps = {0};
    if (!proc_read(target->pid, "maps", &maps.text)) {
        // Anyone may read the names of threads.
        return proc_any_entry(target->pid, "task", is_runtime_thread, NULL) ? RUNTIME_KIND_CORECLR
                                                                            : RUNTIME_KIND_NONE;
    }
    mappings_parse(&maps);
    const char *library = find_runtime(&maps, true);
    // An emulator only reads the code that it runs.
    if (is_foreign(target, library ? library : find_runtime(&maps, false))) {
        return RUNTIME_KIND_FOREIGN;
    }
    if (!library) {
        return identify_file(proc_open(target->pid, "exe", O_RDONLY), target);
    }
    if (!identify_version_path(library, target)) {
        identify_file(target_open_file(target, library), target);
    }
    return RUNTIME_KIND_CORECLR;
}

static bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text);
    return length > strlen(ending) && strcasecmp(text + length - strlen(ending), ending) == 0;
}

const char *identify_entry_assembly(const struct buffer *arguments)
{
    struct cursor cursor = cursor_make(arguments->data, arguments->size);
    cursor_string(&cursor);
    while (cursor_remaining(&cursor) > 0) {
        const char *argument = cursor_string(&cursor);
        if (argument[0] == '-') {
            cursor_string(&cursor); // each of the host's own options has a value
        } else if (strcmp(argument, "exec") != 0) {
            return ends_with(argument, ".dll") || ends_with(argument, ".exe") ? argument : NULL;
        }
    }
    return NULL;
}

static void set_printable(char *field, size_t size, const char *path, const char *dropped_ending)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    utf8_append_printable(&text, file_base_name(path));
    if (ends_with(buffer_text(&text), dropped_ending)) {
        buffer_truncate(&text, text.size - strlen(dropped_ending));
    }
    size_t length = MINIMUM(text.size, size - 1);
    while (length > 0 && (buffer_text(&text)[length] & 0xc0) == 0x80) {
        length--;
    }
    snprintf(field, size, "%.*s", (int)length, buffer_text(&text));
}

void identify_set_name(struct target *target, const char *name)
{
    set_printable(target->name, sizeof target->name, name, ".dll");
}

void identify_name(struct target *target, const char *command)
{
    CLEANUP(buffer_free) struct buffer arguments = {0};
    proc_read(target->pid, "cmdline", &arguments);
    char link[PATH_MAX];
    const char *path = proc_read_link(target->pid, "exe", link) ? link : buffer_text(&arguments);
    identify_name_from(target, path[0] ? path : command, &arguments);
}

void identify_name_from(struct target *target, const char *path, const struct buffer *arguments)
{
    set_printable(target->executable, sizeof target->executable, path, MAPPING_DELETED);
    const char *assembly =
        strcmp(target->executable, "dotnet") == 0 ? identify_entry_assembly(arguments) : NULL;
    if (assembly) {
        set_printable(target->name, sizeof target->name, assembly, strrchr(assembly, '.'));
    } else {
        memcpy(target->name, target->executable, sizeof target->name);
    }
}
