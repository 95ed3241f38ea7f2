/* A grant that can be read must say the same after it is written and read again. */
#include <string.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "kube/grant_record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tess_autofree char *text = memcpy(tess_alloc(size + 1, 1), data, size);
    tess_autogrant grant = { 0 };
    struct tess_error err = { 0 };
    if (tess_grant_parse(text, &grant, &err) < 0) {
        REQUIRE(*err.text);
        return 0;
    }
    REQUIRE(grant.container_count > 0);
    tess_autofree char *written = tess_grant_format(&grant);
    tess_autogrant again = { 0 };
    REQUIRE(tess_grant_parse(written, &again, &err) == 0);
    tess_autofree char *rewritten = tess_grant_format(&again);
    REQUIRE(strcmp(written, rewritten) == 0);
    return 0;
}
