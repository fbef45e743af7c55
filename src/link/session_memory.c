// Each of the two takes a share of what can be spared.
#include "link/session_memory.h"

#include <string.h>

#include "link/relay.h"
#include "process/own_memory.h"

enum {
    RUNDOWN_BYTES_PER_CODE_BYTE = 5,
};

// Before .NET 10 a process's first rundown keeps about 500 bytes for each compiled method.
static uint64_t estimate_rundown(struct process *process)
{
    uint64_t code = 0;
    const struct mappings *mappings = process_list_mappings(process);
    array_for_each (mapping, &mappings->list) {
        bool is_compiled = mapping->is_anonymous || strstr(mapping->path, "doublemapper");
        code += mapping->is_executable && is_compiled ? mapping->end - mapping->begin : 0;
    }
    return code * RUNDOWN_BYTES_PER_CODE_BYTE;
}

bool session_memory_open_budget(struct budget *budget, const struct target *target)
{
    CLEANUP(process_close) struct process process = process_through_proc(target);
    budget_open(budget, &process);
    return !budget->limits.is_hidden && !target->is_outside;
}

// No buffer is both harmless in a full pod and large enough for a service's rundown.
static bool refuse_blind_rundown(struct error *error)
{
    error_set(error,
              "its memory limit cannot be seen from here, and a trace that lists its methods "
              "can take about 60 MiB; if that much is left, give a buffer size, as in "
              "`--buffersize 32`, or else give its pid to a dnprof in its container");
    error->number = ENOMEM;
    return false;
}

bool session_memory_claim(struct session_memory *memory, const struct target *target,
                          struct process *through_agent, struct session_needs needs,
                          struct error *error)
{
    // Or the shares could leave dnprof none, and the session would end as it began.
    own_memory_check(&(struct error){0});
    CLEANUP(process_close) struct process direct = process_through_proc(target);
    bool asks_agent = through_agent && target->proc_hidden;
    if (asks_agent) {
        budget_open(&memory->target, through_agent);
    }
    bool is_seen = asks_agent ? !memory->target.limits.is_hidden
                              : session_memory_open_budget(&memory->target, target);
    if (!is_seen && needs.has_rundown && !needs.chosen_megabytes) {
        return refuse_blind_rundown(error);
    }
    uint32_t megabytes = needs.chosen_megabytes ? needs.chosen_megabytes
                         : is_seen              ? needs.usual_megabytes
                                                : SESSION_BLIND_MEGABYTES;
    bool has_costly_rundown = needs.has_rundown && !needs.is_rundown_lean;
    memory->rundown_bytes =
        has_costly_rundown ? estimate_rundown(asks_agent ? through_agent : &direct) : 0;
    uint64_t fixed = SESSION_SETUP_BYTES + needs.extra_bytes + memory->rundown_bytes;
    uint64_t spare = budget_spare(&memory->target);
    uint64_t share = (spare - MINIMUM(spare, fixed)) / BUDGET_SHARE_RATIO;
    uint64_t wanted = fixed + MAXIMUM(MEBIBYTE, MINIMUM(share, megabytes * MEBIBYTE));
    if (!budget_claim(&memory->target, wanted)) {
        return budget_refuse(&memory->target,
                             has_costly_rundown ? "an EventPipe session with a rundown"
                                                : "an EventPipe session",
                             wanted, error);
    }
    memory->buffer_megabytes = (uint32_t)((memory->target.claimed - fixed) / MEBIBYTE);
    memory->is_reduced = memory->buffer_megabytes < megabytes;
    budget_open(&memory->own, NULL);
    // Events may take half of the queue, and the runtime can send its whole buffer at once.
    memory->queue_bytes = budget_claim_share(&memory->own, RELAY_LEAST_CAPACITY,
                                             2 * MEBIBYTE * memory->buffer_megabytes);
    return memory->queue_bytes ||
           budget_refuse(&memory->own, "dnprof's queue of events", RELAY_LEAST_CAPACITY, error);
}

bool session_memory_check(const struct session_memory *memory, struct error *error)
{
    return budget_check(&memory->target,
                        memory->buffer_megabytes * MEBIBYTE + memory->rundown_bytes, error) &&
           own_memory_check(error);
}

void session_memory_release(struct session_memory *memory)
{
    budget_close(&memory->target);
    budget_close(&memory->own);
}
