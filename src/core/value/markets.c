#include "core/value/markets.h"

#include <math.h>
#include <stdlib.h>

/* Slices lean toward the market where they are cheapest, by this power of the price. A price counts as no
 * less than a part of the slice's size, since one that is free now would not stay so if all came. */
static const double CHOOSINESS = 0.7;
static const double PRICE_FLOOR = 0.2;

struct grouping {
    size_t count;
    int32_t card_mib[TESS_MAX_MARKETS];
    tess_model_set models[TESS_MAX_MARKETS];
};

static void join_group(struct grouping *groups, size_t model, int32_t card_mib)
{
    size_t nearest = 0;
    for (size_t i = 1; i < groups->count; i++)
        if (abs(groups->card_mib[i] - card_mib) < abs(groups->card_mib[nearest] - card_mib))
            nearest = i;
    if (groups->count == 0 || (groups->card_mib[nearest] != card_mib && groups->count < TESS_MAX_MARKETS)) {
        nearest = groups->count++;
        groups->card_mib[nearest] = card_mib;
    }
    groups->models[nearest] |= TESS_BIT(model);
}

bool tess_markets_arrange(struct tess_markets *markets, const struct tess_forecast *forecast)
{
    struct grouping groups = { 0 };
    TESS_EACH_BIT (m, forecast->models)
        join_group(&groups, m, forecast->sized_share > 0 ? forecast->supply[m].capacity_mib : 0);
    bool changed = groups.count != markets->count;
    for (size_t i = 0; i < groups.count; i++) {
        struct tess_market *market = &markets->items[i];
        if (i >= markets->count || market->card_mib != groups.card_mib[i]) {
            tess_remainders_reset(&market->remainders);
            changed = true;
        }
        changed |= market->models != groups.models[i];
        market->models = groups.models[i];
        market->card_mib = groups.card_mib[i];
        TESS_EACH_BIT (m, market->models)
            markets->of_model[m] = market;
    }
    markets->count = groups.count;
    return changed;
}

/* Splits one kind's slices among the markets: by their room, leaning toward where the slice is cheapest. */
static void share_out(const struct tess_markets *markets, const struct tess_forecast *forecast,
                      const struct tess_expected *kind, const float *weights,
                      double slices[][TESS_REMAINDER_SIZES])
{
    double shares[TESS_MAX_MARKETS] = { 0 }, total = 0;
    for (size_t i = 0; i < markets->count; i++) {
        const struct tess_market *market = &markets->items[i];
        int size = tess_size_milli(kind->shape.size, market->card_mib);
        tess_model_set models = market->models & kind->shape.models;
        if (!models || size > TESS_CARD_MILLI)
            continue;
        double price =
            weights[__builtin_ctzll(models)] * (market->remainders.slice_price[size] + PRICE_FLOOR * size);
        shares[i] = tess_forecast_share(forecast, &kind->shape, models) * pow(price, -CHOOSINESS);
        total += shares[i];
    }
    for (size_t i = 0; i < markets->count; i++) {
        int size = tess_size_milli(kind->shape.size, markets->items[i].card_mib);
        if (size < TESS_CARD_MILLI && shares[i] > 0)
            slices[i][size] +=
                kind->seen * forecast->future * (double)kind->shape.devices * shares[i] / total;
    }
}

void tess_markets_reprice(struct tess_markets *markets, const struct tess_forecast *forecast,
                          const float *weights, const struct tess_cluster *cluster)
{
    int open_cards[TESS_MAX_MARKETS][TESS_REMAINDER_SIZES] = { 0 };
    for (size_t i = 0; i < tess_cluster_node_slots(cluster); i++) {
        const struct tess_node *node = tess_cluster_node(cluster, i);
        TESS_EACH_BIT (c, node->open_cards & ~node->idle_cards) {
            const struct tess_card *card = &node->cards[c];
            open_cards[markets->of_model[tess_model_slot(card)] - markets->items][card->free_milli]++;
        }
    }
    double slices[TESS_MAX_MARKETS][TESS_REMAINDER_SIZES] = { 0 };
    for (size_t i = 0; i < forecast->kind_count; i++)
        share_out(markets, forecast, &forecast->kinds[i], weights, slices);
    for (size_t i = 0; i < markets->count; i++)
        tess_remainders_reprice(&markets->items[i].remainders, slices[i], open_cards[i]);
}

void tess_markets_tabulate(struct tess_markets *markets, const struct tess_forecast *forecast,
                           struct tess_node_limits limits)
{
    for (size_t i = 0; i < markets->count; i++) {
        struct tess_market *market = &markets->items[i];
        tess_stranding_tabulate(&market->stranding, forecast, limits, market->models, market->card_mib);
    }
}

void tess_markets_free(struct tess_markets *markets)
{
    for (size_t i = 0; i < TESS_MAX_MARKETS; i++)
        tess_stranding_free(&markets->items[i].stranding);
}
