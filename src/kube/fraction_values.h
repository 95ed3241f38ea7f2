/* fraction_values.h: the value of one GPU annotation. Each error names the annotation and the fix. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "core/request.h"

struct tess_annotation {
    const char *key; /* NULL: the pod does not have it */
    yyjson_val *value;
};

/* An empty value counts as absent, as in KAI, so that a template can leave it blank. */
struct tess_annotation tess_annotation_unless_blank(yyjson_val *annotations, const char *key);

/* For an absent annotation each returns 0 and writes nothing. */
int tess_read_portion(struct tess_annotation annotation, struct tess_size *size, struct tess_error *err);
int tess_read_portion_limit(struct tess_annotation annotation, struct tess_size *size,
                            struct tess_error *err);
int tess_read_mib(struct tess_annotation annotation, struct tess_size *size, struct tess_error *err);
int tess_read_quantity(struct tess_annotation annotation, struct tess_size *size, struct tess_error *err);
int tess_read_quantity_with_unit(struct tess_annotation annotation, struct tess_size *size,
                                 struct tess_error *err);
int tess_read_device_count(struct tess_annotation annotation, int32_t *devices, struct tess_error *err);
int tess_read_mode(struct tess_annotation annotation, enum tess_compute_mode *mode, struct tess_error *err);

/* The pod's cap on its sm-sharing containers' compute, from 1 to 100; 0 if it has none. */
int tess_read_compute_percent(yyjson_val *annotations, int *percent, struct tess_error *err);
