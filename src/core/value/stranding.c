/* Imagine the node filled with pods of one kind, drawn by its share of GPU demand. If q is the chance that
 * the resource runs out before some part of the GPU is reached, that part counts as lost with weight LOSS x
 * q^6. The power is there because the scheduler does not draw at random: a poor node can wait for frugal
 * pods. */
#include "core/value/stranding.h"

#include <math.h>

#include "base/alloc.h"

static const double LOSS = 0.5;

/* One kind of one-GPU pod. */
struct appetite {
    double amount[2];
    double milli;
    double share;
};

static size_t list_appetites(const struct tess_forecast *forecast, tess_model_set models, int32_t card_mib,
                             struct appetite *appetites)
{
    size_t count = 0;
    double total = 0;
    for (size_t i = 0; i < forecast->kind_count; i++) {
        const struct tess_shape *shape = &forecast->kinds[i].shape;
        if (shape->devices != 1 || !(shape->models & models))
            continue;
        double milli = tess_size_milli(shape->size, card_mib);
        double share = forecast->kinds[i].seen * tess_forecast_share(forecast, shape, models) * milli;
        appetites[count++] = (struct appetite){ { (double)shape->cpu, (double)shape->memory }, milli, share };
        total += share;
    }
    for (size_t i = 0; i < count; i++)
        appetites[i].share /= total;
    return count;
}

/* stops[c] is the share of demand that gets no further than column c. */
static void fill_row(float *row, const double *stops, size_t columns)
{
    double q = 0, lost = 0;
    for (size_t column = 0; column < columns; column++) {
        row[column] = (float)lost;
        q += stops[column];
        double cubed = q * q * q;
        lost += LOSS * TESS_STRANDING_STEP * cubed * cubed;
    }
}

void tess_stranding_tabulate(struct tess_stranding *stranding, const struct tess_forecast *forecast,
                             struct tess_node_limits limits, tess_model_set models, int32_t card_mib)
{
    tess_autofree struct appetite *appetites = tess_alloc(forecast->kind_count, sizeof *appetites);
    size_t count = list_appetites(forecast, models, card_mib, appetites);
    size_t columns = stranding->columns = (size_t)limits.cards * TESS_CARD_MILLI / TESS_STRANDING_STEP + 2;
    tess_autofree double *stops = tess_alloc(columns, sizeof *stops);
    for (int resource = 0; resource < 2; resource++) {
        double per_row = ceil((double)TESS_MAX(limits.amount[resource], 1) / TESS_STRANDING_ROWS);
        stranding->rows_per_unit[resource] = (float)(1 / per_row);
        float *table = stranding->tables[resource] =
            tess_resize(stranding->tables[resource], (TESS_STRANDING_ROWS + 1) * columns, sizeof *table);
        for (size_t row = 0; row <= TESS_STRANDING_ROWS; row++) {
            memset(stops, 0, columns * sizeof *stops);
            for (size_t i = 0; i < count; i++) {
                if (appetites[i].amount[resource] <= 0)
                    continue;
                double pods =
                    (double)(int64_t)fmin((double)row * per_row / appetites[i].amount[resource], 1e9);
                double column = pods * appetites[i].milli / TESS_STRANDING_STEP + 0.5;
                if (column < (double)columns)
                    stops[(size_t)column] += appetites[i].share;
            }
            fill_row(&table[row * columns], stops, columns);
        }
    }
}

void tess_stranding_free(struct tess_stranding *stranding)
{
    free(stranding->tables[0]);
    free(stranding->tables[1]);
}
