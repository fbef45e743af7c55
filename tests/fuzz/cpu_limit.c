// Ends a fuzzer whose input takes too long. libFuzzer's own limit is on wall time, which on a busy
// machine says little of the input.
#include <signal.h>
#include <sys/time.h>

#include "base/macros.h"
#include "fuzz.h"

enum {
    CPU_SECONDS = 20,
};

int __real_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fail(int number UNUSED)
{
    fuzz_fail("the input is done within its CPU time");
}

int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    signal(SIGPROF, fail);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS}, NULL);
    return __real_LLVMFuzzerTestOneInput(data, size);
}
