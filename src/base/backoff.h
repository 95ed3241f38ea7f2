/* backoff.h: delays that double after each failure, with jitter so that clients do not return together. */
#pragma once

#include <stdint.h>

struct tess_backoff {
    int64_t first;
    int64_t longest;
    int failures; /* set it to 0 after a success */
};

/* Counts a failure and gives the time to wait. */
int64_t tess_backoff_next(struct tess_backoff *backoff);

/* Between the delay and a quarter more. */
int64_t tess_jitter(int64_t delay);

/* From the kernel, for names and identities that must differ between processes. */
uint64_t tess_entropy(void);
