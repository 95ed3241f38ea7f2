/* Random clusters under random arrivals, departures and node changes, judged by a second, naive account that
 * shares no code with the core's. */
#include "check.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "core/placer.h"

enum {
    MOST_NODES = 70, /* more than one block of a ranking */
    MOST_CARDS = 4,
    MOST_ASKS = 3,
    STEPS = 400,
    SEEDS = 12,
};

struct resident {
    struct tess_request *request;
    tess_card_set cards[MOST_ASKS];
    struct tess_pod *pod;
};

struct host {
    char name[24];
    bool present, tainted, ready;
    int64_t cpu, pods, widgets;
    int card_count;
    int32_t card_mib[MOST_CARDS], clients;
    struct resident residents[16];
    size_t resident_count;
};

struct world {
    struct tess_random random;
    struct tess_placer_options options;
    struct tess_cluster *cluster;
    struct tess_placer *placer;
    struct host hosts[MOST_NODES];
    size_t host_count;
    struct tess_request *waiting; /* the last pod refused */
    uint64_t waiting_since;
    int placed, refused;
};

static int below(struct world *world, int bound)
{
    return (int)tess_random_below(&world->random, (uint64_t)bound);
}

static void publish(struct world *world, const struct host *host)
{
    if (!host->present) {
        tess_cluster_remove_node(world->cluster, host->name);
        return;
    }
    struct tess_node_spec spec = { .no_fractions = host->ready ? NULL : tess_strdup("not ready") };
    spec.allocatable.common[TESS_CPU] = host->cpu;
    spec.allocatable.common[TESS_PODS] = host->pods;
    spec.allocatable.common[TESS_WHOLE_GPUS] = host->card_count;
    tess_resources_set(&spec.allocatable, "x/widget", host->widgets);
    if (host->tainted)
        tess_traits_add_taint(&spec.traits, "t", "", "NoSchedule");
    for (int c = 0; c < host->card_count; c++) {
        char uuid[24];
        snprintf(uuid, sizeof uuid, "GPU-%d", c);
        tess_node_spec_add_gpu(&spec, uuid, "card", host->card_mib[c])->mps_clients = host->clients;
    }
    tess_cluster_set_node(world->cluster, host->name, &spec);
}

static void add_host(struct world *world)
{
    static const int32_t sizes[] = { 1000, 1000, 2401, 8100 };
    struct host *host = &world->hosts[world->host_count];
    snprintf(host->name, sizeof host->name, "n%zu", world->host_count++);
    host->present = host->ready = true;
    host->cpu = 8 + 8 * below(world, 2);
    host->pods = 4 + below(world, 2) * 12;
    host->widgets = below(world, 2);
    host->card_count = below(world, MOST_CARDS + 1);
    host->clients = 2 + below(world, 2);
    bool mixed = below(world, 3) == 0;
    for (int c = 0; c < host->card_count; c++)
        host->card_mib[c] = c == 0 || mixed ? sizes[below(world, TESS_COUNT(sizes))] : host->card_mib[0];
    publish(world, host);
}

static struct tess_request *random_request(struct world *world)
{
    struct tess_request *request = tess_request_new(below(world, 2) ? "x" : "y");
    request->resources.common[TESS_CPU] = below(world, 3);
    tess_resources_set(&request->resources, "x/widget", below(world, 10) == 0);
    if (below(world, 2))
        tess_rules_add_toleration(&request->rules, "t", NULL, "");
    bool whole = below(world, 5) == 0;
    int asks = below(world, 3) ? 1 : below(world, MOST_ASKS + 1);
    for (int i = 0; i < asks; i++) {
        struct tess_ask ask = { .devices = 1 + (below(world, 6) == 0) };
        if (i < asks - 1 && (i == 0 || request->asks[i - 1].lifetime != TESS_APP))
            ask.lifetime = (enum tess_lifetime)below(world, 3);
        if (!whole && below(world, 2))
            ask.size = (struct tess_size){ TESS_SIZE_PORTION, (1 + 2 * below(world, 4)) * 100000000 };
        else if (!whole)
            ask.size = (struct tess_size){ TESS_SIZE_MIB, 150 << below(world, 5) };
        ask.mode = !whole && below(world, 3) == 0 ? TESS_SM_SHARING : TESS_TIME_SLICING;
        tess_request_add_ask(request, "c", ask);
    }
    return request;
}

