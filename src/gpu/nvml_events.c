/* The errors that the driver announces. */
#include <errno.h>
#include <limits.h>

#include "gpu/nvml_abi.h"

enum {
    DOUBLE_BIT_ECC_XID = 48
};

static enum result watch(struct tess_nvml *nvml, unsigned index)
{
    struct device *device = NULL;
    unsigned long long types = 0;
    enum result result = nvml->wait ? nvml->device(index, &device) : FUNCTION_NOT_FOUND;
    if (result == SUCCESS)
        result = OPTIONAL_CALL(nvml->event_types, device, &types);
    types &= XID_EVENT | DOUBLE_BIT_ECC_EVENT;
    if (result == SUCCESS && !types)
        return NOT_SUPPORTED;
    if (result == SUCCESS && !nvml->events)
        result = OPTIONAL_CALL(nvml->create_events, &nvml->events);
    if (result == SUCCESS)
        result = OPTIONAL_CALL(nvml->register_events, device, types, nvml->events);
    if (result == SUCCESS)
        nvml->watched[index] = device;
    return result;
}

int tess_nvml_watch_card(struct tess_nvml *nvml, unsigned index, struct tess_error *err)
{
    return tess_nvml_check(index < TESS_NVML_MAX_CARDS ? watch(nvml, index) : INVALID_ARGUMENT,
                           "asking for its Xid errors", err);
}

int tess_nvml_wait_for_xid(struct tess_nvml *nvml, unsigned milliseconds, unsigned *index, unsigned *xid,
                           struct tess_error *err)
{
    struct device_event event = { 0 };
    enum result result = nvml->events ? nvml->wait(nvml->events, &event, milliseconds) : INVALID_ARGUMENT;
    if (tess_nvml_check(result, "waiting for Xid errors", err) < 0)
        return tess_error_code(err);
    /* By its handle, since a card that has just fallen off the bus no longer tells its UUID. */
    for (unsigned i = 0; event.device && i < TESS_NVML_MAX_CARDS; i++) {
        if (nvml->watched[i] == event.device) {
            *index = i;
            *xid = event.event_type == DOUBLE_BIT_ECC_EVENT ? DOUBLE_BIT_ECC_XID
                                                            : (unsigned)TESS_MIN(event.event_data, UINT_MAX);
            return 0;
        }
    }
    return tess_fail(err, -EIO, "NVML sent an event of a GPU that was not asked about");
}
