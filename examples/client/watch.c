// Lists the .NET processes, or prints the next events of one, with libdnprof.
// Usage: watch [PID PROVIDERS COUNT]
#include <dnprof/client.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool list_processes(struct dnprof_client_error *error)
{
    struct dnprof_process_list *list = dnprof_process_list_create(error);
    if (!list) {
        return false;
    }
    const struct dnprof_process *process;
    for (size_t index = 0; (process = dnprof_process_list_get(list, index)); index++) {
        printf("%d %s %s\n", process->pid, process->name,
               process->runtime ? process->runtime : "?");
    }
    dnprof_process_list_destroy(list);
    return true;
}

static void print_fields(const struct dnprof_trace_field *field)
{
    for (; field; field = field->next) {
        printf(" %s%s", field->name, field->name[0] ? "=" : "");
        switch (field->kind) {
        case DNPROF_TRACE_BOOLEAN:
        case DNPROF_TRACE_UNSIGNED:
        case DNPROF_TRACE_TIME:
            printf("%" PRIu64, field->number);
            break;
        case DNPROF_TRACE_SIGNED:
            printf("%" PRId64, field->signed_number);
            break;
        case DNPROF_TRACE_REAL:
            printf("%g", field->real);
            break;
        case DNPROF_TRACE_OBJECT:
        case DNPROF_TRACE_ARRAY:
            printf("{");
            print_fields(field->children);
            printf(" }");
            break;
        default:
            printf("%s", field->text);
        }
    }
}

static bool print_event(void *context, const struct dnprof_trace_event *event)
{
    long *left = context;
    if (*left > 0) {
        --*left;
        printf("%.6f %s", (double)event->time_ns / 1e9, event->name);
        print_fields(event->fields);
        printf("\n");
    }
    return true;
}

static bool watch(int pid, const char *providers, long left, struct dnprof_client_error *error)
{
    struct dnprof_reader_options reading = {
        .size = sizeof reading, .handle_event = print_event, .context = &left};
    struct dnprof_stream_options session = {.size = sizeof session, .providers = providers};
    struct dnprof_reader *reader = dnprof_reader_create(&reading, error);
    struct dnprof_stream *stream = reader ? dnprof_stream_start(pid, &session, error) : NULL;
    enum dnprof_stream_state state = stream ? DNPROF_STREAM_OPEN : DNPROF_STREAM_FAILED;
    while (state == DNPROF_STREAM_OPEN) {
        if (left <= 0) {
            dnprof_stream_stop(stream);
        }
        const void *bytes;
        size_t size;
        state = dnprof_stream_read(stream, 1000, &bytes, &size, error);
        if (size > 0 && !dnprof_reader_feed(reader, bytes, size, error)) {
            state = DNPROF_STREAM_FAILED;
        }
    }
    bool is_whole = state == DNPROF_STREAM_ENDED && dnprof_reader_finish(reader, error);
    dnprof_stream_destroy(stream);
    dnprof_reader_destroy(reader);
    return is_whole;
}

int main(int count, char **arguments)
{
    if (count != 1 && count != 4) {
        fputs("usage: watch [PID PROVIDERS COUNT]\n", stderr);
        return 2;
    }
    struct dnprof_client_error error = {.size = sizeof error};
    if (count == 1 ? list_processes(&error)
                   : watch(atoi(arguments[1]), arguments[2], atol(arguments[3]), &error)) {
        return 0;
    }
    fprintf(stderr, "watch: %s\n", error.message);
    return 1;
}
