/* A CDI spec is refused with a cause, or gives edits that a runtime can take. */
#include <string.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "gpu/cdi.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tess_autofree char *text = memcpy(tess_alloc(size + 1, 1), data, size);
    struct tess_cdi *cdi = NULL;
    struct tess_error err = { 0 };
    /* Nothing can be beneath this root, so no input reaches a file. */
    if (tess_cdi_parse("spec", text, "/dev/null", &cdi, &err) < 0) {
        REQUIRE(*err.text && !cdi);
        return 0;
    }
    tess_autoedits edits = { 0 };
    tess_cdi_add_edits(cdi, (const char *[]){ "GPU-a" }, 1, &edits, &err);
    tess_cdi_free(cdi);
    for (size_t i = 0; i < edits.variable_count; i++)
        REQUIRE(!strchr("-", *edits.variables[i].key) && !strchr(edits.variables[i].key, '='));
    for (size_t i = 0; i < edits.device_count; i++)
        REQUIRE(*edits.devices[i].path == '/' && edits.devices[i].major > 0 && edits.devices[i].mode <= 0777);
    for (size_t i = 0; i < edits.mount_count; i++)
        REQUIRE(*edits.mounts[i].destination == '/' && *edits.mounts[i].type);
    for (size_t i = 0; i < edits.hook_count; i++)
        REQUIRE(*edits.hooks[i].path == '/' && edits.hooks[i].stage < TESS_HOOK_STAGES);
    return 0;
}
