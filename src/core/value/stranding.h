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
    float shut_out[2][TESS_STRANDING_ROWS + 1];
    float rows_per_unit[2];
    size_t columns;
};

/* For the pods expected on cards of those models, which have that much memory. */
void tess_stranding_tabulate(struct tess_stranding *stranding, const struct tess_forecast *forecast,
                             struct tess_node_limits limits, tess_model_set models, int32_t card_mib);
void tess_stranding_free(struct tess_stranding *stranding);

struct tess_stranded {
    float lost;     /* in thousandths of a card */
    float shut_out; /* the share of slices that do not fit the node at all */
};

/* For a node with that much CPU and memory free, and that many thousandths of a card usable. */
static inline struct tess_stranded tess_stranded(const struct tess_stranding *stranding, const float free[2],
                                                 float usable)
{
    float position = usable * (1.0F / TESS_STRANDING_STEP);
    int column = (int)position;
    struct tess_stranded worst = { 0 };
    for (int resource = 0; resource < 2; resource++) {
        int row = (int)(free[resource] * stranding->rows_per_unit[resource]);
        const float *cell = &stranding->tables[resource][(size_t)row * stranding->columns + (size_t)column];
        float lost = cell[0] + (position - (float)column) * (cell[1] - cell[0]);
        worst.lost = TESS_MAX(worst.lost, lost);
        worst.shut_out = TESS_MAX(worst.shut_out, stranding->shut_out[resource][row]);
    }
    return worst;
}
