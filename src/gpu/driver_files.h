/* driver_files.h: where NVIDIA's driver keeps its files.
 *
 * A root is a folder, as we see it, that holds the driver's usr/lib and usr/bin. It may be the host's own
 * root: a driver that the GPU Operator has put beneath it is then preferred. */
#pragma once

#include <stdbool.h>

#define TESS_OPERATOR_DRIVER_ROOT "/run/nvidia/driver"
#define TESS_NVML_LIBRARY "libnvidia-ml.so.1"
#define TESS_MPS_PROCESS_NAME "nvidia-cuda-mps" /* the daemon's and the server's, as the kernel cuts them */

/* The file's path, for the caller to free; NULL if it is not there, or the root is NULL. */
char *tess_driver_library(const char *root, const char *name);
char *tess_driver_program(const char *root, const char *name);

bool tess_has_operator_driver(const char *host_root);
