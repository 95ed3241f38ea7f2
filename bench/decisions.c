/* Time to place a pod with the default strategy, learning and book-keeping included, on part-filled nodes
 * that each have a label of their own. Usage: decisions [OPENB_FOLDER] */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "core/placer.h"
#include "mixes.h"
#include "table.h"

enum {
    SMALL = 1213,
    LARGE = 12130,
    REPEATS = 2,
    TARGET_MICROS = 50,
    TARGET_RATIO = 3,
};
/* The cluster is filled to the first share of its GPUs; arrivals from there to the second are timed. */
static const double PREFILLED = 0.4;
static const double FILLED = 0.9;

enum prefill {
    BY_ITSELF,
    AT_RANDOM, /* as another scheduler might leave it: hardly two nodes alike */
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void place(struct tess_cluster *cluster, struct tess_placer *placer,
                  const struct tess_request *request, struct tess_node *node)
{
    struct tess_placement placement;
    tess_placer_observe(placer, request);
    if ((node && tess_placer_choose_on(placer, request, node, &placement, NULL)) ||
        tess_placer_choose(placer, request, &placement))
        tess_cluster_add_pod(cluster, placement.node->name, tess_pod_from_placement(request, &placement));
}

static double micros_per_pod(const struct workload *workload, size_t nodes, enum prefill prefill,
                             uint64_t seed)
{
    struct schedule schedule = schedule_new(workload, nodes, seed);
    schedule_fill(&schedule, FILLED);
    struct tess_cluster *cluster = schedule_cluster(&schedule);
    struct tess_placer *placer = tess_placer_new(cluster, (struct tess_placer_options){ 0 });
    size_t first_timed = (size_t)((double)schedule.arrival_count * PREFILLED / FILLED);
    for (size_t i = 0; i < first_timed; i++)
        place(cluster, placer, schedule.arrivals[i].request,
              prefill == AT_RANDOM ? tess_cluster_node(cluster, tess_random_below(&schedule.random, nodes))
                                   : NULL);
    double start = cpu_seconds();
    for (size_t i = first_timed; i < schedule.arrival_count; i++)
        place(cluster, placer, schedule.arrivals[i].request, NULL);
    double micros = 1e6 * (cpu_seconds() - start) / (double)(schedule.arrival_count - first_timed);
    tess_placer_free(placer);
    tess_cluster_free(cluster);
    schedule_free(&schedule);
    return micros;
}

static bool report(struct workload *workload)
{
    bool all_met = true;
    for (enum prefill prefill = BY_ITSELF; prefill <= AT_RANDOM && row_is_wanted(workload->name); prefill++) {
        double small = 0, large = 0;
        for (uint64_t i = 0; i < REPEATS; i++) {
            small += micros_per_pod(workload, SMALL, prefill, first_seed() + i) / REPEATS;
            large += micros_per_pod(workload, LARGE, prefill, first_seed() + i) / REPEATS;
        }
        bool met = small <= TARGET_MICROS && large <= TARGET_RATIO * small;
        printf("| %s | %s | %.1f | %.1f | %.1f | %s |\n", workload->name,
               prefill == AT_RANDOM ? "at random" : "by value", small, large, large / small,
               met ? "yes" : "NO");
        fflush(stdout);
        all_met &= met;
    }
    tess_scenario_free(&workload->scenario);
    return all_met;
}

int main(int argc, char **argv)
{
    printf("Decision time, in µs a pod. Target: %d at %d nodes, and at most %d times as long at %d.\n\n"
           "| Workload | Filled | %d nodes | %d nodes | Ratio | Met |\n|---|---|---|---|---|---|\n",
           TARGET_MICROS, SMALL, TARGET_RATIO, LARGE, SMALL, LARGE);
    bool all_met = true;
    struct workload workload;
    static const char *const traces[] = { "default", "gpushare100", "gpuspec33" };
    for (size_t i = 0; i < TESS_COUNT(traces) && argc > 1; i++) {
        workload_read_openb(&workload, argv[1], traces[i]);
        all_met &= report(&workload);
    }
    for (size_t i = 0; workload_make_mix(&workload, i); i++)
        all_met &= report(&workload);
    return !all_met;
}
