#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t now_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * TESS_SECOND + now.tv_nsec / 1000;
}

int64_t tess_monotonic_now(void)
{
    return now_on(CLOCK_MONOTONIC);
}

int64_t tess_wall_now(void)
{
    return now_on(CLOCK_REALTIME);
}

struct tess_timestamp tess_timestamp_seconds(int64_t wall)
{
    struct tess_timestamp stamp = { 0 };
    time_t seconds = wall / TESS_SECOND;
    struct tm parts;
    strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    return stamp;
}

struct tess_timestamp tess_timestamp_micros(int64_t wall)
{
    struct tess_timestamp stamp = tess_timestamp_seconds(wall);
    size_t zone = strlen(stamp.text) - 1;
    snprintf(stamp.text + zone, sizeof stamp.text - zone, ".%06dZ", (int)(wall % TESS_SECOND));
    return stamp;
}

int tess_timestamp_parse(const char *text, int64_t *wall)
{
    struct tm parts = { 0 };
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest)
        return -EINVAL;
    int64_t micros = 0;
    if (*rest == '.')
        for (int64_t unit = TESS_SECOND / 10; isdigit((unsigned char)*++rest); unit /= 10)
            micros += (*rest - '0') * unit;
    struct tm zone = { 0 };
    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return -EINVAL;
    *wall = (timegm(&parts) - zone.tm_gmtoff) * TESS_SECOND + micros;
    return 0;
}
