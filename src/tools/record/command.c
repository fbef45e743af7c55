// One thread serves the processes in turn. A process that starts or exits waits for its turn, and
// each has a ring to fill meanwhile.
#include "tools/record/command.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "link/launch.h"
#include "process/sdk.h"
#include "tools/common/duration.h"

#define TURN (20 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)
#define NOTABLE_CPU SECOND

struct member {
    struct target target;
    struct record *record;
    bool is_stopped;
};

struct command {
    struct record_options options;
    pid_t pid;
    struct launch_children children;
    struct member *first;           // it owns the stream, so it is kept to the end
    ARRAY(struct member *) members; // those that are being recorded
    uint64_t recorded_cpu_ns;       // of the processes that have ended
    uint64_t total_cpu_ns; // of the command and all that it has waited for, once it has ended
    bool has_ended;
    bool was_interrupted;
    unsigned missed;
    struct error first_miss;
    struct error flaw; // the first reason for a partial result; else the message is empty
};

static void destroy_member(struct member *member)
{
    record_destroy(member->record);
    target_close(&member->target);
    free(member);
}

static struct member *create_member(void)
{
    struct member *member = memory_allocate(1, sizeof *member);
    member->target.temp_folder = -1;
    return member;
}

static bool keep_waiting(void *command)
{
    const struct record_options *options = &((struct command *)command)->options;
    return options->keep_going(options->context, NULL);
}

struct command *command_start(const struct record_options *options, struct error *error)
{
    struct command *command = memory_allocate(1, sizeof *command);
    command->options = *options;
    command->options.leaves_out_children |= options->kinds == PROFILE_KINDS(PLUGIN);
    command->children = LAUNCH_CHILDREN_CLOSED;
    struct member *first = command->first = create_member();
    struct launch_options launch = {
        options->command, options->command_output_to_stderr, keep_waiting, command,
        command->options.leaves_out_children ? NULL : &command->children};
    struct link *link = launch_command(&launch, &first->target, &command->pid, error);
    first->record = link ? record_start_on(options, link, NULL, error) : NULL;
    if (first->record) {
        array_push(&command->members, first);
        command->missed = command->children.missed_at_first;
        error_set(&command->first_miss, LAUNCH_LATE_MESSAGE);
        return command;
    }
    // A program that has started without us is left to its work.
    if (command->pid && error->number != EINPROGRESS) {
        kill(command->pid, SIGTERM);
    }
    command_destroy(command);
    return NULL;
}

static void admit(struct command *command)
{
    struct member *member = create_member();
    struct error error;
    struct link *link = launch_accept_child(&command->children, &member->target, &error);
    if (link) {
        sdk_extend_name(member->target.pid, member->target.name, sizeof member->target.name);
    }
    // Plug-ins are for the first process: copies of one would all get the same arguments.
    struct record_options options = command->options;
    options.plugins = (struct plugin_choice){0};
    options.kinds &= ~PROFILE_KINDS(PLUGIN);
    member->record = link ? record_start_on(&options, link, command->first->record, &error) : NULL;
    if (member->record) {
        array_push(&command->members, member);
        return;
    }
    if (error.message[0] && command->missed++ == 0) {
        command->first_miss = error;
    }
    destroy_member(member);
}

// A dying process closes its sockets a moment before it becomes a zombie.
static bool has_died(const struct target *target)
{
    for (int i = 0; i < 100 && target_is_alive(target) && !target_is_stopped(target); i++) {
        clock_sleep(2 * MILLISECOND);
    }
    return !target_is_alive(target);
}

// Programs often kill their helpers, and Ctrl-C reaches every process of the command.
static void stop(struct command *command, struct member *member)
{
    record_stop(member->record);
    member->is_stopped = true;
    struct record_outcome outcome = record_outcome(member->record);
    bool is_first = member == command->first;
    bool was_killed = outcome.was_cut && !is_first && has_died(&member->target);
    command->recorded_cpu_ns += outcome.has_exited || outcome.was_cut ? outcome.cpu_ns : 0;
    command->was_interrupted |= outcome.was_cut && !record_report_progress(command->first->record);
    if (!outcome.flaw || (outcome.was_cut && command->was_interrupted)) {
        return;
    }
    if (was_killed) {
        recorder_warning(record_recorder(member->record),
                         "it was killed, so its last moments may be missing or unnamed");
    } else if (!command->flaw.message[0]) {
        error_set(&command->flaw, "%s", outcome.flaw);
        if (!is_first) {
            error_prefix(&command->flaw, "%s (%d)", member->target.name, member->target.pid);
        }
    }
}

