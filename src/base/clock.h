/* clock.h: time, in microseconds. */
#pragma once

#include <stdint.h>

#define TESS_MILLISECOND INT64_C(1000)
#define TESS_SECOND INT64_C(1000000)

int64_t tess_monotonic_now(void); /* for durations and deadlines */
int64_t tess_wall_now(void);      /* since 1970, for timestamps that others read */

struct tess_timestamp {
    char text[40];
};

struct tess_timestamp tess_timestamp_seconds(int64_t wall); /* 2026-01-02T03:04:05Z */
struct tess_timestamp tess_timestamp_micros(int64_t wall);  /* 2026-01-02T03:04:05.000006Z */

/* Reads RFC 3339, with or without a fraction or an offset. Returns 0 or -EINVAL. */
int tess_timestamp_parse(const char *text, int64_t *wall);
