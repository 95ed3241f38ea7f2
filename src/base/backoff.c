#include "base/backoff.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"

uint64_t tess_entropy(void)
{
    uint64_t value = 0;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value)
        return value;
    struct tess_random fallback = { (uint64_t)tess_wall_now() ^ ((uint64_t)getpid() << 40) };
    return tess_random_next(&fallback);
}

int64_t tess_jitter(int64_t delay)
{
    return delay + (int64_t)(tess_entropy() % (uint64_t)(delay / 4 + 1));
}

int64_t tess_backoff_next(struct tess_backoff *backoff)
{
    int64_t delay = backoff->first;
    for (int i = 0; i < backoff->failures && delay < backoff->longest; i++)
        delay *= 2;
    backoff->failures++;
    return tess_jitter(TESS_MIN(delay, backoff->longest));
}
