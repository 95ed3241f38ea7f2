#include "base/random.h"

uint64_t tess_random_next(struct tess_random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = random->state;
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

uint64_t tess_random_below(struct tess_random *random, uint64_t bound)
{
    return tess_random_next(random) % bound;
}

double tess_random_unit(struct tess_random *random)
{
    return (double)(tess_random_next(random) >> 11) * 0x1p-53;
}
