/* repulsions.h: the required anti-affinity of running pods, which binds newcomers that have no rule of their
 * own. Zeroed values are empty and ready. */
#pragma once

#include "base/map.h"
#include "core/pod.h"

struct tess_repulsions {
    struct tess_map groups; /* equal terms, as the replicas of one workload have, are matched once */
};

/* The pod must be on its node. */
void tess_repulsions_add(struct tess_repulsions *repulsions, const struct tess_pod *pod);
void tess_repulsions_remove(struct tess_repulsions *repulsions, const struct tess_pod *pod);
void tess_repulsions_free(struct tess_repulsions *repulsions);

/* The topology domains that one newcomer must stay out of. Valid until the cluster changes. */
struct tess_barred {
    struct tess_barred_level *levels;
    size_t level_count; /* 0: none */
};

void tess_barred_find(struct tess_barred *barred, const struct tess_repulsions *repulsions,
                      const struct tess_request *request);
bool tess_barred_covers(const struct tess_barred *barred, const struct tess_node *node);
void tess_barred_free(struct tess_barred *barred);

#define tess_autobarred tess_cleanup(tess_barred_free) struct tess_barred
