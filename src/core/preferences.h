/* preferences.h: ranks the nodes that a pod can use by what it and the running pods prefer, with
 * kube-scheduler's weights. docs/packing.md has the rules. A zeroed value prefers nothing. */
#pragma once

#include "core/peers/domains.h"

struct tess_preferences {
    struct tess_domain_sums *company; /* preferred affinity less anti-affinity, one for each topology */
    size_t company_count;
    struct tess_crowding *crowding; /* one for each ScheduleAnyway spread */
    size_t crowding_count;
};

/* The view must have been refreshed. Valid until it is again, or the cluster changes. */
void tess_preferences_gather(struct tess_preferences *preferences, struct tess_peer_view *view,
                             const struct tess_request *request);
void tess_preferences_free(struct tess_preferences *preferences);
#define tess_autopreferences tess_cleanup(tess_preferences_free) struct tess_preferences

static inline bool tess_preferences_matter(const struct tess_preferences *preferences,
                                           const struct tess_eligibility *eligibility)
{
    return preferences->company_count > 0 || preferences->crowding_count > 0 || eligibility->likings;
}

/* Of some node indexes, at least one: the most preferred, then the cheapest, then the first. The likings,
 * which may be NULL, and the costs are by node index. */
uint32_t tess_preferences_best(const struct tess_preferences *preferences, const struct tess_liking *likings,
                               const uint32_t *nodes, size_t count, const float *costs);
