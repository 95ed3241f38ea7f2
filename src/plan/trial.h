/* trial.h: one strategy at work on its own copy of a scenario's nodes, with a running count of what it uses.
 */
#pragma once

#include "core/placer.h"
#include "plan/scenario.h"

/* GPUs that hold a pod, and nodes that hold one that is not merely there because the node is. */
struct tess_need {
    int64_t gpus, nodes;
};

struct tess_trial {
    const struct tess_scenario *scenario;
    struct tess_cluster *cluster;
    struct tess_placer *placer;
    struct tess_pod **held; /* for each of the scenario's pods; NULL unless it is on a node now */
    struct tess_need need;

    struct tess_node_tally *tallies;
    size_t tally_count;
};

/* Starts with that many of the scenario's nodes, at the same indexes. The scenario must outlive it. */
void tess_trial_start(struct tess_trial *trial, const struct tess_scenario *scenario, size_t node_count,
                      struct tess_placer_options options);
void tess_trial_free(struct tess_trial *trial); /* accepts a zeroed one */

/* Adds an empty node like that one of the scenario's, to a trial that started with none. */
struct tess_node *tess_trial_copy_node(struct tess_trial *trial, size_t node_index);

/* Pods are named by their index in the scenario. Adding takes the holder. */
void tess_trial_add(struct tess_trial *trial, size_t pod, struct tess_node *node, struct tess_pod *holder);
void tess_trial_place(struct tess_trial *trial, size_t pod, const struct tess_placement *placement);
void tess_trial_remove(struct tess_trial *trial, size_t pod); /* accepts one that is on no node */

bool tess_trial_needs_node(const struct tess_trial *trial, const struct tess_node *node);
