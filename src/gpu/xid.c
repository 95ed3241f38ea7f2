#include "gpu/xid.h"

#include <stddef.h>

#include "base/macros.h"

/* Those for which NVIDIA's catalogue asks for a reset, a restart or a repair. An Xid that is not listed,
 * perhaps because it is newer than this table, moves no pod: a card that stops answering is noticed anyway.
 */
static const struct {
    unsigned first, last;
    const char *fault;
} faults[] = {
    { 46, 46, "it stopped processing" },
    { 48, 48, "double-bit ECC error" },
    { 54, 54, "auxiliary power is not connected" },
    { 62, 62, "its micro-controller halted" },
    { 64, 64, "bad memory could not be remapped" },
    { 74, 74, "NVLink error" },
    { 79, 79, "it has fallen off the bus" },
    { 95, 95, "uncontained memory error" },
    { 109, 109, "a context switch timed out" },
    { 110, 110, "security fault" },
    { 119, 119, "its system processor timed out" },
    { 120, 120, "its system processor failed" },
    { 136, 136, "link training failed" },
    { 140, 140, "unrecovered ECC error" },
    { 143, 143, "it failed to initialise" },
    { 144, 150, "NVLink error" },
    { 151, 151, "key rotation failed" },
    { 155, 155, "NVLink error" },
    { 156, 156, "a part of it was retired" },
    { 158, 158, "fatal timeout" },
};

const char *tess_xid_hardware_fault(unsigned xid)
{
    for (size_t i = 0; i < TESS_COUNT(faults); i++)
        if (xid >= faults[i].first && xid <= faults[i].last)
            return faults[i].fault;
    return NULL;
}
