// The profile loader, on our recordings and on others' traces, and then the output formats.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_report_trace(data, size);
    return 0;
}
