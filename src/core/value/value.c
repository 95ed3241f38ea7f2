/* Every node has a worth: how much future demand its free room is likely to serve. A pod goes where the
 * cluster loses the least.
 *
 *     worth = (remainders - stranding) x model weight + slot premiums - CPU crumbs + thrift
 *
 * Each term is priced in a file of its own from one forecast, which rests only on pods already seen. This
 * file adds the terms up. Worths only rank placements; nothing here is
 * accounting. */
#include "core/value/value.h"

#include "base/alloc.h"
#include "core/value/crumbs.h"
#include "core/value/markets.h"
#include "core/value/pace.h"
#include "core/value/slots.h"
#include "core/value/thrift.h"

/* Among equals, the fuller node. */
static const float FULLER_NODE_BIAS = 0.0001F;

/* A pod with no GPU strands none on a node that has none, so such nodes win whenever it is close. */
static const float NO_GPU_NODE_COST = -1;

/* The sums over a node's cards that its worth depends on. */
struct holdings {
    float remainders; /* weighted by model */
    float usable;
    int idle_cards;
    float free[2]; /* TESS_CPU, TESS_MEMORY */
};

struct appraisal {
    uint64_t version; /* of the node; 0 after repricing */
    struct holdings holdings;
    float worth;
    uint32_t model;
};

struct value {
    const struct tess_cluster *cluster;
    struct tess_forecast forecast;
    struct tess_node_limits limits;
    float model_weights[TESS_MODEL_SLOTS];
    struct tess_markets markets;
    struct tess_slots slots;
    struct tess_crumbs crumbs;
    struct tess_thrift thrift;
    struct appraisal *appraisals; /* by node index */

    uint64_t specs_version;
    struct tess_pace pace;
    uint64_t tabulate_at_arrival;
};

static void *create(const struct tess_cluster *cluster)
{
    struct value *value = TESS_NEW(struct value);
    value->cluster = cluster;
    return value;
}

static void destroy(void *state)
{
    struct value *value = state;
    tess_markets_free(&value->markets);
    free(value->forecast.kinds);
    free(value->appraisals);
    free(value);
}

/* Counts the cards of each model. Returns true if the stranding tables no longer suit the largest node. */
static bool survey_nodes(struct value *value)
{
    struct tess_forecast *forecast = &value->forecast;
    struct tess_node_limits limits = { 0 };
    memset(forecast->supply, 0, sizeof forecast->supply);
    forecast->models = 0;
    for (size_t i = 0; i < tess_cluster_node_slots(value->cluster); i++) {
        const struct tess_node *node = tess_cluster_node(value->cluster, i);
        for (int32_t c = 0; c < node->card_count; c++) {
            const struct tess_card *card = &node->cards[c];
            size_t model = tess_model_slot(card);
            forecast->models |= TESS_BIT(model);
            forecast->supply[model].cards++;
            forecast->supply[model].capacity_mib = card->size_known ? card->capacity_mib : 0;
        }
        limits.cards = TESS_MAX(limits.cards, node->card_count);
        for (int r = 0; r < 2 && node->card_count > 0; r++)
            limits.amount[r] = TESS_MAX(limits.amount[r], node->spec.allocatable.common[r]);
    }
    tess_slots_survey_nodes(&value->slots, value->cluster);
    bool changed = memcmp(&limits, &value->limits, sizeof limits) != 0;
    value->limits = limits;
    return changed;
}

static void measure_room(struct value *value)
{
    struct tess_forecast *forecast = &value->forecast;
    forecast->room = forecast->free_cpu = 0;
    forecast->cards = forecast->idle_cards = 0;
    TESS_EACH_BIT (m, forecast->models)
        forecast->supply[m].room = 0;
    for (size_t i = 0; i < tess_cluster_node_slots(value->cluster); i++) {
        const struct tess_node *node = tess_cluster_node(value->cluster, i);
        forecast->cards += node->card_count;
        forecast->idle_cards += tess_card_set_size(node->idle_cards);
        forecast->free_cpu += (double)TESS_MAX(node->free[TESS_CPU], 0);
        TESS_EACH_BIT (c, node->open_cards) {
            size_t model = tess_model_slot(&node->cards[c]);
            forecast->supply[model].room +=
                value->markets.of_model[model]->remainders.usable[node->cards[c].free_milli];
        }
    }
    TESS_EACH_BIT (m, forecast->models)
        forecast->room += forecast->supply[m].room;
}

