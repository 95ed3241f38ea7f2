#include "workload.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "plan/openb.h"

void workload_read_openb(struct workload *workload, const char *folder, const char *trace)
{
    *workload = (struct workload){ .name = trace };
    tess_autofree char *nodes = tess_format("%s/openb_node_list_gpu_node.csv", folder);
    tess_autofree char *pods = tess_format("%s/openb_pod_list_%s.csv", folder, trace);
    struct tess_error err;
    if (tess_openb_read(nodes, TESS_WANT_NODES, &workload->scenario, &err) < 0 ||
        tess_openb_read(pods, TESS_WANT_PODS, &workload->scenario, &err) < 0) {
        fprintf(stderr, "%s\n", err.text);
        exit(2);
    }
}

static int32_t counted_mib(const struct tess_gpu_spec *gpu)
{
    return gpu->memory_mib ? gpu->memory_mib : TESS_CARD_MILLI;
}

double node_capacity(const struct tess_node_spec *spec)
{
    double mib = 0;
    for (size_t i = 0; i < spec->gpu_count; i++)
        mib += counted_mib(&spec->gpus[i]);
    return mib;
}

static int32_t smallest_card(const struct tess_scenario *scenario, const struct tess_request *request)
{
    int32_t smallest = INT32_MAX;
    for (size_t i = 0; i < scenario->node_count && smallest > TESS_CARD_MILLI; i++) {
        const struct tess_plan_node *node = &scenario->nodes[i];
        if (node->spec.gpu_count > 0 && counted_mib(&node->spec.gpus[0]) < smallest &&
            tess_rules_admit(&request->rules, node->name, &node->spec.traits, NULL))
            smallest = counted_mib(&node->spec.gpus[0]);
    }
    return smallest == INT32_MAX ? TESS_CARD_MILLI : smallest;
}

double workload_demand(const struct workload *workload, const struct tess_request *request)
{
    double mib = 0;
    for (size_t i = 0; i < request->ask_count; i++) {
        const struct tess_ask *ask = &request->asks[i];
        int32_t card = ask->size.unit == TESS_SIZE_MIB ? 0 : smallest_card(&workload->scenario, request);
        mib += (double)ask->devices * tess_size_mib(ask->size, card);
    }
    return mib;
}

static size_t *shuffled(size_t count, struct tess_random *random)
{
    size_t *order = tess_alloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        size_t other = tess_random_below(random, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static const struct tess_node_spec *spec_at(const struct schedule *schedule, size_t position)
{
    return &schedule->workload->scenario.nodes[schedule->nodes[position]].spec;
}

struct schedule schedule_new(const struct workload *workload, size_t node_count, uint64_t seed)
{
    struct schedule schedule = { .workload = workload, .node_count = node_count, .random = { seed } };
    size_t listed = workload->scenario.node_count;
    schedule.nodes = shuffled(TESS_MAX(node_count, listed), &schedule.random);
    for (size_t i = 0; i < node_count; i++) {
        schedule.nodes[i] %= listed;
        schedule.capacity += node_capacity(spec_at(&schedule, i));
    }
    return schedule;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->nodes);
    free(schedule->arrivals);
}

void schedule_shrink(struct schedule *schedule, double capacity)
{
    while (schedule->node_count > 1 &&
           schedule->capacity - node_capacity(spec_at(schedule, schedule->node_count - 1)) >= capacity)
        schedule->capacity -= node_capacity(spec_at(schedule, --schedule->node_count));
}

static struct arrival arrival_of(const struct schedule *schedule, size_t pod, double comes, double leaves)
{
    const struct tess_request *request = schedule->workload->scenario.pods[pod].request;
    return (struct arrival){ request, workload_demand(schedule->workload, request), comes, leaves };
}

void schedule_fill(struct schedule *schedule, double load)
{
    size_t listed = schedule->workload->scenario.pod_count;
    tess_autofree size_t *order = shuffled(listed, &schedule->random);
    double demand = 0;
    for (size_t i = 0;; i++) {
        size_t pod = i < listed ? order[i] : tess_random_below(&schedule->random, listed);
        struct arrival arrival = arrival_of(schedule, pod, (double)i, INFINITY);
        demand += arrival.demand;
        if (demand > load * schedule->capacity)
            return;
        *TESS_APPEND(schedule->arrivals, schedule->arrival_count) = arrival;
    }
}

static double exponential(struct tess_random *random)
{
    return -log(1 - tess_random_unit(random));
}

void schedule_churn(struct schedule *schedule, double load, double until)
{
    size_t listed = schedule->workload->scenario.pod_count;
    double mean_demand = 0;
    for (size_t i = 0; i < listed; i++)
        mean_demand += arrival_of(schedule, i, 0, 0).demand / (double)listed;
    double gap = mean_demand / (load * schedule->capacity), now = 0;
    while (now < until) {
        size_t pod = tess_random_below(&schedule->random, listed);
        *TESS_APPEND(schedule->arrivals, schedule->arrival_count) =
            arrival_of(schedule, pod, now, now + exponential(&schedule->random));
        now += gap * exponential(&schedule->random);
    }
}

static int by_arrival(const void *a, const void *b)
{
    const struct arrival *first = a, *second = b;
    return first->comes != second->comes ? TESS_COMPARE(first->comes, second->comes)
                                         : TESS_COMPARE(first->leaves, second->leaves);
}

double schedule_replay(struct schedule *schedule)
{
    const struct tess_scenario *scenario = &schedule->workload->scenario;
    for (size_t i = 0; i < scenario->pod_count; i++)
        *TESS_APPEND(schedule->arrivals, schedule->arrival_count) =
            arrival_of(schedule, i, (double)scenario->pods[i].created, (double)scenario->pods[i].deleted);
    qsort(schedule->arrivals, schedule->arrival_count, sizeof *schedule->arrivals, by_arrival);
    double peak = 0;
    for (size_t i = 0; i < schedule->arrival_count; i++) {
        double live = 0;
        for (size_t earlier = 0; earlier <= i; earlier++)
            if (schedule->arrivals[earlier].leaves > schedule->arrivals[i].comes)
                live += schedule->arrivals[earlier].demand;
        peak = fmax(peak, live);
    }
    return peak;
}

struct tess_cluster *schedule_cluster(const struct schedule *schedule)
{
    struct tess_cluster *cluster = tess_cluster_new();
    for (size_t i = 0; i < schedule->node_count; i++) {
        tess_autofree char *name = tess_format("node-%zu", i);
        struct tess_node_spec spec;
        tess_node_spec_copy(&spec, spec_at(schedule, i));
        tess_labels_set(&spec.traits.labels, "kubernetes.io/hostname", name);
        tess_cluster_set_node(cluster, name, &spec);
    }
    return cluster;
}
