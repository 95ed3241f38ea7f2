/* A node's fragmentation is the free GPU that one pod, drawn from the typical pods, could not use. FGD takes
 * the placement that raises it least. Where no workload can be read first, the typical pods are those seen so
 * far. */
#include "core/fgd.h"

#include <math.h>

#include "base/alloc.h"
#include "core/demand.h"

static const double TYPICAL_SHARE = 0.95;

enum {
    NODES_REMEMBERED = 2048
};

struct known {
    uint64_t version; /* no two nodes share one */
    double fragmentation;
};

struct fgd {
    struct known known[NODES_REMEMBERED];
    struct tess_kind *typical; /* weights sum to 1 */
    size_t count;
    uint64_t next_lesson; /* in arrivals */
};

static void *create(TESS_UNUSED const struct tess_cluster *cluster)
{
    return TESS_NEW(struct fgd);
}

static void destroy(void *state)
{
    free(((struct fgd *)state)->typical);
    free(state);
}

/* The paper groups pods without regard to their memory. Gives the groups, heaviest first. */
static struct tess_kind **group_kinds(const struct tess_demand *demand, struct tess_map *by_shape)
{
    struct tess_kind **groups = tess_alloc(demand->kind_count, sizeof *groups);
    for (size_t i = 0; i < demand->kind_count; i++) {
        struct tess_shape shape = demand->kinds[i]->shape;
        shape.memory = 0;
        struct tess_kind *group = tess_map_get(by_shape, &shape, sizeof shape);
        if (!group) {
            group = groups[by_shape->count] = TESS_NEW(struct tess_kind);
            group->shape = shape;
            tess_map_put(by_shape, &shape, sizeof shape, group);
        }
        group->weight += demand->kinds[i]->weight;
    }
    qsort(groups, by_shape->count, sizeof *groups, tess_kind_compare);
    return groups;
}

static bool learn(void *state, const struct tess_demand *demand)
{
    struct fgd *fgd = state;
    if (demand->arrivals < fgd->next_lesson)
        return false;
    fgd->next_lesson = demand->arrivals + (uint64_t)(demand->weight / 2) + 1;
    struct tess_map by_shape = { 0 };
    tess_autofree struct tess_kind **groups = group_kinds(demand, &by_shape);
    fgd->typical = tess_resize(fgd->typical, by_shape.count, sizeof *fgd->typical);
    double covered = 0;
    for (fgd->count = 0; fgd->count < by_shape.count && covered < TYPICAL_SHARE * demand->weight;
         fgd->count++) {
        fgd->typical[fgd->count] = *groups[fgd->count];
        covered += groups[fgd->count]->weight;
    }
    for (size_t i = 0; i < fgd->count; i++)
        fgd->typical[i].weight /= covered;
    tess_map_clear(&by_shape, free);
    memset(fgd->known, 0, sizeof fgd->known);
    return true;
}

/* The free GPU on the node that a pod of that shape could use, CPU aside. */
static int usable_by(const struct tess_shape *shape, const struct tess_node *node, const int *free_milli)
{
    int usable = 0, cards = 0, model = -1, needed = 0;
    TESS_EACH_BIT (c, node->open_cards) {
        const struct tess_card *card = &node->cards[c];
        if (card->model != model) {
            model = card->model;
            bool allowed = shape->models & TESS_BIT(tess_model_slot(card));
            needed = allowed ? tess_size_milli(shape->size, card->capacity_mib) : TESS_CARD_MILLI + 1;
        }
        usable += free_milli[c] >= needed ? free_milli[c] : 0;
        cards += free_milli[c] >= needed;
    }
    return cards >= shape->devices ? usable : 0;
}

static double fragmentation(const struct fgd *fgd, const struct tess_node *node, const int *free_milli,
                            int64_t free_cpu)
{
    int total = 0;
    for (int32_t c = 0; c < node->card_count; c++)
        total += free_milli[c];
    double expected = 0;
    for (size_t i = 0; i < fgd->count; i++) {
        const struct tess_shape *shape = &fgd->typical[i].shape;
        bool runs = shape->devices > 0 && shape->cpu <= free_cpu;
        expected += fgd->typical[i].weight * (total - (runs ? usable_by(shape, node, free_milli) : 0));
    }
    return expected;
}

static float cost(void *state, const struct tess_node *node, const struct tess_request *request,
                  const struct tess_outcome *outcome)
{
    struct fgd *fgd = state;
    int free_milli[TESS_MAX_CARDS] = { 0 };
    for (int32_t c = 0; c < node->card_count; c++)
        free_milli[c] = node->cards[c].free_milli;
    struct known *before = &fgd->known[node->index % NODES_REMEMBERED];
    if (before->version != node->changed_at)
        *before =
            (struct known){ node->changed_at, fragmentation(fgd, node, free_milli, node->free[TESS_CPU]) };
    for (int i = 0; i < outcome->count; i++)
        free_milli[outcome->cards[i].card] = outcome->cards[i].free_milli;
    double after =
        fragmentation(fgd, node, free_milli, node->free[TESS_CPU] - request->resources.common[TESS_CPU]);
    /* The published score is in whole points, and the ties that this makes shape its results. */
    return (float)-floor(100 / (1 + exp((after - before->fragmentation) / TESS_CARD_MILLI)));
}

const struct tess_strategy tess_fgd_strategy = {
    .name = "fgd",
    .summary = "baseline: Fragmentation Gradient Descent, which reads the whole workload first",
    .foresees = true,
    .create = create,
    .destroy = destroy,
    .learn = learn,
    .card_cost = tess_tightest_card,
    .cost = cost,
    .weighs_every_card = true,
};
