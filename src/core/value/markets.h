/* markets.h: a slice of 20Gi is a quarter of one card and nearly all of another, so each size of card has its
 * own remainder prices and stranding table. While all requests are portions, one market serves every card. */
#pragma once

#include "core/value/remainders.h"
#include "core/value/stranding.h"

enum {
    TESS_MAX_MARKETS = 8 /* further sizes join the nearest */
};

struct tess_market {
    tess_model_set models;
    int32_t card_mib;
    struct tess_remainders remainders;
    struct tess_stranding stranding;
};

struct tess_markets {
    struct tess_market items[TESS_MAX_MARKETS];
    size_t count;
    struct tess_market *of_model[TESS_MODEL_SLOTS]; /* for the models that have cards */
};

/* Sorts the forecast's models into markets. Returns true if any market is new or has other models than
 * before; the stranding tables must then be made again. */
bool tess_markets_arrange(struct tess_markets *markets, const struct tess_forecast *forecast);

void tess_markets_reprice(struct tess_markets *markets, const struct tess_forecast *forecast,
                          const float *weights, const struct tess_cluster *cluster);
void tess_markets_tabulate(struct tess_markets *markets, const struct tess_forecast *forecast,
                           struct tess_node_limits limits);
void tess_markets_free(struct tess_markets *markets);
