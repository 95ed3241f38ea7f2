#include "core/value/forecast.h"

#include <math.h>

#include "base/alloc.h"

/* Demand is forecast as the mix seen so far, scaled to this share of the room that is left. */
static const double HORIZON = 0.8;
/* The first few pods are not taken as the whole story: the history is padded with this much unknown demand.
 */
static const double HISTORY_PADDING = 8 * TESS_CARD_MILLI;
/* A scarce model's premium is PREMIUM x (demand / supply)^3, with the ratio capped. */
static const double PREMIUM = 15;
static const double MOST_PRESSURE = 1.25;
/* Demand of a few cards is uncertain: plan for this many standard deviations more. */
static const double SAFETY = 2;
/* Where pods name models, one that nobody has named yet would be the only cheap one, and be used up first. So
 * each is imagined to have been asked for this much. */
static const double IMAGINED_DEMAND = 3 * TESS_CARD_MILLI;

static tess_model_set models_that_fit(const struct tess_forecast *forecast, const struct tess_shape *shape)
{
    tess_model_set models = shape->models & forecast->models;
    TESS_EACH_BIT (m, shape->size.unit == TESS_SIZE_MIB ? models : 0)
        if (forecast->supply[m].capacity_mib < shape->size.amount)
            models &= ~TESS_BIT(m);
    return models;
}

/* Pods spread over the models in proportion to how many of them each has room for. */
static double appeal(const struct tess_forecast *forecast, const struct tess_shape *shape,
                     tess_model_set models)
{
    double sum = 0;
    TESS_EACH_BIT (m, models & shape->models) {
        const struct tess_supply *supply = &forecast->supply[m];
        sum += (supply->room + 1) * (shape->size.unit == TESS_SIZE_MIB ? supply->capacity_mib : 1);
    }
    return sum;
}

double tess_forecast_share(const struct tess_forecast *forecast, const struct tess_shape *shape,
                           tess_model_set models)
{
    if ((shape->models & ~models) == 0)
        return 1;
    return appeal(forecast, shape, models) / appeal(forecast, shape, TESS_ANY_MODEL);
}

static double typical_milli(const struct tess_forecast *forecast, const struct tess_shape *shape)
{
    if (shape->size.unit != TESS_SIZE_MIB)
        return tess_size_milli(shape->size, 0);
    double milli = 0;
    TESS_EACH_BIT (m, shape->models)
        milli += appeal(forecast, shape, TESS_BIT(m)) *
                 tess_size_milli(shape->size, forecast->supply[m].capacity_mib);
    return milli / appeal(forecast, shape, TESS_ANY_MODEL);
}

void tess_forecast_demand(struct tess_forecast *forecast, const struct tess_demand *demand)
{
    forecast->kinds = tess_resize(forecast->kinds, demand->kind_count, sizeof *forecast->kinds);
    forecast->kind_count = 0;
    forecast->seen_pods = forecast->seen_milli = 0;
    double sized_milli = 0;
    for (size_t i = 0; i < demand->kind_count; i++) {
        struct tess_expected kind = { .shape = demand->kinds[i]->shape, .seen = demand->kinds[i]->weight };
        kind.names_models = (forecast->models & ~kind.shape.models) != 0;
        kind.shape.models = models_that_fit(forecast, &kind.shape);
        if (!kind.shape.models || kind.shape.devices > TESS_MAX_CARDS)
            continue;
        kind.milli = (double)kind.shape.devices * typical_milli(forecast, &kind.shape);
        forecast->kinds[forecast->kind_count++] = kind;
        forecast->seen_pods += kind.seen;
        forecast->seen_milli += kind.seen * kind.milli;
        sized_milli += kind.shape.size.unit == TESS_SIZE_MIB ? kind.seen * kind.milli : 0;
    }
    forecast->sized_share = sized_milli > 0 ? sized_milli / forecast->seen_milli : 0;
    forecast->future =
        (HORIZON * forecast->room + TESS_CARD_MILLI) / (forecast->seen_milli + HISTORY_PADDING);
}

struct model_demand {
    tess_model_set models;
    double milli;
};

static size_t add_demand(struct model_demand *sets, size_t count, tess_model_set models, double milli)
{
    size_t at = 0;
    while (at < count && sets[at].models != models)
        at++;
    sets[at].models = models;
    sets[at].milli += milli;
    return count + (at == count);
}

/* Sums the demand seen that is tied to each distinct set of models. Returns how many sets there are. */
static size_t list_restricted_demand(const struct tess_forecast *forecast, struct model_demand *sets)
{
    size_t count = 0;
    bool by_name = false;
    for (size_t i = 0; i < forecast->kind_count; i++) {
        const struct tess_expected *kind = &forecast->kinds[i];
        if (kind->shape.models != forecast->models)
            count = add_demand(sets, count, kind->shape.models, kind->seen * kind->milli);
        by_name |= kind->names_models;
    }
    TESS_EACH_BIT (m, by_name ? forecast->models : 0)
        count = add_demand(sets, count, TESS_BIT(m), IMAGINED_DEMAND);
    return count;
}

/* A model is as scarce as the tightest set that holds it. A set must serve all who can go nowhere else. */
static void find_premiums(const struct tess_forecast *forecast, double *premiums)
{
    tess_autofree struct model_demand *sets =
        tess_alloc(forecast->kind_count + TESS_MODEL_SLOTS, sizeof *sets);
    size_t count = list_restricted_demand(forecast, sets);
    for (size_t i = 0; i < count; i++) {
        double wanted = 0, room = 1;
        for (size_t other = 0; other < count; other++)
            wanted += (sets[other].models & ~sets[i].models) == 0 ? sets[other].milli : 0;
        TESS_EACH_BIT (m, sets[i].models)
            room += forecast->supply[m].room;
        double coming = wanted * forecast->future;
        double pressure = fmin((coming + SAFETY * sqrt(coming * TESS_CARD_MILLI)) / room, MOST_PRESSURE);
        TESS_EACH_BIT (m, sets[i].models)
            premiums[m] = fmax(premiums[m], PREMIUM * pressure * pressure * pressure);
    }
}

void tess_forecast_model_weights(const struct tess_forecast *forecast, float weights[TESS_MODEL_SLOTS])
{
    double premiums[TESS_MODEL_SLOTS] = { 0 };
    find_premiums(forecast, premiums);
    double cards = 0, mib = 0;
    TESS_EACH_BIT (m, forecast->models) {
        cards += forecast->supply[m].capacity_mib ? forecast->supply[m].cards : 0;
        mib += (double)forecast->supply[m].cards * forecast->supply[m].capacity_mib;
    }
    /* To a portion every card is the same; to a memory size a card is worth its memory. A weight between the
     * two sends portions and whole-GPU pods to small cards, and memory sizes to large ones. */
    for (size_t m = 0; m < TESS_MODEL_SLOTS; m++) {
        int32_t capacity = forecast->supply[m].capacity_mib;
        double relative_size = capacity && mib > 0 ? capacity * cards / mib : 1;
        weights[m] = (float)((1 + forecast->sized_share * (relative_size - 1)) * (1 + premiums[m]));
    }
}
