#include "trial.h"

#include <math.h>

#include "base/alloc.h"
#include "core/placer.h"

struct running {
    const struct arrival *arrival;
    struct tess_pod *pod; /* NULL until it is placed, and if it never is */
};

struct simulation {
    struct tess_cluster *cluster;
    double allocated, cards_in_use;
    double now, measured_from;
    double allocated_time, cards_in_use_time;
};

static int by_departure(const void *a, const void *b)
{
    const struct running *first = *(struct running *const *)a, *second = *(struct running *const *)b;
    int order = TESS_COMPARE(first->arrival->leaves, second->arrival->leaves);
    return order ? order : TESS_COMPARE(first, second);
}

static double cards_in_use(const struct tess_node *node)
{
    double each = node->card_count ? node_capacity(&node->spec) / node->card_count : 0;
    return each * (node->card_count - tess_card_set_size(node->idle_cards));
}

static void advance(struct simulation *simulation, double to)
{
    double elapsed = fmax(0, to - fmax(simulation->now, simulation->measured_from));
    simulation->allocated_time += elapsed * simulation->allocated;
    simulation->cards_in_use_time += elapsed * simulation->cards_in_use;
    simulation->now = to;
}

static void depart(struct simulation *simulation, const struct running *running)
{
    if (!running->pod)
        return;
    const struct tess_node *node = running->pod->node;
    advance(simulation, running->arrival->leaves);
    simulation->cards_in_use -= cards_in_use(node);
    tess_cluster_remove_pod(simulation->cluster, running->pod);
    simulation->cards_in_use += cards_in_use(node);
    simulation->allocated -= running->arrival->demand;
}

static bool arrive(struct simulation *simulation, struct tess_placer *placer, struct running *running)
{
    const struct tess_request *request = running->arrival->request;
    struct tess_placement placement;
    advance(simulation, running->arrival->comes);
    tess_placer_observe(placer, request);
    if (!tess_placer_choose(placer, request, &placement))
        return false;
    running->pod = tess_pod_from_placement(request, &placement);
    simulation->cards_in_use -= cards_in_use(placement.node);
    tess_cluster_add_pod(simulation->cluster, placement.node->name, running->pod);
    simulation->cards_in_use += cards_in_use(placement.node);
    simulation->allocated += running->arrival->demand;
    return true;
}

struct trial trial_run(const struct schedule *schedule, const struct tess_strategy *strategy)
{
    size_t count = schedule->arrival_count;
    tess_autofree struct running *pods = tess_alloc(count, sizeof *pods);
    tess_autofree struct running **leavers = tess_alloc(count, sizeof *leavers);
    for (size_t i = 0; i < count; i++) {
        pods[i].arrival = &schedule->arrivals[i];
        leavers[i] = &pods[i];
    }
    qsort(leavers, count, sizeof *leavers, by_departure);

    double end = schedule->arrivals[count - 1].comes;
    struct simulation simulation = { .cluster = schedule_cluster(schedule), .measured_from = end / 4 };
    struct tess_placer *placer =
        tess_placer_new(simulation.cluster, (struct tess_placer_options){ .strategy = strategy });
    const struct tess_scenario *scenario = &schedule->workload->scenario;
    for (size_t i = 0; i < scenario->pod_count; i++)
        tess_placer_foresee(placer, scenario->pods[i].request);

    double arrived = 0, placed = 0, allocated_at_full = 0, samples = 0;
    for (size_t i = 0, gone = 0; i < count; i++) {
        for (; gone < count && leavers[gone] < &pods[i] &&
               leavers[gone]->arrival->leaves <= pods[i].arrival->comes;
             gone++)
            depart(&simulation, leavers[gone]);
        placed += arrive(&simulation, placer, &pods[i]) ? pods[i].arrival->demand : 0;
        arrived += pods[i].arrival->demand;
        long percent = lround(100 * arrived / schedule->capacity);
        if (percent == 100 || (percent > 100 && samples == 0)) { /* one large pod may step over it */
            allocated_at_full += simulation.allocated;
            samples++;
        }
    }
    double on_nodes_in_use = 0;
    for (size_t i = 0; i < schedule->node_count; i++) {
        const struct tess_node *node = tess_cluster_node(simulation.cluster, i);
        on_nodes_in_use += LIST_EMPTY(&node->pods) ? 0 : node_capacity(&node->spec);
    }
    tess_placer_free(placer);
    tess_cluster_free(simulation.cluster);
    return (struct trial){ {
        [ALLOCATION_AT_FULL] = 100 * allocated_at_full / samples / schedule->capacity,
        [ALLOCATION_OVER_TIME] =
            100 * simulation.allocated_time / (end - simulation.measured_from) / schedule->capacity,
        [DEMAND_PLACED] = 100 * placed / arrived,
        [NODE_DENSITY] = 100 * simulation.allocated / on_nodes_in_use,
        [DENSITY] = 100 * simulation.allocated_time / simulation.cards_in_use_time,
    } };
}
