// Cuts the new process loose from the target, and answers its client.
#include "agent/walker/walker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "agent/walker/marks.h"
#include "agent/walker/system.h"
#include "base/macros.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum {
    STACK_SIZE = 256 * 1024,
    KERNEL_RESTORER_FLAG = 0x04000000,
};

struct walker {
    _Alignas(16) char stack[STACK_SIZE];
    long socket;
    bool is_in_place;
    uint64_t request[WALKER_BATCH];
    union {
        uint64_t answer[1 + WALKER_BATCH];
        uint32_t stream[2 * WALKER_BATCH];
    };
    size_t stream_count;
    struct marks marks;
    struct cell cells[];
};

static void end_at_fault(int signal UNUSED)
{
    walker_exit(1);
}

// A core dump would be the size of the target, and on older kernels ends all that share the memory.
static void catch_faults(void)
{
    static const long faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    struct {
        void (*handler)(int);
        long flags;
        void (*restorer)(int);
        uint64_t mask;
    } action = {end_at_fault, KERNEL_RESTORER_FLAG, end_at_fault, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        uint64_t set = UINT64_C(1) << (faults[i] - 1);
        if (walker_system_call(SYS_rt_sigaction, faults[i], (long)&action, 0, sizeof set) != 0 ||
            walker_system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&set, 0, sizeof set) != 0) {
            walker_exit(1);
        }
    }
}

static void close_listed_descriptors(struct walker *walker)
{
    walker_system_call(SYS_close, walker->socket == 0, 0, 0, 0); // so that one is free
    long folder = walker_system_call(SYS_openat, AT_FDCWD, (long)"/proc/self/fd", O_RDONLY, 0);
    long size;
    while ((size = walker_system_call(SYS_getdents64, folder, (long)walker->request,
                                      sizeof walker->request, 0)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)((const char *)walker->request + at);
            long descriptor = 0;
            for (const char *digit = entry->d_name; *digit >= '0' && *digit <= '9'; digit++) {
                descriptor = descriptor * 10 + (*digit - '0');
            }
            if (entry->d_name[0] != '.' && descriptor != folder && descriptor != walker->socket) {
                walker_system_call(SYS_close, descriptor, 0, 0, 0);
            }
            at += entry->d_reclen;
        }
    }
    if (size < 0) {
        walker_exit(1);
    }
}

// While we hold the target's sockets and pipes, its closing them has no effect. A seccomp
// filter may not know close_range, and kill for it.
static void close_descriptors(struct walker *walker)
{
    long socket = walker->socket;
    if (walker_system_call(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0) != 0 ||
        (socket > 0 && walker_system_call(SYS_close_range, 0, socket - 1, 0, 0) != 0) ||
        walker_system_call(SYS_close_range, socket + 1, UINT32_MAX, 0, 0) != 0) {
        close_listed_descriptors(walker);
    }
}

// Not in place, where the target would get the same score.
static void volunteer_for_oom_kill(void)
{
    long file =
        walker_system_call(SYS_openat, AT_FDCWD, (long)"/proc/self/oom_score_adj", O_WRONLY, 0);
    walker_system_call(SYS_write, file, (long)"1000", 4, 0);
    walker_system_call(SYS_close, file, 0, 0, 0);
}

// `call` sends or receives.
static void transfer(const struct walker *walker, long call, const void *bytes, size_t size)
{
    while (size > 0) {
        long moved =
            walker_system_call(call, walker->socket, (long)bytes, (long)size, MSG_NOSIGNAL);
        if (moved <= 0 && moved != -EINTR) {
            walker_exit(0);
        }
        bytes = (const char *)bytes + MAXIMUM(moved, 0);
        size -= (size_t)MAXIMUM(moved, 0);
    }
}

static void answer(struct walker *walker, size_t count)
{
    walker->answer[0] = count;
    transfer(walker, SYS_sendto, walker->answer, (1 + count) * sizeof *walker->answer);
}

static void flush_stream(struct walker *walker)
{
    transfer(walker, SYS_sendto, walker->stream, walker->stream_count * sizeof *walker->stream);
    walker->stream_count = 0;
}

static inline void emit(struct walker *walker, uint32_t number)
{
    walker->stream[walker->stream_count++] = number;
    if (walker->stream_count == COUNT_OF(walker->stream)) {
        flush_stream(walker);
    }
}

static inline void emit_reference(void *context, uint32_t offset, uintptr_t target)
{
    struct walker *walker = context;
    uint32_t number = marks_number_of(&walker->marks, target);
    if (number != WALKER_NO_NUMBER) {
        emit(walker, 1 + offset / 8);
        emit(walker, number);
    }
}

