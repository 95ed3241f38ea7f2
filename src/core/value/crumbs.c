#include "core/value/crumbs.h"

#include <math.h>

#include "base/alloc.h"

static const double WEIGHT = 0.25;
/* The price is nil while CPU is ample, and switches on as forecast demand for CPU nears the supply. */
static const double STEEPNESS = 32;
static const double SMALL_POD_QUANTILE = 0.1;
static const double REACH = 3 * TESS_CARD_MILLI; /* the price fades by 1/e with this much usable GPU */
static const float REACH_STEP = 50;

static int by_cpu(const void *a, const void *b)
{
    return TESS_COMPARE((*(const struct tess_expected *const *)a)->shape.cpu,
                        (*(const struct tess_expected *const *)b)->shape.cpu);
}

static float small_pod_cpu(const struct tess_forecast *forecast)
{
    tess_autofree const struct tess_expected **kinds = tess_alloc(forecast->kind_count, sizeof *kinds);
    size_t count = 0;
    double seen = 0;
    for (size_t i = 0; i < forecast->kind_count; i++) {
        if (forecast->kinds[i].shape.devices == 0) {
            kinds[count++] = &forecast->kinds[i];
            seen += forecast->kinds[i].seen;
        }
    }
    qsort(kinds, count, sizeof *kinds, by_cpu);
    double smaller = 0;
    for (size_t i = 0; i < count; i++) {
        smaller += kinds[i]->seen;
        if (smaller >= SMALL_POD_QUANTILE * seen)
            return (float)kinds[i]->shape.cpu;
    }
    return 0;
}

void tess_crumbs_reprice(struct tess_crumbs *crumbs, const struct tess_forecast *forecast)
{
    double all_cpu = 1, gpu_pods_cpu = 0, milli = forecast->seen_milli + 1;
    for (size_t i = 0; i < forecast->kind_count; i++) {
        const struct tess_expected *kind = &forecast->kinds[i];
        all_cpu += kind->seen * (double)kind->shape.cpu;
        gpu_pods_cpu += kind->shape.devices > 0 ? kind->seen * (double)kind->shape.cpu : 0;
    }
    crumbs->crumb = small_pod_cpu(forecast);
    crumbs->cpu_per_milli = (float)(gpu_pods_cpu / milli);
    double pressure = fmin(1, all_cpu / milli * forecast->room / (forecast->free_cpu + 1));
    double price = WEIGHT * forecast->seen_milli / all_cpu * pow(pressure, STEEPNESS);
    double fade = exp(-REACH_STEP / REACH);
    for (size_t step = 0; step < TESS_CRUMB_REACH_STEPS; step++) {
        crumbs->price[step] = price > 1e-20 ? (float)price : 0; /* denormal floats are slow */
        price *= fade;
    }
}

float tess_crumbs_penalty(const struct tess_crumbs *crumbs, float free_cpu, float usable)
{
    float leftover = free_cpu - crumbs->cpu_per_milli * usable;
    int step = (int)(usable * (1 / REACH_STEP));
    if (leftover <= 0 || step >= TESS_CRUMB_REACH_STEPS)
        return 0;
    /* A larger leftover will be used, all but half a crumb on average. */
    return crumbs->price[step] * (leftover < crumbs->crumb ? leftover : crumbs->crumb / 2);
}
