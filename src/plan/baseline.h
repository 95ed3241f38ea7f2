/* baseline.h: what the pods that a plan placed would need with one GPU per pod.
 *
 * Strategy whole-gpu places them on the same nodes. A pod that does not fit there takes the first added node
 * that has room, or a new, empty copy of the node that the plan gave it. So the count is that of a real
 * placement, even beyond the size of the cluster. */
#pragma once

#include "base/map.h"
#include "plan/trial.h"

struct tess_baseline {
    struct tess_trial given;
    /* Kept out of the strategy's cluster, where each new node would cost a look at all the others. */
    struct tess_trial added;
    size_t *originals; /* for each added node, the scenario's node that it copies */
    size_t added_count;
    struct tess_map cursors; /* by kind of pod, how many added nodes are known to have no room for it */
};

void tess_baseline_start(struct tess_baseline *baseline, const struct tess_scenario *scenario);
void tess_baseline_free(struct tess_baseline *baseline); /* accepts a zeroed one */

/* Takes the pod's index in the scenario, and what it holds in the plan. */
void tess_baseline_add(struct tess_baseline *baseline, size_t index, const struct tess_pod *planned);
void tess_baseline_remove(struct tess_baseline *baseline, size_t index); /* accepts one never added */

struct tess_need tess_baseline_need(const struct tess_baseline *baseline);
