/* table.h: every strategy over ten seeds, as one row of a Markdown table. */
#pragma once

#include "trial.h"

enum {
    SEEDS = 10,
    MOST_STRATEGIES = 16,
};

/* 1, or FIRST_SEED from the environment: try changes on other seeds than those that are reported. */
uint64_t first_seed(void);

/* ONLY from the environment picks the rows whose names hold that text. */
bool row_is_wanted(const char *name);

struct row {
    double results[MOST_STRATEGIES][SEEDS];
};

void row_add_seed(struct row *row, size_t seed_index, const struct schedule *schedule, enum measure measure);
double row_mean(const struct row *row, const char *strategy);

/* The default strategy's lead over the best of the others, and twice the standard error of that lead over the
 * seeds, which both ran on. */
struct lead {
    double points, noise;
};
struct lead row_lead(const struct row *row);

/* The header takes the names of the columns that the caller will print after each row's, joined by " | ". */
void print_header(const char *first_column, const char *more_columns);
void print_row(const char *name, const struct row *row);
