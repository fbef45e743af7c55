// The guard runs in the thread that allocates, before it does, so it holds however slowly dnprof
// runs. It looks at the limits once for each allowance of bytes, which shrinks with the room.
#include "process/own_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "process/cgroup.h"

#define SCORE_FILE "/proc/self/oom_score_adj"
#define FIRST_ALLOWANCE MEBIBYTE
#define LEAST_ALLOWANCE (MEBIBYTE / 4)
#define LARGEST_ALLOWANCE (64 * MEBIBYTE)
#define LEAST_STEP MEBIBYTE
#define LARGEST_STEP (16 * MEBIBYTE)

enum {
    // Half of a budget's reserve, so that own_memory_check comes well before the guard.
    RESERVE_RATIO = 10,
    // Writing a result takes up to this many times what was collected, as a page does of stacks
    // that never repeat.
    WRITING_RATIO = 2,
    PARTS = 8, // of the room, one of which is taken between two looks
};

static struct budget budget;
static void (*end_program)(const char *reason); // NULL while nothing is guarded
static struct cgroup_text first_score;
static _Atomic int64_t allowance = FIRST_ALLOWANCE;
static _Atomic bool has_grown;
static _Atomic uint64_t file_bytes;
static uint64_t approved; // what own_memory_check lets it hold without a new claim

struct own_size {
    uint64_t resident; // and private
    uint64_t mapped;   // and writable
};

static struct own_size read_size(void)
{
    CLEANUP(cleanup_close) int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    struct cgroup_text text;
    cgroup_read(file, &text);
    return (struct own_size){cgroup_number(&text, "RssAnon:\t", 0) * 1024,
                             cgroup_number(&text, "VmData:\t", 0) * 1024};
}

// A new block takes memory only as it is written, so what is not yet resident is still to come.
// Asking malloc for that takes time, and is left out where it cannot matter.
static uint64_t find_usable(uint64_t room, uint64_t wanted)
{
    struct own_size size = read_size();
    uint64_t kept =
        MAXIMUM(BUDGET_LEAST_RESERVE / 2, (room + size.resident + file_bytes) / RESERVE_RATIO);
    if (room < kept + size.mapped + wanted) {
        struct mallinfo2 heap = mallinfo2();
        uint64_t allocated = heap.uordblks + heap.hblkhd;
        kept += allocated - MINIMUM(allocated, size.resident);
    }
    return room - MINIMUM(room, kept);
}

static bool admit(size_t size, bool is_for_file)
{
    int64_t wanted = (int64_t)MINIMUM(size, INT64_MAX / 2);
    if (atomic_fetch_sub_explicit(&allowance, wanted, memory_order_relaxed) < wanted) {
        int cause = errno;
        has_grown = true;
        uint64_t room = budget_room(&budget);
        uint64_t usable = find_usable(room, (uint64_t)wanted);
        uint64_t part = (usable - MINIMUM(usable, size)) / PARTS;
        allowance = size > usable ? 0 : MAXIMUM(LEAST_ALLOWANCE, MINIMUM(part, LARGEST_ALLOWANCE));
        if (size > usable && !is_for_file) {
            struct error reason;
            error_set(&reason,
                      "out of memory: dnprof needs more than it can take of the %" PRIu64
                      " MiB that are left under the memory limit; raise the limit, or run it "
                      "elsewhere",
                      room / MEBIBYTE);
            end_program(reason.message);
        }
        errno = cause;
        if (size > usable) {
            return false;
        }
    }
    if (is_for_file) {
        file_bytes += size;
    }
    return true;
}

void own_memory_set_first_to_kill(bool is_on)
{
    if (end_program) {
        int cause = errno;
        CLEANUP(cleanup_close) int file = open(SCORE_FILE, O_WRONLY | O_CLOEXEC);
        const char *score = is_on ? "1000" : first_score.bytes;
        file_write_all(file, score, strlen(score));
        errno = cause;
    }
}

void own_memory_guard(void (*end)(const char *reason))
{
    CLEANUP(cleanup_close) int file = open(SCORE_FILE, O_RDONLY | O_CLOEXEC);
    cgroup_read(file, &first_score);
    budget_open(&budget, NULL);
    end_program = end;
    own_memory_set_first_to_kill(true);
    memory_set_guard(admit);
}

// The claim is the parent's, and stays.
void own_memory_begin_fork(void)
{
    memory_set_guard(NULL);
    memory_limits_close(&budget.limits);
    closefrom(STDERR_FILENO + 1);
    budget = (struct budget){0};
    approved = 0;
    file_bytes = 0;
    allowance = 0;
    if (end_program) {
        budget_open(&budget, NULL);
        memory_set_guard(admit);
    }
}

void own_memory_drop_guard(void)
{
    memory_set_guard(NULL);
    own_memory_set_first_to_kill(false);
    end_program = NULL;
}

uint64_t own_memory_held(void)
{
    return read_size().resident + file_bytes;
}

uint64_t own_memory_spare(void)
{
    budget.held = own_memory_held();
    return budget_spare(&budget);
}

static bool is_same_file(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool own_memory_is_under(const struct budget *other)
{
    array_for_each (ours, &budget.limits.list) {
        array_for_each (theirs, &other->limits.list) {
            if (ours->files && is_same_file(ours->usage, theirs->usage)) {
                return true;
            }
        }
    }
    return false;
}

bool own_memory_has_grown(void)
{
    return has_grown;
}

// The memory to write a result and the next step of growth are claimed, so the claim of a later
// dnprof leaves them alone.
bool own_memory_check(struct error *error)
{
    if (!end_program) {
        return true;
    }
    has_grown = false;
    uint64_t resident = read_size().resident;
    budget.held = resident + file_bytes;
    uint64_t writing = WRITING_RATIO * resident;
    bool fits = budget_room(&budget) >= writing + BUDGET_LEAST_RESERVE / 2;
    if (fits && budget.held > approved) {
        uint64_t part = budget_spare(&budget) / PARTS;
        uint64_t step = MAXIMUM(LEAST_STEP, MINIMUM(part, LARGEST_STEP));
        fits = budget_claim(&budget, writing + step);
        approved = fits ? budget.held + step : 0;
    }
    if (!fits) {
        has_grown = true;
        error_set(error,
                  "it was ended early, with %" PRIu64 " MiB left under dnprof's memory limit%s",
                  budget_room(&budget) / MEBIBYTE,
                  file_bytes > resident ? ", which files on a tmpfs count against" : "");
        error->number = ENOMEM;
    }
    return fits;
}