static void emit_object(struct walker *walker, uintptr_t object)
{
    struct types *types = &walker->marks.types;
    const struct type *type = types_of(types, object);
    if (!type) {
        walker_exit(1);
    }
    emit(walker, (uint32_t)(type - types->items));
    if (type->facts.element_size) {
        emit(walker, type_length(type, object));
    }
    type_visit_references(type, object, walker, emit_reference);
    emit(walker, 0);
}

static _Noreturn void emit_all(struct walker *walker)
{
    struct marks *marks = &walker->marks;
    marks_number(marks);
    walker->answer[1] = marks->object_count;
    answer(walker, 1);
    for (const struct segment *segment = marks->segments;
         segment < marks->segments + marks->segment_count; segment++) {
        for (size_t cell = 0; cell < segment_cell_count(segment); cell++) {
            for (uint64_t bits = segment->cells[cell].marks; bits; bits &= bits - 1) {
                emit_object(walker, segment_object(segment, cell, bits));
            }
        }
    }
    flush_stream(walker);
    walker_exit(0);
}

static size_t read_words(uintptr_t address, size_t count, uint64_t *words)
{
    if (address % 8 != 0 || count > WALKER_BATCH ||
        !walker_can_read(address, address + count * 8)) {
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        words[i] = word_at(address + i * 8);
    }
    return count;
}

static size_t list_types(const struct types *types, uint64_t first, uint64_t *words)
{
    size_t count = 0;
    for (uint64_t i = first; i < types->count && count < WALKER_BATCH; i++, count += 2) {
        __builtin_memcpy(&words[count], &types->items[i].facts, sizeof(struct walker_type));
    }
    return count;
}

// For the operations that answer each word with one.
static uint64_t look_up(struct marks *marks, uint32_t operation, uintptr_t address)
{
    if (operation == WALKER_NUMBER) {
        marks_number(marks);
        return marks_number_of(marks, address);
    }
    return operation == WALKER_FIND ? marks_find(marks, address) : marks_test(marks, address);
}

// Returns the count of words in the answer.
static size_t carry_out(struct walker *walker, struct walker_request request)
{
    const uint64_t *given = walker->request;
    uint64_t *words = walker->answer + 1;
    struct marks *marks = &walker->marks;
    switch (request.operation) {
    case WALKER_READ:
        return read_words(given[0], given[1], words);
    case WALKER_ADD_SEGMENTS:
        for (size_t i = 0; i + 1 < request.count; i += 2) {
            if (!marks_add_segment(marks, given[i], given[i + 1])) {
                walker_exit(1);
            }
        }
        return 0;
    case WALKER_MARK:
        marks_mark(marks, given, marks->is_numbered ? 0 : request.count);
        words[0] = marks->broken_references;
        return 1;
    case WALKER_FIND:
    case WALKER_TEST:
    case WALKER_NUMBER:
        for (size_t i = 0; i < request.count; i++) {
            words[i] = look_up(marks, request.operation, given[i]);
        }
        return request.count;
    case WALKER_LIST_TYPES:
        return list_types(&marks->types, given[0], words);
    case WALKER_EMIT:
        emit_all(walker);
    default:
        walker_exit(1);
    }
}

static void run(void *room)
{
    struct walker *walker = room;
    catch_faults();
    walker_system_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0);
    walker_system_call(SYS_prctl, PR_SET_NAME, (long)WIRE_WALKER_NAME, 0, 0);
    close_descriptors(walker);
    if (!walker->is_in_place) {
        volunteer_for_oom_kill();
    }
    for (;;) {
        struct walker_request request = {0};
        transfer(walker, SYS_recvfrom, &request, sizeof request);
        if (request.count > WALKER_BATCH) {
            walker_exit(1);
        }
        transfer(walker, SYS_recvfrom, walker->request, request.count * sizeof *walker->request);
        answer(walker, carry_out(walker, request));
    }
}

size_t walker_room_size(uint64_t heap_bytes)
{
    return sizeof(struct walker) +
           (heap_bytes / CELL_SPAN + WALKER_MOST_SEGMENTS) * sizeof(struct cell);
}

long walker_start(void *room, size_t room_size, int socket, bool in_place)
{
    struct walker *walker = room;
    walker->socket = socket;
    walker->is_in_place = in_place;
    walker->marks.cells = walker->cells;
    walker->marks.cells_left = (room_size - sizeof *walker) / sizeof *walker->cells;
    return walker_clone(in_place ? CLONE_VM : 0, walker->stack + STACK_SIZE, run, walker);
}
