#include "core/value/slots.h"

#include <math.h>

#include "base/alloc.h"

/* A slot's price is WEIGHT x its GPUs x (demand / slots left)^STEEPNESS, with the ratio capped. */
static const double WEIGHT = 0.12;
static const double STEEPNESS = 2.5;
static const double MOST_PRESSURE = 1.25;
/* Large pods are few, so their number is uncertain: plan for this many standard deviations more. */
static const double SAFETY = 2;
/* Each shape of node is imagined to have been asked for this often by a pod that nearly fills it. That guards
 * rare large nodes before the first large pod is seen. */
static const double IMAGINED_ARRIVALS = 0.5;
/* Half as often in a cluster of this many cards, and less in a smaller one, where such pods would be most of
 * the forecast and drown the demand that is real. */
static const double SMALL_CLUSTER_CARDS = 200;
static const double NEARLY_ALL_CPU = 0.9;
static const double NEARLY_ALL_MEMORY = 0.8;

/* Keeps five leading bits: nodes of one type differ a little in what they have allocatable. */
static int64_t roughly(double amount)
{
    int exponent = 0;
    double mantissa = frexp(amount, &exponent);
    return (int64_t)ldexp(floor(mantissa * 32), exponent - 5);
}

static int largest_first(const struct tess_shape *a, const struct tess_shape *b)
{
    if (a->devices != b->devices)
        return TESS_COMPARE(b->devices, a->devices);
    return a->cpu != b->cpu ? TESS_COMPARE(b->cpu, a->cpu) : TESS_COMPARE(b->memory, a->memory);
}

/* Keeps the list sorted and distinct, dropping the smallest shape when it is full. */
static void add_node_shape(struct tess_slots *slots, struct tess_shape shape)
{
    size_t at = 0;
    while (at < slots->node_sized_count && largest_first(&slots->node_sized[at], &shape) < 0)
        at++;
    if (at == TESS_SLOT_NODE_SHAPES ||
        (at < slots->node_sized_count && largest_first(&slots->node_sized[at], &shape) == 0))
        return;
    slots->node_sized_count = TESS_MIN(slots->node_sized_count + 1, TESS_SLOT_NODE_SHAPES);
    for (size_t i = slots->node_sized_count - 1; i > at; i--)
        slots->node_sized[i] = slots->node_sized[i - 1];
    slots->node_sized[at] = shape;
}

void tess_slots_survey_nodes(struct tess_slots *slots, const struct tess_cluster *cluster)
{
    slots->node_sized_count = 0;
    for (size_t i = 0; i < tess_cluster_node_slots(cluster); i++) {
        const struct tess_node *node = tess_cluster_node(cluster, i);
        const int64_t *allocatable = node->spec.allocatable.common;
        if (node->card_count > 1)
            add_node_shape(slots, (struct tess_shape){
                                      .cpu = roughly(NEARLY_ALL_CPU * (double)allocatable[TESS_CPU]),
                                      .memory = roughly(NEARLY_ALL_MEMORY * (double)allocatable[TESS_MEMORY]),
                                      .devices = node->card_count,
                                  });
    }
}

static size_t list_kinds(const struct tess_slots *slots, const struct tess_forecast *forecast,
                         struct tess_expected *kinds)
{
    double imagined =
        IMAGINED_ARRIVALS * (double)forecast->cards / ((double)forecast->cards + SMALL_CLUSTER_CARDS);
    size_t count = 0;
    for (; count < slots->node_sized_count; count++) {
        struct tess_shape shape = slots->node_sized[count];
        shape.models = forecast->models;
        kinds[count] = (struct tess_expected){ .shape = shape,
                                               .seen = imagined,
                                               .milli = (double)shape.devices * TESS_CARD_MILLI };
    }
    for (size_t i = 0; i < forecast->kind_count; i++) {
        const struct tess_expected *kind = &forecast->kinds[i];
        if (kind->shape.devices < 2)
            continue;
        if (count < TESS_SLOT_KINDS) {
            kinds[count++] = *kind;
            continue;
        }
        struct tess_expected *rarest = &kinds[slots->node_sized_count];
        for (struct tess_expected *other = rarest; other < kinds + count; other++)
            rarest = other->seen < rarest->seen ? other : rarest;
        if (rarest->seen < kind->seen)
            *rarest = *kind;
    }
    return count;
}

