/* strategy.h: a strategy ranks the placements that fit. It never decides whether one does. */
#pragma once

#include "core/cluster.h"

struct tess_demand;

/* What a placement would leave on the cards that it touches. */
struct tess_outcome {
    int count;
    struct tess_card_outcome {
        int16_t card;
        int16_t free_milli;
    } cards[TESS_MAX_CARDS];
};

struct tess_strategy {
    const char *name;
    const char *summary;
    bool never_shares; /* a fraction takes an idle card */
    bool foresees;     /* it is defined to read the whole workload first, where there is one to read */

    /* Optional state, passed to the functions below. */
    void *(*create)(const struct tess_cluster *cluster);
    void (*destroy)(void *state);

    /* Optional; called before each decision. Returns true if any cost may have changed. Otherwise a cost must
     * depend on nothing but the request and the room left on the node. */
    bool (*learn)(void *state, const struct tess_demand *demand);

    /* Which card to try first for one slice, lowest first, given what it would leave there. */
    float (*card_cost)(void *state, const struct tess_card *card, int free_milli_after);

    /* The cost of a whole placement; the lowest wins. */
    float (*cost)(void *state, const struct tess_node *node, const struct tess_request *request,
                  const struct tess_outcome *outcome);

    /* For a pod that takes one card, compare cost() on every different card, not only on the first choice. */
    bool weighs_every_card;
};

/* A card_cost for any strategy: the card that would have the least left. */
float tess_tightest_card(void *state, const struct tess_card *card, int after);

/* The default comes first. Both give NULL when there is no such strategy. */
const struct tess_strategy *tess_strategy_at(size_t index);
const struct tess_strategy *tess_strategy_find(const char *name);

/* A strategy with no state, under which the same placements fit as under the given one. */
const struct tess_strategy *tess_strategy_indifferent(const struct tess_strategy *like);
