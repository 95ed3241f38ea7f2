/* This is bin packing. The largest slice goes first, each onto the cards that the strategy likes best, and
 * the search backs up when it is stuck, so the first choice of one container cannot shut out another. Cards
 * that are alike are tried once. A budget of steps bounds the time that one contrived pod can take. */
#include "core/card_search.h"

#include <string.h>

enum {
    STEP_BUDGET = 2000
};

typedef uint32_t ask_set;

struct search {
    const struct tess_judge *judge;
    const struct tess_node *node;
    const struct tess_request *request;
    size_t order[TESS_MAX_ASKS];
    tess_card_set accepting[TESS_MAX_ASKS]; /* cards that would take the ask, were it alone */
    ask_set on_card[TESS_MAX_CARDS];
    int steps_left;
};

struct candidates {
    int count;
    struct candidate {
        uint32_t card;
        float cost;
    } items[TESS_MAX_CARDS];
};

/* What those asks together leave on the card, in MiB; negative if they cannot all be there. */
static int64_t left_after(const struct search *search, const struct tess_card *card, ask_set asks)
{
    struct tess_peak mib = { 0 }, clients = { 0 };
    unsigned modes = 0;
    TESS_EACH_BIT (i, asks) {
        const struct tess_ask *ask = &search->request->asks[i];
        tess_peak_add(&mib, ask->lifetime, tess_size_mib(ask->size, card->capacity_mib));
        tess_peak_add(&clients, ask->lifetime, ask->mode == TESS_SM_SHARING);
        modes |= 1U << ask->mode;
    }
    if ((modes & (modes - 1)) || tess_peak_of(&clients) > card->free_clients)
        return -1;
    return card->free_mib - tess_peak_of(&mib);
}

static void list_candidates(const struct search *search, size_t ask, struct candidates *list)
{
    TESS_EACH_BIT (i, search->accepting[ask]) {
        struct tess_card card = search->node->cards[i];
        int64_t after = left_after(search, &card, search->on_card[i] | 1U << ask);
        if (after < 0)
            continue;
        card.free_mib = (int32_t)left_after(search, &card, search->on_card[i]);
        card.free_milli = (int16_t)tess_card_milli(&card, card.free_mib);
        float cost = search->judge->strategy->card_cost(search->judge->state, &card,
                                                        tess_card_milli(&card, (int32_t)after));
        int at = list->count++;
        for (; at > 0 && list->items[at - 1].cost > cost; at--)
            list->items[at] = list->items[at - 1];
        list->items[at] = (struct candidate){ (uint32_t)i, cost };
    }
}

static bool interchangeable(const struct search *search, size_t a, size_t b)
{
    const struct tess_card *first = &search->node->cards[a], *second = &search->node->cards[b];
    if (first->capacity_mib != second->capacity_mib || first->free_mib != second->free_mib ||
        first->free_clients != second->free_clients || search->on_card[a] != search->on_card[b])
        return false;
    for (size_t i = 0; i < search->request->ask_count; i++)
        if ((search->accepting[i] >> a ^ search->accepting[i] >> b) & 1)
            return false;
    return true;
}

static bool place_ask(struct search *search, size_t turn);

/* Puts the ask on `needed` more of the candidates from `from` on, then places the asks after it. */
static bool place_devices(struct search *search, size_t turn, const struct candidates *list, int from,
                          int needed)
{
    if (needed == 0)
        return place_ask(search, turn + 1);
    ask_set ask = 1U << search->order[turn];
    for (int i = from; i + needed <= list->count && search->steps_left > 0; i++) {
        size_t card = list->items[i].card;
        if (i > from && interchangeable(search, card, list->items[i - 1].card))
            continue;
        search->steps_left--;
        search->on_card[card] |= ask;
        if (place_devices(search, turn, list, i + 1, needed - 1))
            return true;
        search->on_card[card] &= ~ask;
    }
    return false;
}

static bool place_ask(struct search *search, size_t turn)
{
    if (turn == search->request->ask_count)
        return true;
    struct candidates list = { 0 };
    list_candidates(search, search->order[turn], &list);
    return place_devices(search, turn, &list, 0, search->request->asks[search->order[turn]].devices);
}

/* Finds each ask's cards and sorts the asks. False if counting alone shows that the pod cannot fit. */
static bool prepare(struct search *search)
{
    const struct tess_node *node = search->node;
    const struct tess_request *request = search->request;
    struct tess_peak least_needed = { 0 };
    int32_t smallest[TESS_MAX_ASKS];
    for (size_t i = 0; i < request->ask_count; i++) {
        const struct tess_ask *ask = &request->asks[i];
        smallest[i] = INT32_MAX;
        TESS_EACH_BIT (c, node->open_cards) {
            if (tess_judge_card(search->judge, &node->cards[c], ask, request->namespace) != TESS_CARD_ACCEPTS)
                continue;
            search->accepting[i] |= TESS_BIT(c);
            smallest[i] = TESS_MIN(smallest[i], tess_size_mib(ask->size, node->cards[c].capacity_mib));
        }
        if (tess_card_set_size(search->accepting[i]) < ask->devices)
            return false;
        tess_peak_add(&least_needed, ask->lifetime, (int64_t)smallest[i] * ask->devices);
        size_t at = i;
        for (; at > 0 && smallest[search->order[at - 1]] < smallest[i]; at--)
            search->order[at] = search->order[at - 1];
        search->order[at] = i;
    }
    int64_t room = 0;
    TESS_EACH_BIT (c, node->open_cards)
        room += node->cards[c].free_mib;
    return tess_peak_of(&least_needed) <= room;
}

bool tess_card_search(const struct tess_judge *judge, const struct tess_node *node,
                      const struct tess_request *request, tess_card_set *cards, struct tess_outcome *outcome)
{
    struct search search = { .judge = judge, .node = node, .request = request, .steps_left = STEP_BUDGET };
    if (!prepare(&search) || !place_ask(&search, 0))
        return false;
    memset(cards, 0, request->ask_count * sizeof *cards);
    outcome->count = 0;
    TESS_EACH_BIT (c, node->open_cards) {
        if (!search.on_card[c])
            continue;
        TESS_EACH_BIT (ask, search.on_card[c])
            cards[ask] |= TESS_BIT(c);
        int32_t left = (int32_t)left_after(&search, &node->cards[c], search.on_card[c]);
        outcome->cards[outcome->count++] =
            (struct tess_card_outcome){ (int16_t)c, (int16_t)tess_card_milli(&node->cards[c], left) };
    }
    return true;
}
