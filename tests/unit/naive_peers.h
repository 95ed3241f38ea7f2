/* naive_peers.h: the rules between pods, worked out from scratch for each question. It shares no code with
 * the core. Names are small numbers, and a label's value of 0 means that it is absent. */
#pragma once

#include <stdbool.h>

enum {
    NODES = 9,
    NAMESPACES = 3,
    MOST_PODS = 40,
    PODS_A_NODE = 6,
};

enum key {
    ZONE,
    HOST,
    KEYS
};

struct pick {
    int app;
    bool negated;
    int listed; /* namespaces, as bits */
    int tier;   /* of further namespaces; 0 for none */
};

struct plain_term {
    int kind, weight; /* kind: 0 none, 1 affinity, 2 anti-affinity, 3 preference */
    enum key key;
    struct pick pods;
};

struct plain_spread {
    int max_skew, min_domains; /* a skew of 0: none */
    bool honours_affinity, honours_taints;
    struct pick pods;
};

struct plain_pod {
    int namespace, app, node;
    bool terminating, tolerant;
    int shunned_zone;
    int port, address;
    struct plain_term terms[2];
    struct plain_spread spreads[KEYS];
};

struct plain_cluster {
    struct plain_node {
        bool present, tainted;
        int labels[KEYS];
    } nodes[NODES];
    int tiers[NAMESPACES];
    struct plain_pod pods[MOST_PODS];
    int pod_count;
};

static inline bool is_picked(const struct plain_cluster *cluster, struct pick pick,
                             const struct plain_pod *pod)
{
    return (pod->app == pick.app) != pick.negated &&
           (pick.listed >> pod->namespace & 1 || (pick.tier && pick.tier == cluster->tiers[pod->namespace]));
}

static inline int domain(const struct plain_cluster *cluster, int node, enum key key)
{
    return cluster->nodes[node].present ? cluster->nodes[node].labels[key] : 0;
}

static inline bool are_together(const struct plain_cluster *cluster, int a, int b, enum key key)
{
    return domain(cluster, a, key) && domain(cluster, a, key) == domain(cluster, b, key);
}

static inline bool is_wanted(const struct plain_cluster *cluster, const struct plain_pod *by,
                             const struct plain_pod *pod)
{
    for (int t = 0; t < 2; t++)
        if (by->terms[t].kind == 1 && !is_picked(cluster, by->terms[t].pods, pod))
            return false;
    return true;
}

static inline bool affinity_holds(const struct plain_cluster *cluster, const struct plain_pod *pod, int node)
{
    bool met = true, is_first = is_wanted(cluster, pod, pod);
    for (const struct plain_term *term = pod->terms; term < pod->terms + 2; term++) {
        if (term->kind != 1)
            continue;
        if (!domain(cluster, node, term->key))
            return false;
        bool near = false;
        for (const struct plain_pod *other = cluster->pods; other < cluster->pods + cluster->pod_count;
             other++) {
            near |= is_wanted(cluster, pod, other) && are_together(cluster, node, other->node, term->key);
            is_first &= !is_wanted(cluster, pod, other) || !domain(cluster, other->node, term->key);
        }
        met &= near;
    }
    return met || is_first;
}

/* The weights, or for other kinds the number, of one pod's terms of a kind that are about the other pod. */
static inline int feeling(const struct plain_cluster *cluster, const struct plain_pod *of,
                          const struct plain_pod *toward, int kind)
{
    int sum = 0;
    for (const struct plain_term *term = of->terms; term < of->terms + 2; term++)
        if (term->kind == kind && is_picked(cluster, term->pods, toward) &&
            are_together(cluster, of->node, toward->node, term->key))
            sum += kind == 3 ? term->weight : 1;
    return sum;
}

static inline bool is_selected(const struct plain_cluster *cluster, const struct plain_pod *pod, int node)
{
    return !pod->shunned_zone || domain(cluster, node, ZONE) != pod->shunned_zone;
}

static inline bool takes_part(const struct plain_cluster *cluster, const struct plain_pod *pod, enum key key,
                              int node)
{
    for (enum key each = 0; each < KEYS; each++)
        if (pod->spreads[each].max_skew && !domain(cluster, node, each))
            return false;
    return (!pod->spreads[key].honours_affinity || is_selected(cluster, pod, node)) &&
           (!pod->spreads[key].honours_taints || pod->tolerant || !cluster->nodes[node].tainted);
}

static inline bool spread_holds(const struct plain_cluster *cluster, const struct plain_pod *pod,
                                enum key key, int node)
{
    const struct plain_spread *spread = &pod->spreads[key];
    int counts[NODES + 1] = { 0 }, seen = 0, fewest = MOST_PODS;
    for (const struct plain_pod *other = cluster->pods; other < cluster->pods + cluster->pod_count; other++)
        counts[domain(cluster, other->node, key)] += !other->terminating &&
                                                     is_picked(cluster, spread->pods, other) &&
                                                     takes_part(cluster, pod, key, other->node);
    for (int each = 0; each < NODES; each++)
        if (takes_part(cluster, pod, key, each)) {
            seen |= 1 << domain(cluster, each, key);
            fewest =
                counts[domain(cluster, each, key)] < fewest ? counts[domain(cluster, each, key)] : fewest;
        }
    if (__builtin_popcount((unsigned)seen) < spread->min_domains)
        fewest = 0;
    return domain(cluster, node, key) &&
           counts[domain(cluster, node, key)] + is_picked(cluster, spread->pods, pod) - fewest <=
               spread->max_skew;
}

static inline bool naive_fits(const struct plain_cluster *cluster, struct plain_pod pod, int node)
{
    pod.node = node;
    bool fits = cluster->nodes[node].present && is_selected(cluster, &pod, node) &&
                (pod.tolerant || !cluster->nodes[node].tainted) && affinity_holds(cluster, &pod, node);
    int neighbours = 0;
    for (const struct plain_pod *other = cluster->pods; other < cluster->pods + cluster->pod_count; other++) {
        neighbours += other->node == node;
        fits &= !feeling(cluster, &pod, other, 2) && !feeling(cluster, other, &pod, 2);
        fits &= !(other->node == node && pod.port && pod.port == other->port &&
                  (!pod.address || !other->address || pod.address == other->address));
    }
    for (enum key key = 0; key < KEYS; key++)
        fits &= !pod.spreads[key].max_skew || spread_holds(cluster, &pod, key, node);
    return fits && neighbours < PODS_A_NODE;
}

static inline int naive_company(const struct plain_cluster *cluster, struct plain_pod pod, int node)
{
    pod.node = node;
    int sum = 0;
    for (const struct plain_pod *other = cluster->pods; other < cluster->pods + cluster->pod_count; other++)
        sum += feeling(cluster, &pod, other, 3) + feeling(cluster, other, &pod, 3) +
               feeling(cluster, other, &pod, 1);
    return sum;
}
