/* random.h: SplitMix64, for jitter and for seeded tests and benchmarks. Not for secrets. */
#pragma once

#include <stdint.h>

struct tess_random {
    uint64_t state; /* the seed, to begin with */
};

uint64_t tess_random_next(struct tess_random *random);
uint64_t tess_random_below(struct tess_random *random, uint64_t bound); /* bound > 0 */
double tess_random_unit(struct tess_random *random);                    /* in [0, 1) */
