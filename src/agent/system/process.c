// Reads /proc/self.
#include "agent/system/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TASKS "/proc/self/task"

unsigned long long process_parse_number(const char *text)
{
    unsigned long long number = 0;
    while (*text == ' ') {
        text++;
    }
    for (; *text >= '0' && *text <= '9'; text++) {
        number = number * 10 + (unsigned)(*text - '0');
    }
    return number;
}

static bool read_text(const char *path, char *text, size_t capacity)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }
    ssize_t size = read(descriptor, text, capacity - 1);
    close(descriptor);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool read_thread_file(pid_t listed_as, const char *name, char *text, size_t capacity)
{
    char path[64];
    snprintf(path, sizeof path, TASKS "/%d/%s", listed_as, name);
    return read_text(path, text, capacity);
}

// Fields count from 1. The second, the name, may hold spaces and brackets.
static const char *stat_field(const char *text, int field)
{
    const char *at = strrchr(text, ')');
    for (int i = 2; at && i < field; i++) {
        at = strchr(at, ' ');
        at = at ? at + 1 : NULL;
    }
    return at ? at : "";
}

unsigned long long process_start_time(void)
{
    char text[1024];
    return read_text("/proc/self/stat", text, sizeof text)
               ? process_parse_number(stat_field(text, 22))
               : 0;
}

uint64_t process_own_sleeps(void)
{
    struct rusage usage;
    return syscall(SYS_getrusage, RUSAGE_THREAD, &usage) == 0 ? (uint64_t)usage.ru_nvcsw : 0;
}

static uint64_t read_status(const char *label, uint64_t if_unknown)
{
    char text[8192];
    const char *line =
        read_text("/proc/thread-self/status", text, sizeof text) ? strstr(text, label) : NULL;
    const char *rest = line ? line + strlen(label) : NULL;
    return rest ? process_parse_number(rest + strspn(rest, "\t ")) : if_unknown;
}

unsigned process_seccomp_filters(void)
{
    return (unsigned)read_status("\nSeccomp_filters:", 0);
}

bool process_may_have_locked_memory(void)
{
    return read_status("\nVmLck:", 1) != 0;
}

// statm gives the size, the resident pages, and those of them that are shared.
uint64_t process_anonymous_bytes(void)
{
    char text[256];
    const char *resident =
        read_text("/proc/self/statm", text, sizeof text) ? strchr(text, ' ') : NULL;
    const char *shared = resident ? strchr(resident + 1, ' ') : NULL;
    return shared ? (process_parse_number(resident) - process_parse_number(shared)) *
                        getauxval(AT_PAGESZ)
                  : 0;
}

bool process_is_runnable(pid_t pid)
{
    char path[32];
    char text[128];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return read_text(path, text, sizeof text) && *stat_field(text, 3) == 'R';
}

static int tally_folder = -1;

void process_expect_tallies(bool many)
{
    if (tally_folder >= 0) {
        close(tally_folder);
    }
    tally_folder = many ? open(TASKS, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

uint64_t process_thread_tally(void)
{
    struct stat status;
    long result =
        tally_folder >= 0 ? syscall(SYS_fstat, tally_folder, &status) : stat(TASKS, &status);
    return result == 0 ? status.st_nlink : 0;
}

static bool proc_is_of_our_namespace(void)
{
    char pid[16] = {0};
    return readlink("/proc/self", pid, sizeof pid - 1) > 0 &&
           (pid_t)process_parse_number(pid) == getpid();
}

pid_t process_own_listed_tid(void)
{
    char path[64] = {0};
    const char *slash =
        readlink("/proc/thread-self", path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    return slash ? (pid_t)process_parse_number(slash + 1) : 0;
}

// The last number on the NSpid line; 0 if the thread has ended.
static pid_t innermost_tid(pid_t listed_as)
{
    char text[4096];
    char *line = read_thread_file(listed_as, "status", text, sizeof text)
                     ? strstr(text, "\nNSpid:\t")
                     : NULL;
    char *end = line ? strchr(line + 1, '\n') : NULL;
    if (!end) {
        return 0;
    }
    *end = '\0';
    return (pid_t)process_parse_number(strrchr(line, '\t') + 1);
}

bool process_visit_threads(process_thread_visitor *visit, void *context)
{
    DIR *tasks = opendir(TASKS);
    if (!tasks) {
        return false;
    }
    bool same_numbers = proc_is_of_our_namespace();
    pid_t self = (pid_t)syscall(SYS_gettid);
    for (struct dirent *entry; (entry = readdir(tasks));) {
        pid_t listed_as = (pid_t)process_parse_number(entry->d_name);
        pid_t tid = same_numbers || !listed_as ? listed_as : innermost_tid(listed_as);
        if (tid != 0 && tid != self) {
            visit(context, (struct process_thread){tid, listed_as});
        }
    }
    closedir(tasks);
    return true;
}

bool process_thread_is_at_rest(struct process_thread thread)
{
    char text[128];
    if (!read_thread_file(thread.listed_as, "stat", text, sizeof text)) {
        return errno == ENOENT || errno == ESRCH;
    }
    char state = *stat_field(text, 3);
    return state == 'S' || state == 'Z' || state == 'X';
}

// The mask is 16 hexadecimal digits, with signal 1 at the right.
bool process_thread_blocks_signal(struct process_thread thread, int number)
{
    static const char label[] = "\nSigBlk:\t";
    char text[4096];
    const char *line = read_thread_file(thread.listed_as, "status", text, sizeof text)
                           ? strstr(text, label)
                           : NULL;
    if (!line || strlen(line) < strlen(label) + 16) {
        return false;
    }
    char digit = line[strlen(label) + 15 - (size_t)(number - 1) / 4];
    return (digit <= '9' ? digit - '0' : digit - 'a' + 10) >> (number - 1) % 4 & 1;
}

void process_thread_name(struct process_thread thread, char name[16])
{
    char text[17] = {0};
    if (read_thread_file(thread.listed_as, "comm", text, sizeof text)) {
        text[strlen(text) - 1] = '\0';
        memcpy(name, text, 16);
    }
}

// Cuts the last number, which is in hexadecimal, off the text.
static uint64_t take_last_address(char *text)
{
    char *digit = strrchr(text, 'x');
    if (!digit) {
        return 0;
    }
    uint64_t address = 0;
    for (*digit++ = '\0'; *digit > ' '; digit++) {
        address = address << 4 | (unsigned)(*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
    }
    return address;
}

// The file says "running", or ends in the stack pointer and the instruction pointer. Before those
// it has a system call's number and six arguments, or else -1.
enum process_activity process_thread_activity(struct process_thread thread,
                                              struct process_place *place)
{
    char text[256];
    if (!read_thread_file(thread.listed_as, "syscall", text, sizeof text)) {
        return read_thread_file(thread.listed_as, "stat", text, sizeof text) &&
                       *stat_field(text, 3) == 'R'
                   ? PROCESS_THREAD_RUNNABLE
                   : PROCESS_THREAD_BLOCKED_UNSEEN;
    }
    if (text[0] == 'r') {
        return PROCESS_THREAD_RUNNABLE;
    }
    place->instruction_pointer = take_last_address(text);
    place->stack_pointer = take_last_address(text);
    place->is_in_system_call = text[0] != '-';
    for (int argument = 6; argument >= 4; argument--) {
        place->fourth_argument = take_last_address(text);
    }
    return place->stack_pointer ? PROCESS_THREAD_BLOCKED : PROCESS_THREAD_BLOCKED_UNSEEN;
}

bool process_shows_places(void)
{
    char text[256];
    return read_text("/proc/self/syscall", text, sizeof text);
}
