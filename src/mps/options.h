/* options.h: the settings of `tessera mps`. Folders have the same paths for us, the agent and the runtime. */
#pragma once

#include <stdint.h>

struct tess_mps_options {
    const char *run_folder, *pipe_folder;
    const char *shm_folder;      /* the host's folder that is our /dev/shm; or NULL */
    const char *control_program; /* or NULL */
    const char *driver_root;     /* see gpu/driver_files.h; or NULL */
    const char *listen;          /* or NULL */
    int64_t idle_time, check_interval;
};
