#include "core/value/pace.h"

#include <math.h>

/* Repricing is due once pods have come or gone for this share of the room. */
static const double ROOM_SHARE = 0.02;
/* Between repricings every pod favours the same model. One that some pods cannot do without must be repriced
 * before the others have used it up. */
static const double NEEDED_MODEL_ROOM_SHARE = 0.1;
/* Floors for when the room is nearly gone, in pods for each node. */
static const double FEWEST_PODS = 1.0 / 32;
static const double FEWEST_PODS_ON_A_MODEL = 1.0 / 64;
static const double FEWEST_PODS_EVER = 4;

bool tess_pace_is_due(struct tess_pace *pace, const struct tess_cluster *cluster,
                      const struct tess_demand *demand)
{
    if (tess_cluster_versions(cluster).any >= pace->due_at_version ||
        demand->arrivals >= pace->due_at_arrival || !tess_cluster_remembers(cluster, pace->version))
        return true;
    for (const struct tess_node *node; (node = tess_cluster_next_change(cluster, &pace->version));)
        if (node->card_count > 0 && --pace->changes_left[tess_model_slot(&node->cards[0])] <= 0)
            return true;
    return false;
}

void tess_pace_restart(struct tess_pace *pace, const struct tess_cluster *cluster,
                       const struct tess_demand *demand, const struct tess_forecast *forecast)
{
    double nodes = (double)tess_cluster_node_slots(cluster);
    double pods_per_milli = forecast->seen_pods / (forecast->seen_milli + TESS_CARD_MILLI);
    double pods =
        fmax(ROOM_SHARE * forecast->room * pods_per_milli, fmax(FEWEST_PODS * nodes, FEWEST_PODS_EVER));
    pace->version = tess_cluster_versions(cluster).any;
    pace->due_at_version = pace->version + (uint64_t)pods;
    pace->due_at_arrival = demand->arrivals + (uint64_t)pods;

    tess_model_set needed = 0;
    for (size_t i = 0; i < forecast->kind_count; i++)
        needed |= forecast->kinds[i].shape.models != forecast->models ? forecast->kinds[i].shape.models : 0;
    for (size_t m = 0; m < TESS_MODEL_SLOTS; m++) {
        double on_model = fmax(NEEDED_MODEL_ROOM_SHARE * forecast->supply[m].room * pods_per_milli,
                               fmax(FEWEST_PODS_ON_A_MODEL * nodes, FEWEST_PODS_EVER));
        pace->changes_left[m] = needed & TESS_BIT(m) ? (int64_t)on_model : INT64_MAX;
    }
}
