/* macros.h: the few language helpers that every folder uses. */
#pragma once

#define TESS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TESS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TESS_MAX(a, b) ((a) > (b) ? (a) : (b))

#define TESS_UNUSED __attribute__((unused))
#define TESS_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* Calls function(&variable) when the variable leaves its scope. Initialise it at the declaration. */
#define tess_cleanup(function) __attribute__((cleanup(function)))

/* -1, 0 or 1, for qsort. */
#define TESS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
