/* terms.h: what a pod says about other pods: affinity, anti-affinity, topology spread and host ports. Zeroed
 * values are empty and ready. */
#pragma once

#include <stdint.h>

#include "core/labels.h"

/* Picks pods that match the selector and are in a listed or a selected namespace. A zeroed one picks none. */
struct tess_pod_filter {
    struct tess_selector selector;
    char **namespaces;
    size_t namespace_count;
    bool selects_namespaces;
    struct tess_selector namespace_selector;
};

void tess_pod_filter_add_namespace(struct tess_pod_filter *filter, const char *namespace);
void tess_pod_filter_add_key(const struct tess_pod_filter *filter, struct tess_buffer *key);
void tess_pod_filter_copy(struct tess_pod_filter *to, const struct tess_pod_filter *from);
void tess_pod_filter_free(struct tess_pod_filter *filter);

enum tess_term_kind {
    TESS_AFFINITY,
    TESS_ANTI_AFFINITY,
    TESS_PREFERENCE,
};

/* About the picked pods on nodes that have the same value for the topology key: a domain. */
struct tess_peer_term {
    enum tess_term_kind kind;
    int32_t weight; /* of a preference; negative for anti-affinity */
    struct tess_pod_filter pods;
    char *topology_key;
};

void tess_peer_term_add_key(const struct tess_peer_term *term, struct tess_buffer *key);

struct tess_spread {
    bool required;
    struct tess_pod_filter pods;
    char *topology_key;
    int32_t max_skew;
    int32_t min_domains;
    bool honours_affinity; /* only nodes that the pod selects are counted */
    bool honours_taints;   /* only nodes that it tolerates */
};

struct tess_host_port {
    int32_t number;
    char *protocol;
    char *address; /* NULL: all of the node's */
};

struct tess_peer_rules {
    struct tess_peer_term *terms;
    size_t term_count;
    struct tess_host_port *ports;
    size_t port_count;
    struct tess_spread *spreads;
    size_t spread_count;
};

/* Spreads end when their pod is placed. The "lasting" rules are the others. */
void tess_peer_rules_add_lasting_key(const struct tess_peer_rules *rules, struct tess_buffer *key);
void tess_peer_rules_copy_lasting(struct tess_peer_rules *to, const struct tess_peer_rules *from);
void tess_peer_rules_add_key(const struct tess_peer_rules *rules, struct tess_buffer *key);
void tess_peer_rules_free(struct tess_peer_rules *rules);

/* Whether the arrival of another pod could let this one fit. */
bool tess_peer_rules_await_others(const struct tess_peer_rules *rules);
