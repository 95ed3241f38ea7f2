#include "run/sizes.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/quantity.h"

#define DECIMAL "0123456789."
#define LARGEST_SIZE (INT64_C(16) << 40)

/* 8GB, 8g, 8GiB and "8 Gi" all mean 8Gi. */
static int suggest_size(const char *text, struct tess_error *err)
{
    int digits = (int)strspn(text, DECIMAL);
    const char *unit = text + digits + (text[digits] == ' ');
    bool one_point = strchr(text, '.') == strrchr(text, '.');
    if (digits > 0 && one_point && *unit && strchr("KMGT", toupper((unsigned char)*unit))) {
        const char *rest = unit + 1 + (tolower((unsigned char)unit[1]) == 'i');
        if (!*rest || strcasecmp(rest, "b") == 0)
            return tess_fail(err, -EINVAL, "that is not a Kubernetes size; write %.*s%ci", digits, text,
                             toupper((unsigned char)*unit));
    }
    return tess_fail(err, -EINVAL, "use a size above 0 such as 512Mi or 8Gi");
}

int tess_size_argument(const char *text, int64_t *bytes, struct tess_error *err)
{
    int64_t size = INT64_MAX;
    if (tess_quantity_parse(text, &size) == -EINVAL)
        return suggest_size(text, err);
    char last = text[strlen(text) - 1];
    if (strchr("mun", last)) /* thousandths of a byte, and less */
        return suggest_size(text, err);
    if (size > 0 && !isalpha((unsigned char)last))
        return tess_fail(err, -EINVAL, "that has no unit; use a size such as 512Mi or 8Gi");
    if (size > LARGEST_SIZE)
        return tess_fail(err, -ERANGE, "that is over 16Ti, more than any GPU has; check its unit");
    *bytes = size;
    return 0;
}

int tess_fraction_argument(const char *text, int64_t *billionths, struct tess_error *err)
{
    char *end = NULL;
    double fraction = strtod(text, &end);
    if (*end || text[strspn(text, DECIMAL "eE+-")] || fraction <= 0 || fraction > 1)
        return tess_fail(err, -EINVAL, "use a number above 0 and at most 1, such as 0.25");
    /* Integers from here on, or 0.29 of 100 would be 28. */
    *billionths = TESS_MAX(llround(fraction * (double)TESS_BILLION), 1);
    return 0;
}