static void retire_ended(struct command *command)
{
    size_t kept = 0;
    array_for_each (place, &command->members) {
        struct member *member = *place;
        if (!record_is_over(member->record)) {
            command->members.items[kept++] = member;
            continue;
        }
        stop(command, member);
        if (member != command->first) {
            struct error ignored;
            record_await_unload(member->record, &ignored); // removes a killed agent's socket
            destroy_member(member);
        }
    }
    command->members.count = kept;
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

// It is left for the caller to reap. Only the system call tells what it has used.
static bool has_ended(struct command *command)
{
    siginfo_t child = {0};
    struct rusage usage = {0};
    if (!command->has_ended) {
        long result =
            syscall(SYS_waitid, P_PID, command->pid, &child, WEXITED | WNOHANG | WNOWAIT, &usage);
        command->has_ended = result != 0 || child.si_pid != 0;
        command->total_cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    }
    return command->has_ended;
}

// A server that the command leaves behind, as a build does, is not waited for.
static bool is_over(struct command *command)
{
    return command->first->is_stopped &&
           (command->options.leaves_out_children || has_ended(command));
}

static void await_work(const struct command *command, uint64_t deadline)
{
    CLEANUP(array_free) ARRAY(struct pollfd) waits = {0};
    array_push(&waits, (struct pollfd){command->children.listener, POLLIN, 0});
    array_for_each (member, &command->members) {
        array_push(&waits, (struct pollfd){record_link((*member)->record)->socket, POLLIN, 0});
    }
    poll(waits.items, waits.count, clock_milliseconds_until(deadline));
}

// The samples of all are sorted at a flush, so that comes when each has had its turn.
static void collect(struct command *command)
{
    uint64_t duration = command->options.duration_ns;
    uint64_t end = duration_end(clock_now(), duration);
    uint64_t next_progress = 0;
    uint64_t next_flush = 0;
    for (uint64_t now; (now = clock_now()) < end;) {
        if (now >= next_progress) {
            if (!record_report_progress(command->first->record)) {
                return;
            }
            array_for_each (member, &command->members) {
                if (!record_has_memory((*member)->record)) {
                    return;
                }
            }
            next_progress = now + RECORD_PROGRESS_INTERVAL;
        }
        uint64_t next = MINIMUM(end, now + RECORD_DRAIN_INTERVAL);
        array_for_each (member, &command->members) {
            uint64_t due = record_take_turn((*member)->record, clock_now() + TURN);
            next = MINIMUM(next, due);
        }
        retire_ended(command);
        if (now >= next_flush) {
            recorder_flush(record_recorder(command->first->record));
            next_flush = now + FLUSH_INTERVAL;
        }
        if (launch_has_waiting_child(&command->children)) {
            admit(command);
        }
        if (is_over(command)) {
            return;
        }
        await_work(command, next);
    }
}

// A process that does not load the agent says nothing, but the kernel counts its time.
static void tell_of_unrecorded_time(struct command *command)
{
    uint64_t total_ns = command->total_cpu_ns;
    uint64_t other_ns = total_ns - MINIMUM(total_ns, command->recorded_cpu_ns);
    if (other_ns >= NOTABLE_CPU && other_ns > total_ns / 4 && !command->flaw.message[0] &&
        !command->children.has_left_out_sdk) {
        struct error warning;
        error_set(&warning,
                  "%.1f of the command's %.1f CPU-s went to processes that were not recorded: they "
                  "are not .NET, or run as another user, in a new environment or with diagnostics "
                  "off",
                  (double)other_ns / SECOND, (double)total_ns / SECOND);
        recorder_warning(record_recorder(command->first->record), warning.message);
    }
}

static void tell_of_missed(struct command *command)
{
    if (command->missed && !command->flaw.message[0]) {
        error_set(&command->flaw, "%u of the command's .NET processes could not be recorded%s: %s",
                  command->missed, command->missed > 1 ? "; the first of them" : "",
                  command->first_miss.message);
    }
}

void command_run(struct command *command)
{
    collect(command);
    bool is_whole_run = is_over(command) && record_outcome(command->first->record).has_exited;
    // Those that came while dnprof was stopped must be counted.
    for (int left = SOMAXCONN;
         is_whole_run && left > 0 && launch_has_waiting_child(&command->children); left--) {
        admit(command);
    }
    cleanup_close(&command->children.listener);
    array_for_each (member, &command->members) {
        stop(command, *member);
    }
    tell_of_missed(command);
    tell_of_unrecorded_time(command);
    launch_children_close(&command->children);
    struct recorder *recorder = record_recorder(command->first->record);
    recorder_extent(recorder, is_whole_run);
    recorder_finish(recorder, command->flaw.message[0] ? command->flaw.message : NULL);
}

bool command_await_unload(struct command *command, struct error *notice)
{
    bool have_left = record_await_unload(command->first->record, notice);
    array_for_each (member, &command->members) {
        struct error reason;
        if (*member != command->first && !record_await_unload((*member)->record, &reason)) {
            *notice = reason;
            have_left =
                error_prefix(notice, "%s (%d)", (*member)->target.name, (*member)->target.pid);
        }
    }
    return have_left;
}

pid_t command_pid(const struct command *command)
{
    return command->pid;
}

void command_destroy(struct command *command)
{
    array_for_each (member, &command->members) {
        if (*member != command->first) {
            destroy_member(*member);
        }
    }
    array_free(&command->members);
    destroy_member(command->first);
    launch_children_close(&command->children);
    free(command);
}