/* Plays the pod's start: at each moment, what do its running containers take on the card? */
static int64_t most_on_card(const struct resident *resident, int card, int32_t card_mib, bool count_clients)
{
    const struct tess_request *request = resident->request;
    int64_t most = 0;
    for (size_t now = 0; now < request->ask_count; now++) {
        int64_t taken = 0;
        for (size_t i = 0; i <= now; i++) {
            const struct tess_ask *ask = &request->asks[i];
            if (!(resident->cards[i] >> card & 1) || (ask->lifetime == TESS_INIT && i != now))
                continue;
            if (count_clients)
                taken += ask->mode == TESS_SM_SHARING;
            else if (ask->size.unit == TESS_SIZE_PORTION)
                taken += (int64_t)card_mib * ask->size.amount / 1000000000;
            else
                taken += ask->size.unit == TESS_SIZE_MIB ? ask->size.amount : card_mib;
        }
        most = TESS_MAX(most, taken);
    }
    return most;
}

static bool card_is_sound(const struct world *world, const struct host *host, int card)
{
    int64_t mib = 0, clients = 0, pods = 0;
    bool modes[2] = { false, false };
    const char *namespace = NULL;
    for (size_t r = 0; r < host->resident_count; r++) {
        const struct resident *resident = &host->residents[r];
        int64_t taken = most_on_card(resident, card, host->card_mib[card], false);
        mib += taken;
        pods += taken > 0;
        clients += most_on_card(resident, card, 0, true);
        for (size_t i = 0; i < resident->request->ask_count; i++)
            modes[resident->request->asks[i].mode] |= resident->cards[i] >> card & 1;
        if (taken > 0 && modes[TESS_SM_SHARING] && !world->options.mix_sm_namespaces) {
            if (namespace && strcmp(namespace, resident->request->namespace) != 0)
                return false;
            namespace = resident->request->namespace;
        }
    }
    return mib <= host->card_mib[card] && clients <= host->clients && !(modes[0] && modes[1]) &&
           (pods <= 1 || !world->options.strategy->never_shares);
}

static bool host_is_sound(const struct world *world, const struct host *host)
{
    int64_t cpu = 0, widgets = 0;
    for (size_t r = 0; r < host->resident_count; r++) {
        cpu += host->residents[r].request->resources.common[TESS_CPU];
        widgets += tess_resources_get(&host->residents[r].request->resources, "x/widget");
    }
    for (int card = 0; card < host->card_count; card++)
        if (!card_is_sound(world, host, card))
            return false;
    return cpu <= host->cpu && widgets <= host->widgets;
}

static bool host_admits(const struct host *host, const struct tess_request *request)
{
    return host->present && (int64_t)host->resident_count < host->pods &&
           (!host->tainted || request->rules.toleration_count > 0) &&
           (host->ready || !tess_request_is_fractional(request));
}

/* Tries every set of cards for each ask of the host's last resident. */
static bool some_cards_fit(const struct world *world, struct host *host, size_t ask)
{
    struct resident *newcomer = &host->residents[host->resident_count - 1];
    if (!host_is_sound(world, host))
        return false;
    if (ask == newcomer->request->ask_count)
        return true;
    for (tess_card_set cards = 1; cards < TESS_BIT(host->card_count); cards++) {
        newcomer->cards[ask] = cards;
        if (__builtin_popcountll(cards) == newcomer->request->asks[ask].devices &&
            some_cards_fit(world, host, ask + 1))
            return true;
    }
    newcomer->cards[ask] = 0;
    return false;
}

static bool fits_somewhere(const struct world *world, struct tess_request *request)
{
    for (size_t i = 0; i < world->host_count; i++) {
        struct host host = world->hosts[i];
        if (!host_admits(&host, request))
            continue;
        host.residents[host.resident_count++] = (struct resident){ .request = request };
        if (some_cards_fit(world, &host, 0))
            return true;
    }
    return false;
}

static void refuse(struct world *world, struct tess_request *request)
{
    CHECK(!fits_somewhere(world, request), "%s refused a pod that fits", world->options.strategy->name);
    tess_autobuffer why = { 0 };
    tess_placer_explain(world->placer, request, &why);
    CHECK(!strstr(why.data, "just become free") && why.length < 1000, "%s", why.data);
    tess_request_free(world->waiting);
    world->waiting = request;
    world->waiting_since = tess_cluster_versions(world->cluster).any;
    world->refused++;
}

/* A strategy that does not learn must choose as a placer with no memory would. */
static void check_against_fresh_placer(struct world *world, const struct tess_request *request,
                                       const struct tess_placement *chosen)
{
    if (world->options.strategy->learn)
        return;
    struct tess_placer *fresh = tess_placer_new(world->cluster, world->options);
    struct tess_placement expected;
    assert_true(tess_placer_choose(fresh, request, &expected));
    assert_memory_equal(chosen, &expected, sizeof expected);
    tess_placer_free(fresh);
}

