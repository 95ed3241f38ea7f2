/* Pods, nodes and namespaces come, go and are relabelled at random. After each change the core must agree
 * with a naive account on where pods go, and on which waiting pods to try again. SEEDS sets the length. */
#include "check.h"
#include "naive_peers.h"

#include "base/alloc.h"
#include "base/random.h"
#include "core/peers/roster.h"
#include "core/placer.h"

enum {
    STEPS = 600,
    DEFAULT_SEEDS = 20,
    WAITERS = 6,
};

static const char *const words[] = { "0", "1", "2", "3", "4", "5", "6", "7", "8", "9" };
static const char *const key_names[] = { "zone", "host" };

struct world {
    struct tess_random random;
    struct plain_cluster plain;
    struct tess_cluster *cluster;
    struct tess_placer *placer;
    struct tess_pod *pods[MOST_PODS];
    struct waiter {
        struct plain_pod pod;
        uint64_t since; /* 0 in an empty place */
    } waiters[WAITERS];
    int strangers;
};

static struct {
    int placed, refused, woken, left_asleep;
} seen;

static int below(struct world *world, int bound)
{
    return (int)tess_random_below(&world->random, (uint64_t)bound);
}

static int sometimes(struct world *world, int one_in, int most)
{
    return below(world, one_in) == 0 ? 1 + below(world, most) : 0;
}

static struct plain_pod random_pod(struct world *world)
{
    struct plain_pod pod = { .namespace = below(world, NAMESPACES), .app = below(world, 5) };
    pod.tolerant = below(world, 2);
    pod.shunned_zone = sometimes(world, 3, 3);
    pod.port = sometimes(world, 4, 2);
    pod.address = below(world, 3);
    for (struct plain_term *term = pod.terms; term < pod.terms + 2; term++) {
        term->kind = sometimes(world, 2, 3);
        term->weight = term->kind == 3 ? (below(world, 2) ? 1 : -1) * (1 + below(world, 100)) : 0;
        term->key = (enum key)below(world, KEYS);
        term->pods.app = 1 + below(world, 4);
        term->pods.negated = below(world, 6) == 0;
        term->pods.listed = below(world, 1 << NAMESPACES);
        term->pods.tier = sometimes(world, 2, 2);
    }
    for (struct plain_spread *spread = pod.spreads; spread < pod.spreads + KEYS; spread++) {
        spread->max_skew = sometimes(world, 4, 2);
        spread->min_domains = 1 + sometimes(world, 3, 4);
        spread->honours_affinity = below(world, 2);
        spread->honours_taints = below(world, 2);
        spread->pods = (struct pick){ 1 + below(world, 4), .listed = 1 << pod.namespace };
        spread->pods.negated = below(world, 2);
    }
    return pod;
}

static void fill_filter(struct tess_pod_filter *filter, struct pick pick)
{
    tess_requirement_add_value(
        tess_selector_add(&filter->selector, "app", pick.negated ? TESS_OP_NOT_IN : TESS_OP_IN),
        words[pick.app]);
    for (int i = 0; i < NAMESPACES; i++)
        if (pick.listed >> i & 1)
            tess_pod_filter_add_namespace(filter, words[i]);
    filter->selects_namespaces = pick.tier;
    if (pick.tier)
        tess_requirement_add_value(tess_selector_add(&filter->namespace_selector, "tier", TESS_OP_IN),
                                   words[pick.tier]);
}

