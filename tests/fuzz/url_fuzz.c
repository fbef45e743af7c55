// The text of --push: nothing that is accepted can add to a request's lines, or hold a credential.
#include "fuzz.h"

#include <string.h>

#include "output/push/url.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(cleanup_free) char *text = fuzz_text(data, size);
    struct url url;
    struct error error;
    if (url_parse(&url, text, &error)) {
        REQUIRE(url.port != 0 && *url.host && strstr(url.authority, url.host));
        REQUIRE(!*url.path || (*url.path == '/' && url.path[strlen(url.path) - 1] != '/'));
        REQUIRE(!strpbrk(url.authority, " \t\r\n@/") && !strpbrk(url.path, " \t\r\n@?#"));
        FILE *out = fuzz_screen();
        fprintf(out, "%s%s %d", url.authority, url.path, url_is_loopback(&url));
        fclose(out);
    }
    return 0;
}
