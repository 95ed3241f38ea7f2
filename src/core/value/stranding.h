/* stranding.h: how much of a node's free GPU will go unused because its CPU or memory runs out first. */
#pragma once

#include "core/value/forecast.h"

enum {
    TESS_STRANDING_ROWS = 512, /* by free CPU, or free memory */
    TESS_STRANDING_STEP = 50,  /* thousandths of a card between columns */
};

/* The largest of each among the nodes with GPUs. */
struct tess_node_limits {
    int64_t amount[2]; /* TESS_CPU, TESS_MEMORY */
    int64_t cards;
};

/* A zeroed value is ready to be tabulated. */
struct tess_stranding {
    float *tables[2];
    float rows_per_unit[2];
    size_t columns;
};

/* For the pods expected on cards of those models, which have that much memory. */
void tess_stranding_tabulate(struct tess_stranding *stranding, const struct tess_forecast *forecast,
                             struct tess_node_limits limits, tess_model_set models, int32_t card_mib);
void tess_stranding_free(struct tess_stranding *stranding);

/* The loss out of `usable` thousandths of a card, with those amounts of CPU and memory free. */
static inline float tess_stranded(const struct tess_stranding *stranding, const float free[2], float usable)
{
    float position = usable * (1.0F / TESS_STRANDING_STEP), worst = 0;
    int column = (int)position;
    for (int resource = 0; resource < 2; resource++) {
        int row = (int)(free[resource] * stranding->rows_per_unit[resource]);
        const float *cell = &stranding->tables[resource][(size_t)row * stranding->columns + (size_t)column];
        float lost = cell[0] + (position - (float)column) * (cell[1] - cell[0]);
        worst = TESS_MAX(worst, lost);
    }
    return worst;
}
