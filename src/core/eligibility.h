/* eligibility.h: remembers which nodes each set of rules admits. Most pods share a few sets, and labels
 * seldom change, so labels are almost never compared while deciding. A zeroed cache is empty and ready. */
#pragma once

#include "base/map.h"
#include "core/demand.h"

struct tess_eligibility {
    bool *admits;                /* by node index */
    struct tess_liking *likings; /* likewise; NULL if it has been the same for all */
    size_t node_slots;
    tess_model_set models; /* those of the admitted nodes, or TESS_ANY_MODEL if that is all there are */
    uint64_t version;
};

struct tess_eligibility_cache {
    struct tess_map by_rules;
    struct tess_buffer scratch;
};

/* Valid until the next call, or until the cluster changes. */
const struct tess_eligibility *tess_eligibility_of(struct tess_eligibility_cache *cache,
                                                   const struct tess_cluster *cluster,
                                                   const struct tess_rules *rules);
void tess_eligibility_cache_free(struct tess_eligibility_cache *cache);
