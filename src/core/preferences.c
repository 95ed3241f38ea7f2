#include "core/preferences.h"

#include <math.h>

#include "base/alloc.h"

enum {
    /* A running pod's required affinity draws the pods that it wants, as the faintest preference would. */
    REQUIRED_AFFINITY_WEIGHT = 1,

    TAINT_POINTS = 3,
    NODE_AFFINITY_POINTS = 2,
    COMPANY_POINTS = 2,
    SPREAD_POINTS = 2,
};

struct tess_crowding {
    struct tess_domain_sums pods;
    double weight; /* a pod counts for more where there are many domains, and so few pods in each */
    int32_t slack;
};

static void add_company(struct tess_preferences *preferences, struct tess_peer_view *view,
                        const struct tess_peer_term *term, const struct tess_tally *pods)
{
    const struct tess_topology *topology = tess_topology_of(view, term->topology_key);
    size_t at = 0;
    while (at < preferences->company_count && preferences->company[at].topology != topology)
        at++;
    if (at == preferences->company_count)
        *TESS_APPEND(preferences->company, preferences->company_count) = tess_domain_sums_new(topology);
    tess_domain_sums_add(&preferences->company[at], pods,
                         term->kind == TESS_AFFINITY ? REQUIRED_AFFINITY_WEIGHT : term->weight);
}

void tess_preferences_gather(struct tess_preferences *preferences, struct tess_peer_view *view,
                             const struct tess_request *request)
{
    struct tess_roster *roster = tess_cluster_roster(view->cluster);
    for (size_t i = 0; i < request->peers.term_count; i++) {
        const struct tess_peer_term *term = &request->peers.terms[i];
        const struct tess_pod_filter *filter = &term->pods;
        if (term->kind == TESS_PREFERENCE)
            add_company(preferences, view, term, tess_roster_census(roster, &filter, 1, 0));
    }
    struct tess_candidates stances = tess_roster_stances(roster, request);
    for (size_t i = 0; i < stances.count; i++) {
        const struct tess_stance *stance = stances.items[i];
        if (stance->term->kind != TESS_ANTI_AFFINITY && tess_stance_is_in_force(view, stance))
            add_company(preferences, view, stance->term, &stance->holders);
    }
    for (size_t i = 0; i < request->peers.spread_count; i++) {
        const struct tess_spread *spread = &request->peers.spreads[i];
        if (spread->required)
            continue;
        struct tess_spread_count count = tess_spread_count(view, request, spread);
        *TESS_APPEND(preferences->crowding, preferences->crowding_count) =
            (struct tess_crowding){ count.pods, log((double)count.domains + 2), spread->max_skew - 1 };
    }
}

void tess_preferences_free(struct tess_preferences *preferences)
{
    for (size_t i = 0; i < preferences->company_count; i++)
        free(preferences->company[i].sums);
    for (size_t i = 0; i < preferences->crowding_count; i++)
        free(preferences->crowding[i].pods.sums);
    free(preferences->company);
    free(preferences->crowding);
    *preferences = (struct tess_preferences){ 0 };
}

struct marks {
    double soft_taints, node_affinity, company;
    double crowding; /* infinite on a node that lacks a spread's label */
};

static struct marks marks_of(const struct tess_preferences *preferences, const struct tess_liking *likings,
                             size_t node)
{
    struct marks marks = { 0 };
    if (likings)
        marks =
            (struct marks){ .soft_taints = likings[node].soft_taints, .node_affinity = likings[node].weight };
    for (size_t i = 0; i < preferences->company_count; i++)
        marks.company += (double)preferences->company[i].sums[tess_domain_of(&preferences->company[i], node)];
    for (size_t i = 0; i < preferences->crowding_count; i++) {
        const struct tess_crowding *crowding = &preferences->crowding[i];
        uint32_t domain = tess_domain_of(&crowding->pods, node);
        marks.crowding += domain ? (double)crowding->pods.sums[domain] * crowding->weight + crowding->slack
                                 : (double)INFINITY;
    }
    return marks;
}

/* Over the nodes that the pod can use. */
struct extremes {
    struct marks highest;
    double least_company, least_crowding;
};

static void widen(struct extremes *extremes, const struct marks *marks)
{
    struct marks *highest = &extremes->highest;
    highest->soft_taints = TESS_MAX(highest->soft_taints, marks->soft_taints);
    highest->node_affinity = TESS_MAX(highest->node_affinity, marks->node_affinity);
    highest->company = TESS_MAX(highest->company, marks->company);
    if (!isinf(marks->crowding))
        highest->crowding = TESS_MAX(highest->crowding, marks->crowding);
    extremes->least_company = TESS_MIN(extremes->least_company, marks->company);
    extremes->least_crowding = TESS_MIN(extremes->least_crowding, marks->crowding);
}

static bool are_alike(const struct marks *a, const struct marks *b)
{
    return a->company == b->company && a->crowding == b->crowding && a->node_affinity == b->node_affinity &&
           a->soft_taints == b->soft_taints;
}

static double share(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double points_of(const struct marks *marks, const struct extremes *extremes)
{
    const struct marks *highest = &extremes->highest;
    /* A node in no domain comes after even the most crowded. */
    double crowded =
        isinf(marks->crowding) ? 2 : share(marks->crowding - extremes->least_crowding, highest->crowding);
    return NODE_AFFINITY_POINTS * share(marks->node_affinity, highest->node_affinity) +
           COMPANY_POINTS *
               share(marks->company - extremes->least_company, highest->company - extremes->least_company) -
           TAINT_POINTS * share(marks->soft_taints, highest->soft_taints) - SPREAD_POINTS * crowded;
}

uint32_t tess_preferences_best(const struct tess_preferences *preferences, const struct tess_liking *likings,
                               const uint32_t *nodes, size_t count, const float *costs)
{
    tess_autofree struct marks *marks = tess_resize(NULL, count, sizeof *marks);
    struct extremes extremes = { .highest = { .company = -INFINITY },
                                 .least_company = INFINITY,
                                 .least_crowding = INFINITY };
    for (size_t i = 0; i < count; i++) {
        marks[i] = marks_of(preferences, likings, nodes[i]);
        widen(&extremes, &marks[i]);
    }
    uint32_t best = nodes[0];
    double most = -INFINITY, points = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !are_alike(&marks[i], &marks[i - 1])) /* most are, and dividing is slow */
            points = points_of(&marks[i], &extremes);
        if (points > most || (points == most && costs[nodes[i]] < costs[best])) {
            best = nodes[i];
            most = points;
        }
    }
    return best;
}
