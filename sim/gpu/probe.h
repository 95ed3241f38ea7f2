/* probe.h: what a test can learn about a simulated card past any limiter. Both libraries export these, and
 * need no initialisation for them. `card` counts the lines of FOLDER/cards from 0. */
#pragma once

#include <stdint.h>

#define SIM_EXPORT __attribute__((visibility("default")))

/* Each gives -1 if there is no such card. */
SIM_EXPORT int64_t sim_gpu_used_bytes(unsigned card); /* held by living processes, contexts included */
SIM_EXPORT int64_t sim_gpu_peak_bytes(unsigned card); /* the most that they have held at one instant */
SIM_EXPORT int64_t sim_gpu_reset_peak(unsigned card); /* lowers the peak to what is held now, and gives it */
