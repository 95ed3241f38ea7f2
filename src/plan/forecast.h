/* forecast.h: what a strategy would do with a scenario, beside giving each pod whole GPUs. No I/O.
 *
 *     tess_autoforecast forecast = { 0 };
 *     tess_forecast_run(&forecast, &scenario, (struct tess_forecast_options){ .replay = true });
 *
 * The baseline (baseline.h) gets exactly the pods that the strategy placed. */
#pragma once

#include "plan/trial.h"

struct tess_forecast_options {
    struct tess_placer_options placer;
    bool replay;      /* pods arrive and leave at their times; otherwise in order, and for good */
    bool no_baseline; /* for callers that compare strategies: its figures stay 0 */
};

struct tess_fate {
    const struct tess_node *node; /* NULL if the pod was not placed */
    tess_card_set cards;
    const char *reason; /* if it was not; equal reasons are one pointer */
};

struct tess_demand_curve {
    struct tess_need peak;        /* without a replay, that is the end */
    double mean_gpus, mean_nodes; /* over a replay's time */
};

struct tess_forecast {
    const struct tess_scenario *scenario;
    struct tess_forecast_options options; /* with the strategy filled in */
    struct tess_fate *fates;              /* for each of the scenario's pods */
    size_t placed;
    struct tess_demand_curve ours, baseline;
    size_t baseline_added_nodes;
    int64_t start, end, peak_time; /* of a replay, in the scenario's seconds */

    struct tess_trial trial; /* as it stood at the end, or when a replay first used the most GPUs */
    struct tess_map reasons;
};

/* The scenario must outlive the forecast. Kept pods give up their holders to it, so a scenario that has any
 * can be run only once, and not as a replay. */
void tess_forecast_run(struct tess_forecast *forecast, struct tess_scenario *scenario,
                       struct tess_forecast_options options);

void tess_forecast_free(struct tess_forecast *forecast);
#define tess_autoforecast tess_cleanup(tess_forecast_free) struct tess_forecast
