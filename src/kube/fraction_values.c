#include "kube/fraction_values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "core/node.h"
#include "kube/names.h"
#include "kube/selectors.h"

enum {
    PORTION_LIMIT_DECIMALS = 5
};

struct tess_annotation tess_annotation_unless_blank(yyjson_val *annotations, const char *key)
{
    yyjson_val *value = yyjson_obj_get(annotations, key);
    bool blank = !value || yyjson_is_null(value) || yyjson_equals_str(value, "");
    return (struct tess_annotation){ blank ? NULL : key, value };
}

static int refuse(struct tess_annotation annotation, const char *fix, struct tess_error *err)
{
    struct tess_json_scratch scratch;
    return tess_fail(err, -EINVAL, "annotation %s is \"%.40s\": %s", annotation.key,
                     tess_label_text(annotation.value, &scratch), fix);
}

int tess_read_portion(struct tess_annotation annotation, struct tess_size *size, struct tess_error *err)
{
    if (!annotation.key)
        return 0;
    struct tess_json_scratch scratch;
    const char *text = tess_label_text(annotation.value, &scratch);
    char *end = NULL;
    double portion = strtod(text, &end);
    bool is_number = end != text && !*end && !isspace((unsigned char)*text);
    if (is_number && portion >= 1)
        return refuse(annotation,
                      "use a number above 0 and below 1, such as 0.5; for whole GPUs remove it and set the "
                      "resource limit nvidia.com/gpu",
                      err);
    if (!is_number || !(portion > 0))
        return refuse(annotation, "use a number above 0 and below 1, such as 0.5", err);
    double billionths = fmin(fmax(round(portion * TESS_WHOLE_PORTION), 1), TESS_WHOLE_PORTION - 1);
    *size = (struct tess_size){ TESS_SIZE_PORTION, (int32_t)billionths };
    return 0;
}

int tess_read_portion_limit(struct tess_annotation annotation, struct tess_size *size, struct tess_error *err)
{
    struct tess_json_scratch scratch;
    const char *point = annotation.key ? strchr(tess_label_text(annotation.value, &scratch), '.') : NULL;
    if (point && strlen(point + 1) > PORTION_LIMIT_DECIMALS)
        return refuse(annotation, "use at most 5 digits after the point", err);
    return tess_read_portion(annotation, size, err);
}

static int accept_mib(struct tess_annotation annotation, int64_t mib, struct tess_size *size,
                      struct tess_error *err)
{
    if (mib > TESS_MAX_CARD_MIB)
        return refuse(annotation, "that is over 16Ti, more than any GPU has; check its unit", err);
    *size = (struct tess_size){ TESS_SIZE_MIB, (int32_t)mib };
    return 0;
}

int tess_read_mib(struct tess_annotation annotation, struct tess_size *size, struct tess_error *err)
{
    if (!annotation.key)
        return 0;
    struct tess_json_scratch scratch;
    int64_t mib = INT64_MAX;
    if (tess_integer_parse(tess_label_text(annotation.value, &scratch), &mib) == -EINVAL || mib == 0)
        return refuse(annotation, "use a whole number of MiB above 0 with no unit, such as 4096 for 4Gi",
                      err);
    return accept_mib(annotation, mib, size, err);
}

int tess_read_quantity(struct tess_annotation annotation, struct tess_size *size, struct tess_error *err)
{
    if (!annotation.key)
        return 0;
    struct tess_json_scratch scratch;
    int64_t bytes = INT64_MAX;
    if (tess_quantity_parse(tess_label_text(annotation.value, &scratch), &bytes) == -EINVAL || bytes == 0)
        return refuse(annotation, "use a size above 0 such as 512Mi or 40Gi", err);
    if (bytes < TESS_MIB)
        return refuse(annotation,
                      "that is under 1Mi (a bare number means bytes, and m thousandths of one): use a size "
                      "such as 512Mi or 40Gi",
                      err);
    return accept_mib(annotation, (bytes - 1) / TESS_MIB + 1, size, err);
}

int tess_read_quantity_with_unit(struct tess_annotation annotation, struct tess_size *size,
                                 struct tess_error *err)
{
    struct tess_json_scratch scratch;
    const char *text = annotation.key ? tess_label_text(annotation.value, &scratch) : "";
    if (*text && !isalpha((unsigned char)text[strlen(text) - 1]))
        return refuse(annotation, "use a size with a unit, such as 8192Mi or 8Gi", err);
    return tess_read_quantity(annotation, size, err);
}

int tess_read_device_count(struct tess_annotation annotation, int32_t *devices, struct tess_error *err)
{
    if (!annotation.key)
        return 0;
    struct tess_json_scratch scratch;
    int64_t count = 0;
    if (tess_integer_parse(tess_label_text(annotation.value, &scratch), &count) < 0 || count < 1 ||
        count > TESS_MAX_CARDS)
        return refuse(annotation, "use a whole number from 1 to 64", err);
    *devices = (int32_t)count;
    return 0;
}

int tess_read_mode(struct tess_annotation annotation, enum tess_compute_mode *mode, struct tess_error *err)
{
    if (!annotation.key)
        return 0;
    const char *text = tess_json_string(annotation.value);
    text += strspn(text, " \t\r\n");
    tess_autofree char *trimmed = tess_strdup(text);
    for (size_t end = strlen(trimmed); end > 0 && isspace((unsigned char)trimmed[end - 1]); end--)
        trimmed[end - 1] = '\0';
    if (tess_compute_mode_parse(trimmed, mode) < 0)
        return refuse(annotation, "use time-slicing or sm-sharing", err);
    return 0;
}

int tess_read_compute_percent(yyjson_val *annotations, int *percent, struct tess_error *err)
{
    struct tess_annotation annotation =
        tess_annotation_unless_blank(annotations, TESS_COMPUTE_PERCENT_ANNOTATION);
    struct tess_json_scratch scratch;
    int64_t value = 0;
    if (annotation.key && (tess_integer_parse(tess_label_text(annotation.value, &scratch), &value) < 0 ||
                           value < 1 || value > 100))
        return refuse(annotation, "use a whole number from 1 to 100, such as 25", err);
    *percent = (int)value;
    return 0;
}
