// The nettrace reader, with the walking and printing of payloads and the method map.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_print_trace(data, size);
    return 0;
}