static struct tess_request *request_for(const struct plain_pod *pod)
{
    static const enum tess_term_kind kinds[] = { 0, TESS_AFFINITY, TESS_ANTI_AFFINITY, TESS_PREFERENCE };
    struct tess_request *request = tess_request_new(words[pod->namespace]);
    struct tess_peer_rules *rules = &request->peers;
    if (pod->app)
        tess_labels_set(&request->labels, "app", words[pod->app]);
    if (pod->tolerant)
        tess_rules_add_toleration(&request->rules, "", NULL, "");
    if (pod->shunned_zone)
        tess_requirement_add_value(tess_selector_add(&request->rules.node_selector, "zone", TESS_OP_NOT_IN),
                                   words[pod->shunned_zone]);
    if (pod->port)
        *TESS_APPEND(rules->ports, rules->port_count) =
            (struct tess_host_port){ pod->port, tess_strdup("TCP"),
                                     pod->address ? tess_strdup(words[pod->address]) : NULL };
    for (const struct plain_term *term = pod->terms; term < pod->terms + 2; term++) {
        if (!term->kind)
            continue;
        struct tess_peer_term *made = TESS_APPEND(rules->terms, rules->term_count);
        *made = (struct tess_peer_term){ kinds[term->kind], term->weight,
                                         .topology_key = tess_strdup(key_names[term->key]) };
        fill_filter(&made->pods, term->pods);
    }
    for (enum key key = 0; key < KEYS; key++) {
        const struct plain_spread *spread = &pod->spreads[key];
        if (!spread->max_skew)
            continue;
        struct tess_spread *made = TESS_APPEND(rules->spreads, rules->spread_count);
        *made = (struct tess_spread){ .required = true,
                                      .topology_key = tess_strdup(key_names[key]),
                                      .max_skew = spread->max_skew,
                                      .min_domains = spread->min_domains,
                                      .honours_affinity = spread->honours_affinity,
                                      .honours_taints = spread->honours_taints };
        fill_filter(&made->pods, spread->pods);
    }
    return request;
}

static void add_pod(struct world *world, struct plain_pod pod, int node)
{
    if (world->plain.pod_count == MOST_PODS)
        return;
    tess_autorequest *request = request_for(&pod);
    struct tess_pod *made = tess_pod_from_placement(request, &(struct tess_placement){ 0 });
    made->terminating = pod.terminating;
    pod.node = node;
    world->pods[world->plain.pod_count] = made;
    world->plain.pods[world->plain.pod_count++] = pod;
    tess_cluster_add_pod(world->cluster, words[node], made);
}

/* One time in three it returns at once, relabelled or terminating. */
static void remove_pod(struct world *world)
{
    if (world->plain.pod_count == 0)
        return;
    int at = below(world, world->plain.pod_count), last = --world->plain.pod_count;
    struct plain_pod pod = world->plain.pods[at];
    tess_cluster_remove_pod(world->cluster, world->pods[at]);
    world->pods[at] = world->pods[last];
    world->plain.pods[at] = world->plain.pods[last];
    pod.terminating = below(world, 2);
    pod.app = pod.terminating ? pod.app : below(world, 5);
    if (below(world, 3) == 0)
        add_pod(world, pod, pod.node);
}

static void change_node(struct world *world, int index)
{
    CHECK(index >= 0 && index < NODES, "node %d", index);
    struct plain_node *node = &world->plain.nodes[index];
    node->present = below(world, 6) > 0;
    node->tainted = below(world, 4) == 0;
    node->labels[ZONE] = below(world, 4);
    node->labels[HOST] = index + 1;
    if (!node->present) {
        tess_cluster_remove_node(world->cluster, words[index]);
        return;
    }
    struct tess_node_spec spec = { .allocatable.common[TESS_PODS] = PODS_A_NODE };
    for (enum key key = 0; key < KEYS; key++)
        if (node->labels[key])
            tess_labels_set(&spec.traits.labels, key_names[key], words[node->labels[key]]);
    if (node->tainted)
        tess_traits_add_taint(&spec.traits, "team", "", "NoSchedule");
    tess_cluster_set_node(world->cluster, words[index], &spec);
}

static void change_namespace(struct world *world, int index)
{
    int tier = world->plain.tiers[index] = below(world, 3);
    tess_autolabels labels = { 0 };
    tess_labels_set(&labels, "tier", words[tier]);
    tess_cluster_set_namespace(world->cluster, words[index], tier ? &labels : NULL);
}

