/* workload.h: nodes and pods for the packing benchmarks, and the orders in which the pods arrive. */
#pragma once

#include "base/random.h"
#include "core/cluster.h"
#include "plan/scenario.h"

struct workload {
    const char *name;
    struct tess_scenario scenario;
};

/* Ends the program with status 2 if the files cannot be read. */
void workload_read_openb(struct workload *workload, const char *folder, const char *trace);

/* GPU in MiB, a card of unknown size counting as 1,000. A portion or a whole GPU is counted on the smallest
 * card that the pod's rules allow, so that giving it a larger one gains nothing. */
double workload_demand(const struct workload *workload, const struct tess_request *request);
double node_capacity(const struct tess_node_spec *spec);

struct arrival {
    const struct tess_request *request;
    double demand;
    double comes, leaves; /* leaves is INFINITY for a pod that stays */
};

/* One seed's experiment: the same for every strategy. */
struct schedule {
    const struct workload *workload;
    size_t *nodes; /* indexes into the scenario, in tie-break order */
    size_t node_count;
    double capacity;
    struct arrival *arrivals; /* by time */
    size_t arrival_count;
    struct tess_random random;
};

/* Starts a schedule on the workload's nodes, shuffled, repeated or cut short to that many. */
struct schedule schedule_new(const struct workload *workload, size_t node_count, uint64_t seed);
void schedule_free(struct schedule *schedule);

/* Drops nodes from the end while at least that much capacity is left. */
void schedule_shrink(struct schedule *schedule, double capacity);

/* The FGD paper's protocol: shuffled, then cut or extended by random draws to that multiple of capacity. */
void schedule_fill(struct schedule *schedule, double load);

/* Random draws that come at random and stay an exponential time of mean 1, so that on average they ask for
 * that multiple of capacity; until the given time. */
void schedule_churn(struct schedule *schedule, double load, double until);

/* The pods by their own creation and deletion times. Returns the peak of their demand. */
double schedule_replay(struct schedule *schedule);

/* The schedule's nodes, each with a hostname label of its own. */
struct tess_cluster *schedule_cluster(const struct schedule *schedule);
