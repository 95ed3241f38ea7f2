/* Allocation on the openb traces by the FGD paper's protocol. Usage: packing [OPENB_FOLDER] */
#include <math.h>
#include <stdio.h>

#include "table.h"

static const double ARRIVALS_END = 1.3; /* of capacity */
static const double LEAD_OVER_FGD = 0.5;
static const double FGD_TOLERANCE = 0.3;

/* FGD's figures are from its authors' result files (Weng et al., USENIX ATC 2023). */
static const struct {
    const char *name;
    double published_fgd;
    double own_target; /* where it is higher than the lead over FGD */
} traces[] = {
    { "default", 95.23, 96.1 },   { "gpushare40", 93.96, 0 }, { "gpushare100", 86.64, 88.0 },
    { "multigpu20", 95.53, 0 },   { "multigpu50", 97.09, 0 }, { "gpuspec10", 94.66, 0 },
    { "gpuspec33", 87.84, 95.0 }, { "cpu050", 95.00, 0 },     { "cpu250", 93.20, 0 },
};

int main(int argc, char **argv)
{
    if (argc < 2) {
        puts("Packing on the openb traces: skipped, since no folder of traces was given (OPENB=FOLDER).");
        return 0;
    }
    puts("Allocation at 100 % arrival, in %, mean of ten seeds (simulation)\n");
    print_header("Trace", "published FGD | target for value | met");
    bool all_met = true;
    for (size_t t = 0; t < TESS_COUNT(traces); t++) {
        if (!row_is_wanted(traces[t].name))
            continue;
        struct workload workload;
        workload_read_openb(&workload, argv[1], traces[t].name);
        struct row row = { 0 };
        for (size_t seed = 0; seed < SEEDS; seed++) {
            struct schedule schedule =
                schedule_new(&workload, workload.scenario.node_count, first_seed() + seed);
            schedule_fill(&schedule, ARRIVALS_END);
            row_add_seed(&row, seed, &schedule, ALLOCATION_AT_FULL);
            schedule_free(&schedule);
        }
        tess_scenario_free(&workload.scenario);
        double target = fmax(traces[t].published_fgd + LEAD_OVER_FGD, traces[t].own_target);
        bool dense = row_mean(&row, "value") >= target;
        bool faithful = fabs(row_mean(&row, "fgd") - traces[t].published_fgd) <= FGD_TOLERANCE;
        print_row(traces[t].name, &row);
        printf(" %.2f | %.2f | %s%s |\n", traces[t].published_fgd, target, dense ? "yes" : "NO",
               faithful ? "" : ", and fgd is NOT within 0.3 of the paper");
        fflush(stdout);
        all_met &= dense && faithful;
    }
    return !all_met;
}
