#include "table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t first_seed(void)
{
    const char *text = getenv("FIRST_SEED");
    int64_t seed = 1;
    if (text && tess_integer_parse(text, &seed) < 0) {
        fputs("FIRST_SEED must be a whole number\n", stderr);
        exit(2);
    }
    return (uint64_t)seed;
}

bool row_is_wanted(const char *name)
{
    const char *only = getenv("ONLY");
    return !only || strstr(name, only);
}

void row_add_seed(struct row *row, size_t seed_index, const struct schedule *schedule, enum measure measure)
{
    for (size_t s = 0; tess_strategy_at(s); s++)
        row->results[s][seed_index] = trial_run(schedule, tess_strategy_at(s)).measures[measure];
}

static double mean(const double *values)
{
    double sum = 0;
    for (size_t i = 0; i < SEEDS; i++)
        sum += values[i];
    return sum / SEEDS;
}

double row_mean(const struct row *row, const char *strategy)
{
    for (size_t s = 0; tess_strategy_at(s); s++)
        if (tess_strategy_at(s) == tess_strategy_find(strategy))
            return mean(row->results[s]);
    return NAN;
}

struct lead row_lead(const struct row *row)
{
    const double *ours = row->results[0], *best = row->results[1];
    for (size_t s = 2; tess_strategy_at(s); s++)
        best = mean(row->results[s]) > mean(best) ? row->results[s] : best;
    double points = mean(ours) - mean(best), squares = 0;
    for (size_t i = 0; i < SEEDS; i++)
        squares += pow(ours[i] - best[i] - points, 2);
    return (struct lead){ points, 2 * sqrt(squares / (SEEDS - 1) / SEEDS) };
}

void print_header(const char *first_column, const char *more_columns)
{
    printf("| %s |", first_column);
    for (size_t s = 0; tess_strategy_at(s); s++)
        printf(" %s |", tess_strategy_at(s)->name);
    printf(" %s |\n|---|---|", more_columns);
    for (size_t s = 0; tess_strategy_at(s); s++)
        printf("---|");
    for (const char *bar = more_columns; (bar = strchr(bar + 1, '|'));)
        printf("---|");
    putchar('\n');
}

void print_row(const char *name, const struct row *row)
{
    printf("| %s |", name);
    for (size_t s = 0; tess_strategy_at(s); s++)
        printf(" %.2f |", mean(row->results[s]));
}
