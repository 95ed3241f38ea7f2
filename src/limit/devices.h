/* devices.h: which GPU a call is about. Ordinals depend on the environment, so everything is kept by UUID. */
#pragma once

#include "limit/gpus.h"

struct tess_place {
    struct tess_gpu *gpu;
    cu_device device;
    cu_handle context; /* NULL where none is involved */
};

/* Each returns the driver's own error if there is no such device, context or stream. */
cu_result tess_place_of_device(cu_device device, struct tess_place *place);
cu_result tess_place_of_thread(struct tess_place *place);
cu_result tess_place_of_stream(cu_handle stream, struct tess_place *place);

/* The stream that a _ptsz function means, in a form that means the same to every function. */
cu_handle tess_per_thread_stream(cu_handle stream);
bool tess_stream_is_capturing(cu_handle stream);

void tess_devices_after_fork(void);
