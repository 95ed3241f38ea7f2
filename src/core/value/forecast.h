/* forecast.h: the supply of GPUs and the demand expected for it. Every price starts from here. Amounts of GPU
 * are in thousandths of a card. */
#pragma once

#include "core/demand.h"

/* One kind of pod, as it would meet this cluster. */
struct tess_expected {
    struct tess_shape shape; /* its models are those that exist, are allowed, and are large enough */
    double seen;
    double milli;      /* over all its devices, on a typical card */
    bool names_models; /* its rules shut some out */
};

/* All the cards of one model. */
struct tess_supply {
    int32_t capacity_mib; /* 0 if unknown */
    int32_t cards;
    double room; /* free, and of use to the pods expected */
};

struct tess_forecast {
    struct tess_supply supply[TESS_MODEL_SLOTS];
    tess_model_set models; /* those that have cards */
    int64_t cards, idle_cards;
    double room;
    double free_cpu; /* on nodes of any kind */

    struct tess_expected *kinds; /* leaving out those that no card could serve */
    size_t kind_count;
    double seen_pods;
    double seen_milli;
    double sized_share; /* of that, the part asked for by memory size */
    double future;      /* arrivals to come for each one seen */
};

/* Fills in the demand side from the supply side, which the caller has counted. */
void tess_forecast_demand(struct tess_forecast *forecast, const struct tess_demand *demand);

/* The part of a kind's pods expected on those models. */
double tess_forecast_share(const struct tess_forecast *forecast, const struct tess_shape *shape,
                           tess_model_set models);

/* What a card of each model is worth, where an ordinary card is 1. */
void tess_forecast_model_weights(const struct tess_forecast *forecast, float weights[TESS_MODEL_SLOTS]);
