// Writes a line for each method that the JIT compiles, with the microseconds that it took, to the
// file that its argument names: `dnprof plugin load jit_log.so=/tmp/jit.txt PID`.
#include <dnprof/services.h>
#include <stdio.h>
#include <time.h>

enum {
    DEPTH_LIMIT = 16
};

static FILE *file;
// Compiling one method can run managed code, which is compiled in turn.
static _Thread_local double began[DEPTH_LIMIT];
static _Thread_local unsigned depth;

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static const char *start(const struct dnprof_host *host, const char *path)
{
    (void)host;
    if (!*path) {
        return "give the file to write, as in jit_log.so=/tmp/jit.txt";
    }
    file = fopen(path, "ae"); // e: not for the process's children
    if (!file) {
        return "the process cannot write that file";
    }
    setvbuf(file, NULL, _IOLBF, 0);
    return NULL;
}

static void detach(const struct dnprof_host *host)
{
    (void)host;
    fclose(file);
}

static void jit_started(const struct dnprof_host *host, dnprof_function_id function,
                        dnprof_bool safe_to_block)
{
    (void)host, (void)function, (void)safe_to_block;
    began[depth++ % DEPTH_LIMIT] = microseconds();
}

static void dynamic_jit_started(const struct dnprof_host *host, dnprof_function_id function,
                                dnprof_bool safe_to_block, const uint8_t *il, uint32_t il_size)
{
    (void)il, (void)il_size;
    jit_started(host, function, safe_to_block);
}

static void jit_finished(const struct dnprof_host *host, dnprof_function_id function,
                         dnprof_hresult status, dnprof_bool safe_to_block)
{
    (void)safe_to_block;
    if (depth == 0) {
        return; // it began before the plug-in was loaded
    }
    double taken = microseconds() - began[--depth % DEPTH_LIMIT];
    char name[1024];
    enum dnprof_result result = host->services->function_name(host, function, name, sizeof name);
    fprintf(file, "%.0f\t%s%s\n", taken, *name ? name : host->services->explain(result),
            status < 0 ? "\tfailed" : "");
}

DNPROF_PLUGIN(.mask = DNPROF_MASK_JIT, .start = start, .detach = detach, .jit_started = jit_started,
              .jit_finished = jit_finished, .dynamic_jit_started = dynamic_jit_started,
              .dynamic_jit_finished = jit_finished);