static bool learn(void *state, const struct tess_demand *demand)
{
    struct value *value = state;
    struct tess_forecast *forecast = &value->forecast;
    struct tess_versions versions = tess_cluster_versions(value->cluster);
    bool nodes_changed = versions.specs != value->specs_version;
    bool tabulate = demand->arrivals >= value->tabulate_at_arrival;
    if (!nodes_changed && !tabulate && !tess_pace_is_due(&value->pace, value->cluster, demand))
        return false;

    if (nodes_changed) {
        value->specs_version = versions.specs;
        tabulate |= survey_nodes(value);
        tabulate |= tess_markets_arrange(&value->markets, forecast);
    }
    measure_room(value);
    tess_forecast_demand(forecast, demand);
    tabulate |= tess_markets_arrange(&value->markets, forecast);
    tess_forecast_model_weights(forecast, value->model_weights);
    tess_markets_reprice(&value->markets, forecast, value->model_weights, value->cluster);
    tess_thrift_reprice(&value->thrift, forecast);
    tess_slots_reprice(&value->slots, forecast, value->cluster);
    tess_crumbs_reprice(&value->crumbs, forecast);
    if (tabulate) { /* the tables depend on the mix alone, so they last until it has grown by half */
        tess_markets_tabulate(&value->markets, forecast, value->limits);
        value->tabulate_at_arrival = demand->arrivals + (uint64_t)(demand->weight / 2) + 1;
    }
    free(value->appraisals);
    value->appraisals = tess_alloc(tess_cluster_node_slots(value->cluster), sizeof *value->appraisals);
    tess_pace_restart(&value->pace, value->cluster, demand, forecast);
    return true;
}

/* Adds a card with that much left to the holdings, or with a sign of -1 takes it away. */
static inline void count_card(const struct value *value, const struct tess_card *card, int free_milli,
                              int sign, struct holdings *holdings)
{
    size_t model = tess_model_slot(card);
    const struct tess_remainders *remainders = &value->markets.of_model[model]->remainders;
    holdings->remainders += (float)sign * value->model_weights[model] * remainders->worth[free_milli];
    holdings->usable += (float)sign * remainders->usable[free_milli];
    holdings->idle_cards += free_milli == TESS_CARD_MILLI ? sign : 0;
}

/* On a node of mixed models, the first card's stands for all in the terms that concern the whole node. */
static float worth_of(const struct value *value, size_t model, const struct holdings *holdings)
{
    float usable = TESS_MAX(holdings->usable, 0);
    float idle = (float)(holdings->idle_cards * TESS_CARD_MILLI);
    struct tess_stranded stranded =
        tess_stranded(&value->markets.of_model[model]->stranding, holdings->free, usable);
    return holdings->remainders - stranded.lost * value->model_weights[model] +
           tess_slots_worth(&value->slots, model, holdings->idle_cards, holdings->free) -
           tess_crumbs_penalty(&value->crumbs, holdings->free[TESS_CPU], usable) +
           tess_thrift_worth(&value->thrift, idle, usable - idle, stranded.shut_out);
}

static const struct appraisal *appraise(struct value *value, const struct tess_node *node)
{
    struct appraisal *appraisal = &value->appraisals[node->index];
    if (appraisal->version == node->changed_at)
        return appraisal;
    *appraisal = (struct appraisal){
        .version = node->changed_at,
        .holdings.free = { (float)TESS_MAX(node->free[TESS_CPU], 0),
                           (float)TESS_MAX(node->free[TESS_MEMORY], 0) },
        .model = (uint32_t)tess_model_slot(&node->cards[0]),
    };
    TESS_EACH_BIT (c, node->open_cards)
        count_card(value, &node->cards[c], node->cards[c].free_milli, 1, &appraisal->holdings);
    appraisal->worth = worth_of(value, appraisal->model, &appraisal->holdings);
    return appraisal;
}

static float cost(void *state, const struct tess_node *node, const struct tess_request *request,
                  const struct tess_outcome *outcome)
{
    struct value *value = state;
    if (node->card_count == 0)
        return NO_GPU_NODE_COST;
    const struct appraisal *before = appraise(value, node);
    struct holdings after = before->holdings;
    for (int r = 0; r < 2; r++)
        after.free[r] = (float)TESS_MAX(node->free[r] - request->resources.common[r], 0);
    for (int i = 0; i < outcome->count; i++) {
        const struct tess_card *card = &node->cards[outcome->cards[i].card];
        count_card(value, card, card->free_milli, -1, &after);
        count_card(value, card, outcome->cards[i].free_milli, 1, &after);
    }
    float waking = before->holdings.idle_cards == node->card_count ? value->thrift.per_idle_node : 0;
    return before->worth - worth_of(value, before->model, &after) + waking +
           FULLER_NODE_BIAS * (float)node->free_milli;
}

static float card_cost(void *state, const struct tess_card *card, int free_milli_after)
{
    struct holdings lost = { 0 };
    count_card(state, card, card->free_milli, 1, &lost);
    count_card(state, card, free_milli_after, -1, &lost);
    return lost.remainders + FULLER_NODE_BIAS * (float)free_milli_after;
}

const struct tess_strategy tess_value_strategy = {
    .name = "value",
    .summary = "the default: learns the demand, and keeps the room that it will need",
    .create = create,
    .destroy = destroy,
    .learn = learn,
    .card_cost = card_cost,
    .cost = cost,
    .weighs_every_card = true,
};
