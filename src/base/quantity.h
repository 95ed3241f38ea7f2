/* quantity.h: Kubernetes quantities (500m, 40Gi, 1e3) and plain integers, read exactly. */
#pragma once

#include <stdint.h>

#define TESS_MIB (INT64_C(1) << 20)

/* These return 0, -EINVAL for bad syntax or a negative value, or -ERANGE, and write only on success.
 * Quantities round up, as Kubernetes does. */
int tess_quantity_parse(const char *text, int64_t *units);
int tess_quantity_parse_milli(const char *text, int64_t *thousandths);
int tess_integer_parse(const char *text, int64_t *value); /* decimal digits only */

struct tess_quantity_text {
    char text[32];
};

struct tess_quantity_text tess_bytes_text(int64_t bytes);       /* exact, largest unit: 2Gi, 15001Mi, 1000 */
struct tess_quantity_text tess_bytes_rounded(int64_t bytes);    /* for people, rounded down: 14.6Gi */
struct tess_quantity_text tess_milli_text(int64_t thousandths); /* 2, 0.5, 11.908 */
