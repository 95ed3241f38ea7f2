/* The list of strategies, and those simple enough to need no state. docs/packing.md describes each. */
#include "core/strategy.h"

#include <math.h>
#include <string.h>

#include "core/fgd.h"
#include "core/value/value.h"

static float first_card(TESS_UNUSED void *state, TESS_UNUSED const struct tess_card *card,
                        TESS_UNUSED int after)
{
    return 0;
}

float tess_tightest_card(TESS_UNUSED void *state, TESS_UNUSED const struct tess_card *card, int after)
{
    return (float)after;
}

static float emptiest_card(TESS_UNUSED void *state, TESS_UNUSED const struct tess_card *card, int after)
{
    return (float)-after;
}

static int free_milli_after(const struct tess_node *node, const struct tess_outcome *outcome)
{
    int left = node->free_milli;
    for (int i = 0; i < outcome->count; i++)
        left += outcome->cards[i].free_milli - node->cards[outcome->cards[i].card].free_milli;
    return left;
}

static double free_cpu_after(const struct tess_node *node, const struct tess_request *request)
{
    return (double)node->free[TESS_CPU] - (double)request->resources.common[TESS_CPU];
}

static float first_node(TESS_UNUSED void *state, TESS_UNUSED const struct tess_node *node,
                        TESS_UNUSED const struct tess_request *request,
                        TESS_UNUSED const struct tess_outcome *outcome)
{
    return 0;
}

/* The published score: whole points out of 100, against a node of 128 cores and 8 GPUs. */
static float best_fit_score(double cpu_left, double gpu_milli_left)
{
    return (float)floor(100 * (1 - cpu_left / 256000 - gpu_milli_left / 16000));
}

static float best_fit_cost(TESS_UNUSED void *state, const struct tess_node *node,
                           const struct tess_request *request, const struct tess_outcome *outcome)
{
    return -best_fit_score(free_cpu_after(node, request), free_milli_after(node, outcome));
}

static float whole_gpu_cost(TESS_UNUSED void *state, const struct tess_node *node,
                            const struct tess_request *request, const struct tess_outcome *outcome)
{
    int idle_left = tess_card_set_size(node->idle_cards) - outcome->count;
    return -best_fit_score(free_cpu_after(node, request), idle_left * TESS_CARD_MILLI);
}

static float kai_cost(TESS_UNUSED void *state, const struct tess_node *node,
                      TESS_UNUSED const struct tess_request *request, const struct tess_outcome *outcome)
{
    if (outcome->count == 0)
        return (float)node->free[TESS_CPU];
    bool opens_a_card = false;
    for (int i = 0; i < outcome->count; i++)
        opens_a_card |= node->cards[outcome->cards[i].card].state == TESS_CARD_IDLE;
    return (float)(node->free_milli + (opens_a_card ? 2 * TESS_MAX_CARDS * TESS_CARD_MILLI : 0));
}

/* The emptiest cards first, since neighbours on a card slow a pod most; then the emptiest node. */
static float spread_cost(TESS_UNUSED void *state, const struct tess_node *node,
                         const struct tess_request *request, const struct tess_outcome *outcome)
{
    if (outcome->count == 0)
        return (float)(-free_cpu_after(node, request) /
                       (double)TESS_MAX(node->spec.allocatable.common[TESS_CPU], 1));
    double card_room = 0;
    for (int i = 0; i < outcome->count; i++)
        card_room += node->cards[outcome->cards[i].card].free_milli;
    double node_share = (double)node->free_milli / (node->card_count * TESS_CARD_MILLI);
    return (float)-(card_room / outcome->count + node_share);
}

static const struct tess_strategy spread = {
    .name = "spread",
    .summary = "the emptiest card of the emptiest node, for the fewest neighbours",
    .card_cost = emptiest_card,
    .cost = spread_cost,
};

static const struct tess_strategy whole_gpu = {
    .name = "whole-gpu",
    .summary = "baseline: no sharing, as in stock Kubernetes",
    .never_shares = true,
    .card_cost = tess_tightest_card,
    .cost = whole_gpu_cost,
};

static const struct tess_strategy first_fit = {
    .name = "first-fit",
    .summary = "baseline: the first node and card that fit",
    .card_cost = first_card,
    .cost = first_node,
};

static const struct tess_strategy best_fit = {
    .name = "best-fit",
    .summary = "baseline: the node with the least CPU and GPU left, then the tightest card",
    .card_cost = tess_tightest_card,
    .cost = best_fit_cost,
};

static const struct tess_strategy kai = {
    .name = "kai",
    .summary = "baseline: our model of KAI Scheduler's binpack scoring",
    .card_cost = tess_tightest_card,
    .cost = kai_cost,
};

static const struct tess_strategy *const strategies[] = {
    &tess_value_strategy, &spread, &whole_gpu, &first_fit, &best_fit, &kai, &tess_fgd_strategy,
};

const struct tess_strategy *tess_strategy_at(size_t index)
{
    return index < TESS_COUNT(strategies) ? strategies[index] : NULL;
}

const struct tess_strategy *tess_strategy_find(const char *name)
{
    for (size_t i = 0; i < TESS_COUNT(strategies); i++)
        if (strcmp(strategies[i]->name, name) == 0)
            return strategies[i];
    return NULL;
}

const struct tess_strategy *tess_strategy_indifferent(const struct tess_strategy *like)
{
    return like->never_shares ? &whole_gpu : &best_fit;
}