/* Enough selectors that nobody asks about again, for the roster to be swept under the waiting pods. */
static void ask_about_strangers(struct world *world)
{
    for (int i = 0; i < 1100; i++) {
        tess_cleanup(tess_pod_filter_free) struct tess_pod_filter filter = { 0 };
        tess_autofree char *name = tess_format("%d", world->strangers++);
        tess_requirement_add_value(tess_selector_add(&filter.selector, "stranger", TESS_OP_IN), name);
        tess_roster_census(tess_cluster_roster(world->cluster), &(const struct tess_pod_filter *){ &filter },
                           1, 0);
    }
}

static bool fits_somewhere(const struct world *world, struct plain_pod pod)
{
    bool fits = false;
    for (int node = 0; node < NODES; node++)
        fits |= naive_fits(&world->plain, pod, node);
    return fits;
}

static bool try_pod(struct world *world, struct plain_pod pod)
{
    tess_autorequest *request = request_for(&pod);
    struct tess_placement placement;
    bool placed = tess_placer_choose(world->placer, request, &placement);
    assert_int_equal(placed, fits_somewhere(world, pod));
    seen.placed += placed;
    seen.refused += !placed;
    if (!placed)
        return false;
    int chosen = placement.node->name[0] - '0';
    assert_true(naive_fits(&world->plain, pod, chosen));
    for (int node = 0; node < NODES; node++)
        assert_false(naive_fits(&world->plain, pod, node) &&
                     naive_company(&world->plain, pod, node) > naive_company(&world->plain, pod, chosen));
    add_pod(world, pod, chosen);
    return true;
}

static void wake(struct world *world)
{
    for (struct waiter *waiter = world->waiters; waiter < world->waiters + WAITERS; waiter++) {
        if (!waiter->since)
            continue;
        tess_autorequest *request = request_for(&waiter->pod);
        bool retry = tess_placer_worth_retrying(world->placer, request, waiter->since);
        assert_true(retry || !fits_somewhere(world, waiter->pod));
        bool placed = retry && try_pod(world, waiter->pod);
        seen.woken += placed;
        seen.left_asleep += !retry;
        waiter->since = placed ? 0 : tess_cluster_versions(world->cluster).any;
    }
}

static void step(struct world *world)
{
    int what = below(world, 200);
    struct plain_pod pod = random_pod(world);
    if (what == 0)
        ask_about_strangers(world);
    else if (what < 10)
        change_namespace(world, below(world, NAMESPACES));
    else if (what < 25)
        change_node(world, below(world, NODES));
    else if (what < 45)
        add_pod(world, pod, below(world, NODES));
    else if (what < 130)
        remove_pod(world);
    else if (!try_pod(world, pod))
        world->waiters[below(world, WAITERS)] =
            (struct waiter){ pod, tess_cluster_versions(world->cluster).any };
    wake(world);
}

TEST(the_core_agrees_with_a_naive_account_through_every_kind_of_change)
{
    const char *wanted = getenv("SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : DEFAULT_SEEDS;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct world world = { .random = { seed }, .cluster = tess_cluster_new() };
        world.placer = tess_placer_new(world.cluster, (struct tess_placer_options){ 0 });
        for (int i = 0; i < NODES; i++)
            change_node(&world, i);
        for (int i = 0; i < STEPS; i++)
            step(&world);
        tess_placer_free(world.placer);
        tess_cluster_free(world.cluster);
    }
    print_message("%d placed, %d refused, %d woken, %d left asleep\n", seen.placed, seen.refused, seen.woken,
                  seen.left_asleep);
    assert_true(seen.refused > seen.placed / 10 && seen.woken > seen.placed / 20 &&
                seen.left_asleep > seen.woken);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_core_agrees_with_a_naive_account_through_every_kind_of_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
