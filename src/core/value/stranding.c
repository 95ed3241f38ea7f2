/* Imagine the node filled with pods of one kind, drawn by its share of GPU demand. If q is the chance that
 * the resource runs out before some part of the GPU is reached, that part counts as lost with weight loss x
 * q^power.
 *
 * The power is there because the scheduler does not draw at random: a poor node can wait for frugal pods.
 * That works well when a few large pods fill it, and badly when it takes dozens, so both numbers slide with
 * the typical pod's share of a card. */
#include "core/value/stranding.h"

#include <math.h>

#include "base/alloc.h"

static const double SMALL_POD_LOSS = 1;
static const double LARGE_POD_LOSS = 0.4;
static const double SMALL_POD_POWER = 1.5;
static const double LARGE_POD_POWER = 7;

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
static void fill_row(float *row, const double *stops, size_t columns, double pod_size)
{
    double loss = SMALL_POD_LOSS + pod_size * (LARGE_POD_LOSS - SMALL_POD_LOSS);
    double power = SMALL_POD_POWER + pod_size * (LARGE_POD_POWER - SMALL_POD_POWER);
    double q = 0, weight = 0, lost = 0;
    for (size_t column = 0; column < columns; column++) {
        row[column] = (float)lost;
        q += stops[column];
        if (stops[column] > 0)
            weight = loss * pow(q, power);
        lost += TESS_STRANDING_STEP * weight;
    }
}

static float share_shut_out(const struct appetite *appetites, size_t count, int resource, double free)
{
    double slices = 0, shut_out = 0;
    for (size_t i = 0; i < count; i++) {
        double share = appetites[i].milli < TESS_CARD_MILLI ? appetites[i].share : 0;
        slices += share;
        shut_out += appetites[i].amount[resource] > free ? share : 0;
    }
    return slices > 0 ? (float)(shut_out / slices) : 0;
}

void tess_stranding_tabulate(struct tess_stranding *stranding, const struct tess_forecast *forecast,
                             struct tess_node_limits limits, tess_model_set models, int32_t card_mib)
{
    tess_autofree struct appetite *appetites = tess_alloc(forecast->kind_count, sizeof *appetites);
    size_t count = list_appetites(forecast, models, card_mib, appetites);
    double pod_size = 0;
    for (size_t i = 0; i < count; i++)
        pod_size += appetites[i].share * fmin(appetites[i].milli / TESS_CARD_MILLI, 1);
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
            fill_row(&table[row * columns], stops, columns, pod_size);
            stranding->shut_out[resource][row] =
                share_shut_out(appetites, count, resource, (double)row * per_row);
        }
    }
}

void tess_stranding_free(struct tess_stranding *stranding)
{
    free(stranding->tables[0]);
    free(stranding->tables[1]);
}
