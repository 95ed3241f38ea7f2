/* Every strategy on other workloads: mixed cards, memory sizes, and pods that leave.
 * Usage: workloads [OPENB_FOLDER] */
#include <stdio.h>

#include "base/alloc.h"
#include "mixes.h"
#include "table.h"

enum {
    CHURN_NODES = 150,
    CHURN_LIFETIMES = 8,
};

static void fill(struct schedule *schedule)
{
    schedule_fill(schedule, 1.15);
}

static void churn(struct schedule *schedule)
{
    schedule_churn(schedule, 1, CHURN_LIFETIMES);
}

static void replay(struct schedule *schedule)
{
    schedule_replay(schedule);
}

/* The traces never ask for more than about 1 % of their cluster at once, so contention needs a smaller one.
 */
static void replay_tight(struct schedule *schedule)
{
    schedule_shrink(schedule, 0.75 * schedule_replay(schedule));
}

struct experiment {
    const char *name;
    void (*arrange)(struct schedule *schedule);
    enum measure measure;
    size_t nodes; /* 0: all */
};

static const struct experiment filling = { "fill", fill, ALLOCATION_AT_FULL, 0 };
static const struct experiment churning = { "churn", churn, ALLOCATION_OVER_TIME, CHURN_NODES };
static const struct experiment replaying = { "replay", replay, DENSITY, 0 };
static const struct experiment replaying_tight = { "tight replay", replay_tight, DEMAND_PLACED, 0 };

static bool compare(const struct workload *workload, const struct experiment *experiment)
{
    tess_autofree char *name = tess_format("%s, %s", workload->name, experiment->name);
    if (!row_is_wanted(name))
        return true;
    size_t nodes = experiment->nodes ? experiment->nodes : workload->scenario.node_count;
    struct row row = { 0 };
    for (size_t seed = 0; seed < SEEDS; seed++) {
        struct schedule schedule = schedule_new(workload, nodes, first_seed() + seed);
        experiment->arrange(&schedule);
        row_add_seed(&row, seed, &schedule, experiment->measure);
        schedule_free(&schedule);
    }
    struct lead lead = row_lead(&row);
    bool met = lead.points >= -lead.noise;
    print_row(name, &row);
    printf(" %+.2f ± %.2f | %s |\n", lead.points, lead.noise, met ? "yes" : "NO");
    fflush(stdout);
    return met;
}

int main(int argc, char **argv)
{
    puts("Other workloads, in %, mean of ten seeds (simulation). Target: never behind by more than noise.\n");
    print_header("Workload", "lead of value | met");
    bool all_met = true;
    struct workload workload;
    for (size_t i = 0; workload_make_mix(&workload, i); i++) {
        all_met &= compare(&workload, &filling);
        all_met &= compare(&workload, &churning);
        tess_scenario_free(&workload.scenario);
    }
    static const char *const traces[] = { "default", "gpushare100", "gpuspec33", "cpu250" };
    for (size_t i = 0; i < TESS_COUNT(traces) && argc > 1; i++) {
        workload_read_openb(&workload, argv[1], traces[i]);
        all_met &= compare(&workload, &churning);
        all_met &= compare(&workload, &replaying);
        all_met &= compare(&workload, &replaying_tight);
        tess_scenario_free(&workload.scenario);
    }
    if (argc < 2)
        puts("\nThe openb rows were skipped, since no folder of traces was given (OPENB=FOLDER).");
    return !all_met;
}
