// `dnprof ps`: lists the .NET processes, and for each whether it can be attached.
#include <string.h>

#include "base/json_writer.h"
#include "cli/console.h"
#include "cli/verb.h"
#include "target/target.h"

struct settings {
    bool json;
};

static const struct option_row rows[] = {
    {"", "format", "NAME", "txt (default) or json", option_set_json,
     offsetof(struct settings, json)},
    {0},
};

static void print_json(const target_list *targets)
{
    struct json_writer json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "processes");
    for (size_t index = 0; index < targets->count; index++) {
        const struct target *target = &targets->items[index];
        json_begin_object(&json, NULL);
        json_write_signed(&json, "pid", target->pid);
        json_write_string(&json, "name", target->name);
        json_write_string(&json, "runtime", target->runtime[0] ? target->runtime : NULL);
        json_write_unsigned(&json, "uid", target->uid);
        json_write_bool(&json, "attachable", target->attachable);
        json_write_string(&json, "reason", target->attachable ? NULL : target->reason.message);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void print_table(const target_list *targets)
{
    int name_width = (int)strlen("NAME");
    int runtime_width = (int)strlen("RUNTIME");
    for (size_t index = 0; index < targets->count; index++) {
        const struct target *target = &targets->items[index];
        name_width = MAXIMUM(name_width, (int)strlen(target->name));
        runtime_width = MAXIMUM(runtime_width, (int)strlen(target->runtime));
    }
    printf("%7s  %-*s  %-*s  ATTACHABLE\n", "PID", name_width, "NAME", runtime_width, "RUNTIME");
    for (size_t index = 0; index < targets->count; index++) {
        const struct target *target = &targets->items[index];
        printf("%7d  %-*s  %-*s  %s%s\n", target->pid, name_width, target->name, runtime_width,
               target->runtime[0] ? target->runtime : "?", target->attachable ? "yes" : "no: ",
               target->attachable ? "" : target->reason.message);
    }
}

static int run(void *settings_pointer, const struct operands *operands)
{
    (void)operands;
    const struct settings *settings = settings_pointer;
    CLEANUP(target_list_free) target_list targets = {0};
    target_list_all(&targets);
    if (settings->json) {
        print_json(&targets);
    } else if (targets.count > 0) {
        print_table(&targets);
    } else {
        console_say("no .NET process is running; to see one in a container, run dnprof in that "
                    "container or on its host");
    }
    return console_flush();
}

const struct verb verb_ps = {
    .name = "ps",
    .summary = "List the .NET processes, and whether each can be attached",
    .forms = {"[OPTION]..."},
    .groups = {{rows, 0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
