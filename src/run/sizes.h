/* sizes.h: sizes and fractions as people type them. An error says what to type instead. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define TESS_BILLION INT64_C(1000000000)

/* A Kubernetes quantity with a unit, or 0. */
int tess_size_argument(const char *text, int64_t *bytes, struct tess_error *err);

/* A decimal above 0 and at most 1. */
int tess_fraction_argument(const char *text, int64_t *billionths, struct tess_error *err);