/* Slightly more than 1 / amount, so that an exact fit survives rounding. */
static float per(int64_t amount)
{
    return 1.000001F / (float)TESS_MAX(amount, 1);
}

static inline float slots_in(const struct tess_slots *slots, size_t kind, float cards, float cpu,
                             float memory)
{
    float by_cards = cards * slots->per_card[kind];
    float by_cpu = cpu * slots->per_cpu[kind];
    float by_memory = memory * slots->per_byte[kind];
    float least = TESS_MIN(by_cards, by_cpu);
    return (float)(int)TESS_MIN(least, by_memory);
}

/* Expects the prices to be 1 where a kind may run. */
static void count_supply(const struct tess_slots *slots, const struct tess_cluster *cluster, float *supply)
{
    for (size_t i = 0; i < tess_cluster_node_slots(cluster); i++) {
        const struct tess_node *node = tess_cluster_node(cluster, i);
        float cards = (float)tess_card_set_size(node->idle_cards);
        if (cards < 2)
            continue;
        float cpu = (float)TESS_MAX(node->free[TESS_CPU], 0),
              memory = (float)TESS_MAX(node->free[TESS_MEMORY], 0);
        const float *allowed = slots->price[tess_model_slot(&node->cards[0])];
        for (size_t group = 0; group < slots->count; group += 4) {
            float found[4];
            for (size_t lane = 0; lane < 4; lane++)
                found[lane] = allowed[group + lane] * slots_in(slots, group + lane, cards, cpu, memory);
            for (size_t lane = 0; lane < 4; lane++)
                supply[group + lane] += found[lane];
        }
    }
}

/* Arrivals that would use up this kind's slots: its own, and those of kinds that are at least as demanding.
 */
static double count_rivals(const struct tess_shape *shape, const struct tess_expected *kinds, size_t count)
{
    double rivals = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tess_shape *other = &kinds[i].shape;
        if (other->devices >= shape->devices && other->cpu >= shape->cpu && !(other->models & ~shape->models))
            rivals += kinds[i].seen * (double)other->devices / (double)shape->devices;
    }
    return rivals;
}

void tess_slots_reprice(struct tess_slots *slots, const struct tess_forecast *forecast,
                        const struct tess_cluster *cluster)
{
    struct tess_expected kinds[TESS_SLOT_KINDS] = { 0 };
    size_t count = list_kinds(slots, forecast, kinds);
    slots->count = (count + 3) / 4 * 4;
    for (size_t k = 0; k < slots->count; k++) {
        slots->per_card[k] = per(kinds[k].shape.devices);
        slots->per_cpu[k] = per(kinds[k].shape.cpu);
        slots->per_byte[k] = per(kinds[k].shape.memory);
        TESS_EACH_BIT (m, forecast->models)
            slots->price[m][k] = kinds[k].shape.models & TESS_BIT(m) ? 1 : 0;
    }
    float supply[TESS_SLOT_KINDS] = { 0 };
    count_supply(slots, cluster, supply);
    for (size_t k = 0; k < count; k++) {
        double rivals = count_rivals(&kinds[k].shape, kinds, count);
        double coming = rivals * forecast->future;
        double pressure = fmin((coming + SAFETY * sqrt(coming)) / (supply[k] + 1), MOST_PRESSURE);
        /* Rivals price the same room, so each kind adds only its own part. */
        double price = WEIGHT * kinds[k].milli * pow(pressure, STEEPNESS) * kinds[k].seen / rivals;
        TESS_EACH_BIT (m, forecast->models)
            slots->price[m][k] *= (float)price;
    }
}

float tess_slots_worth(const struct tess_slots *slots, size_t model, int idle_cards, const float free[2])
{
    if (idle_cards < 2)
        return 0;
    const float *price = slots->price[model];
    float lanes[4] = { 0 };
    for (size_t group = 0; group < slots->count; group += 4)
        for (size_t lane = 0; lane < 4; lane++)
            lanes[lane] +=
                price[group + lane] * slots_in(slots, group + lane, (float)idle_cards, free[0], free[1]);
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}
