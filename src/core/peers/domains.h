/* domains.h: numbers the values of a topology key, and adds up pods by them. */
#pragma once

#include "core/cluster.h"
#include "core/eligibility.h"
#include "core/peers/roster.h"

/* Domain 0 is for nodes that lack the label, or are gone. */
struct tess_topology {
    uint32_t *domain_of; /* by node index */
    size_t domain_limit;
};

/* Everything that rules between pods are judged with. Set the pointers and zero the rest. */
struct tess_peer_view {
    struct tess_cluster *cluster;
    struct tess_eligibility_cache *eligibility;
    struct tess_map topologies; /* by key */
    uint64_t version;
    size_t node_slots;
};

/* Call it before each round of questions. Topologies are valid until the next call. */
void tess_peer_view_refresh(struct tess_peer_view *view);
void tess_peer_view_free(struct tess_peer_view *view);

/* With a key of NULL, each node is a domain. */
const struct tess_topology *tess_topology_of(struct tess_peer_view *view, const char *key);

/* A number for each domain of one topology. */
struct tess_domain_sums {
    const struct tess_topology *topology;
    int64_t *sums; /* the owner frees it */
};

struct tess_domain_sums tess_domain_sums_new(const struct tess_topology *topology);

/* Adds the weight for each pod that is in a domain, and returns how many were. */
int64_t tess_domain_sums_add(struct tess_domain_sums *sums, const struct tess_tally *tally, int64_t weight);

static inline uint32_t tess_domain_of(const struct tess_domain_sums *sums, size_t node)
{
    return sums->topology->domain_of[node];
}

/* Whether any of its holders is in a domain, so that it has an effect. */
bool tess_stance_is_in_force(const struct tess_peer_view *view, const struct tess_stance *stance);

/* The pods that one of a request's spreads counts, and the domains that it spreads over. */
struct tess_spread_count {
    struct tess_domain_sums pods;
    int64_t domains;
    int64_t fewest; /* in any of those domains */
};
struct tess_spread_count tess_spread_count(struct tess_peer_view *view, const struct tess_request *request,
                                           const struct tess_spread *spread);
const struct tess_tally *tess_spread_census(struct tess_peer_view *view, const struct tess_spread *spread);