static void arrive(struct world *world)
{
    struct tess_request *request = random_request(world);
    struct tess_placement placement;
    tess_placer_observe(world->placer, request);
    if (!tess_placer_choose(world->placer, request, &placement)) {
        refuse(world, request);
        return;
    }
    check_against_fresh_placer(world, request, &placement);
    struct host *host = &world->hosts[strtol(placement.node->name + 1, NULL, 10)];
    assert_true(host_admits(host, request));
    struct resident *resident = &host->residents[host->resident_count++];
    *resident = (struct resident){ .request = request, .pod = tess_pod_from_placement(request, &placement) };
    for (size_t i = 0; i < request->ask_count; i++) {
        resident->cards[i] = placement.cards[i];
        assert_int_equal(__builtin_popcountll(placement.cards[i]), request->asks[i].devices);
        assert_true(placement.cards[i] < TESS_BIT(host->card_count));
    }
    CHECK(host_is_sound(world, host), "%s overfilled %s", world->options.strategy->name, host->name);
    tess_cluster_add_pod(world->cluster, host->name, resident->pod);
    world->placed++;
}

static void depart(struct world *world, struct host *host)
{
    struct resident *resident = &host->residents[below(world, (int)host->resident_count)];
    tess_cluster_remove_pod(world->cluster, resident->pod);
    tess_request_free(resident->request);
    *resident = host->residents[--host->resident_count];
}

static void step(struct world *world)
{
    struct host *host = &world->hosts[below(world, (int)world->host_count)];
    int dice = below(world, 100);
    if (dice < 70) {
        arrive(world);
    } else if (dice < 93 && host->resident_count > 0) {
        depart(world, host);
    } else if (dice == 93 && world->host_count < MOST_NODES) {
        add_host(world);
    } else if (dice > 93) {
        bool *flags[] = { &host->present, &host->tainted, &host->ready };
        *flags[dice % 3] ^= true;
        publish(world, host);
    }
    if (world->waiting && !tess_placer_worth_retrying(world->placer, world->waiting, world->waiting_since))
        CHECK(!fits_somewhere(world, world->waiting), "a waiting pod that now fits would be forgotten");
}

static void check_all_room_returns(struct world *world)
{
    for (size_t i = 0; i < world->host_count; i++) {
        struct host *host = &world->hosts[i];
        while (host->resident_count > 0)
            depart(world, host);
        const struct tess_node *node = tess_cluster_find_node(world->cluster, host->name);
        assert_true((node != NULL) == host->present);
        if (!node)
            continue;
        assert_int_equal(node->free[TESS_CPU], host->cpu);
        assert_int_equal(node->free_milli, host->card_count * TESS_CARD_MILLI);
    }
}

TEST(no_strategy_overfills_a_node_or_refuses_a_pod_that_fits)
{
    for (size_t s = 0; tess_strategy_at(s); s++) {
        int placed = 0, refused = 0;
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            tess_autofree struct world *world = TESS_NEW(struct world);
            world->random.state = seed * 100 + s;
            world->options = (struct tess_placer_options){ tess_strategy_at(s), seed % 4 == 3 };
            world->cluster = tess_cluster_new();
            world->placer = tess_placer_new(world->cluster, world->options);
            while (world->host_count < (seed % 6 == 0 ? 62 : 2 + seed))
                add_host(world);
            for (int i = 0; i < STEPS; i++)
                step(world);
            check_all_room_returns(world);
            placed += world->placed;
            refused += world->refused;
            tess_request_free(world->waiting);
            tess_placer_free(world->placer);
            tess_cluster_free(world->cluster);
        }
        CHECK(placed > 500 && refused > 500, "the worlds are lopsided: %d placed, %d refused", placed,
              refused);
    }
}

TEST(a_ranking_older_than_the_change_log_is_made_again)
{
    tess_autofree struct world *world = TESS_NEW(struct world);
    world->options.strategy = tess_strategy_find("best-fit");
    world->cluster = tess_cluster_new();
    world->placer = tess_placer_new(world->cluster, world->options);
    add_host(world);
    add_host(world);
    tess_autorequest *request = tess_request_new("x");
    struct tess_placement first, second;
    assert_true(tess_placer_choose(world->placer, request, &first));
    struct tess_pod *hog = tess_pod_new("x");
    hog->resources.common[TESS_PODS] = 1000;
    tess_cluster_add_pod(world->cluster, first.node->name, hog);
    for (int i = 0; i < 10000; i++) {
        struct tess_pod *passer = tess_pod_new("x");
        tess_cluster_add_pod(world->cluster, "unknown", passer);
        tess_cluster_remove_pod(world->cluster, passer);
    }
    assert_true(tess_placer_choose(world->placer, request, &second));
    assert_ptr_not_equal(first.node, second.node);
    assert_int_equal(tess_cluster_node_slots(world->cluster), 3);
    tess_placer_free(world->placer);
    tess_cluster_free(world->cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_strategy_overfills_a_node_or_refuses_a_pod_that_fits),
        cmocka_unit_test(a_ranking_older_than_the_change_log_is_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
