/* device.h: what the parts of the simulated libnvidia-ml.so.1 share. */
#pragma once

#include "machine/description.h"
#include "nvml_api.h"

/* Checks that NVML is initialised, that the handle is one of its own and that there is somewhere to answer.
 */
sim_nvml_result sim_nvml_check(sim_nvml_device *device, const void *answer);

unsigned sim_nvml_card(sim_nvml_device *device); /* of a handle that has been checked */

/* Returns from the calling function unless the call succeeds. */
#define SIM_NVML_TRY(call)                    \
    do {                                      \
        const sim_nvml_result tried = (call); \
        if (tried != SIM_NVML_SUCCESS)        \
            return tried;                     \
    } while (0)
