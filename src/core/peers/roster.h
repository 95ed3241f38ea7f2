/* roster.h: where the pods are that rules between pods are about, kept up to date as pods come and go.
 *
 * A census follows the pods that a waiting pod's term picks. A stance follows the running pods that have one
 * term of their own. Both are shared by all who have equal terms, and dropped once out of use. Only the
 * cluster changes the roster; a version is the cluster's, after the change. A zeroed roster is empty and
 * ready. */
#pragma once

#include "core/peers/namespaces.h"
#include "core/peers/ports.h"
#include "core/peers/selector_index.h"
#include "core/pod.h"

struct tess_stance {
    const struct tess_peer_term *term;
    struct tess_profile *profile; /* which the term is part of */
    struct tess_tally holders;
};

struct tess_roster {
    struct tess_namespaces namespaces;
    struct tess_ports ports;
    uint64_t repulsion_lost_at; /* when a pod with required anti-affinity last left */
    uint64_t upheaval_at;       /* nothing can be said of what changed before this */

    struct tess_map kin; /* pods with equal profiles, by hash */
    struct tess_map censuses, stances;
    struct tess_selector_index census_index, stance_index;
    size_t made_since_sweep;
};

/* The pod must be on its node. Each returns true if the change could let a waiting pod fit. */
bool tess_roster_add(struct tess_roster *roster, struct tess_pod *pod, uint64_t version);
bool tess_roster_set_namespace(struct tess_roster *roster, const char *name, const struct tess_labels *labels,
                               uint64_t version);
void tess_roster_remove(struct tess_roster *roster, struct tess_pod *pod, uint64_t version);
void tess_roster_free(struct tess_roster *roster);

enum tess_census_flags {
    TESS_SKIP_TERMINATING = 1,
    TESS_AWAITED = 2, /* the arrival of such a pod could let the asker fit */
};

/* The pods that all the filters, at least one, pick. The first such question looks at every distinct profile.
 * Valid until the cluster changes. */
const struct tess_tally *tess_roster_census(struct tess_roster *roster,
                                            const struct tess_pod_filter *const *filters, size_t count,
                                            enum tess_census_flags flags);

/* The stances whose terms pick the newcomer; some may have no holders left. Valid until the next call, or
 * until the cluster changes. */
struct tess_candidates tess_roster_stances(struct tess_roster *roster, const struct tess_request *newcomer);
