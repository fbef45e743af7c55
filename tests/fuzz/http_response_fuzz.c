// A server's answer to a push, in pieces whose size the first byte gives.
#include "fuzz.h"

#include <string.h>

#include "output/push/response.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(response_free) struct response response = {0};
    struct error error;
    bool is_sound = true;
    for (size_t done = MINIMUM(size, 1); !response.is_complete;) {
        size_t piece = done < size ? MINIMUM(size - done, data[0] + 1U) : 0;
        is_sound = response_feed(&response, data + done, piece, &error);
        done += piece;
    }
    REQUIRE(is_sound == (response.status >= 200));
    REQUIRE(response.body.size <= RESPONSE_KEPT_BYTES);
    CLEANUP(buffer_free) struct buffer explanation = {0};
    response_explain(&response, &explanation);
    REQUIRE(!strchr(buffer_text(&explanation), '\n'));
    FILE *out = fuzz_screen();
    fputs(buffer_text(&explanation), out);
    fclose(out);
    response_retry_after(&response, 0);
    return 0;
}
