/* A slice's price is its dual price in this linear program: fit the expected slices into the open remainders
 * and as few idle cards as possible. It says how much of an idle card one more such slice would cost.
 *
 * The program is smoothed rather than solved exactly. Each way to fill a card is used in proportion to
 * exp(sum of its slices' prices / SOFTNESS), and each price is nudged until as many slices of its size are
 * placed as are expected. Sums over all the ways are a recurrence on the room left, so a round costs only
 * (steps in a card) x (sizes). Prices start from the last forecast's, and a few rounds keep up. */
#include "core/value/remainders.h"

#include <math.h>
#include <string.h>

enum {
    ROUNDS = 12,
    WORK_PER_ROUND = 10000, /* steps x sizes; beyond it sizes are rounded to a coarser grid */
    SMALLEST_SLICE = 10,    /* smaller ones are priced in bundles, which keeps the sums within a double */
};
static const double SOFTNESS = 10;
static const double NUDGE = 0.3;         /* of the full correction, each round */
static const double LARGEST_ERROR = 4;   /* log of expected / placed */
static const double IDLE_CARDS = 0.1;    /* opened for each slice, at break-even prices */
static const double SHARING_BIAS = 0.03; /* a remainder is worth a little less than it could hold, so a slice
                                            goes to an open card rather than an idle one, all else equal */

struct problem {
    int step;  /* every size is a multiple of it */
    int steps; /* in a card */
    int count;
    int sizes[TESS_REMAINDER_SIZES]; /* in steps, ascending */
    double expected[TESS_REMAINDER_SIZES];
    double prices[TESS_REMAINDER_SIZES];
    double open[TESS_REMAINDER_SIZES]; /* by steps left */
    double all_expected;
};

void tess_remainders_reset(struct tess_remainders *remainders)
{
    for (int size = 0; size < TESS_REMAINDER_SIZES; size++)
        remainders->worth[size] = remainders->usable[size] = remainders->slice_price[size] = (float)size;
}

static int greatest_common_divisor(int a, int b)
{
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* Down, unless that would claim that more fit on a card than do. */
static int round_to_grid(int size, int grid)
{
    int down = size / grid * grid;
    return TESS_CARD_MILLI / down == TESS_CARD_MILLI / size ? down : down + grid;
}

static void list_sizes(struct problem *problem, const double *slices, int grid)
{
    double rounded[TESS_REMAINDER_SIZES] = { 0 };
    problem->step = problem->count = 0;
    for (int size = 1; size < TESS_REMAINDER_SIZES; size++) {
        if (slices[size] <= 0)
            continue;
        int priced_as = round_to_grid(TESS_MAX(size, SMALLEST_SLICE), grid);
        rounded[priced_as] += slices[size] * TESS_MIN(size, SMALLEST_SLICE) / SMALLEST_SLICE;
        problem->step = greatest_common_divisor(priced_as, problem->step);
    }
    problem->step = problem->step ? problem->step : TESS_CARD_MILLI;
    problem->steps = TESS_CARD_MILLI / problem->step;
    problem->all_expected = 0;
    for (int size = 1; size <= problem->steps; size++) {
        int milli = size * problem->step;
        if (rounded[milli] <= 0)
            continue;
        problem->sizes[problem->count] = size;
        problem->expected[problem->count++] = rounded[milli];
        problem->all_expected += rounded[milli];
    }
}

static void count_placed(const struct problem *problem, double *placed)
{
    const int *sizes = problem->sizes;
    double appeal[TESS_REMAINDER_SIZES], ways[TESS_REMAINDER_SIZES], cards[TESS_REMAINDER_SIZES];
    for (int s = 0; s < problem->count; s++) {
        appeal[s] = exp(problem->prices[s] / SOFTNESS);
        placed[s] = 0;
    }
    for (int room = 0; room <= problem->steps; room++) {
        double sum = 1; /* leaving it empty */
        for (int s = 0; s < problem->count && sizes[s] <= room; s++)
            sum += appeal[s] * ways[room - sizes[s]];
        ways[room] = sum;
        cards[room] = problem->open[room];
        if (room == problem->steps)
            cards[room] += IDLE_CARDS * problem->all_expected * sum * exp(-TESS_CARD_MILLI / SOFTNESS);
    }
    /* Each card takes one slice and joins the cards with that much less room. */
    for (int room = problem->steps; room > 0; room--) {
        double per_way = cards[room] / ways[room];
        for (int s = 0; per_way > 0 && s < problem->count && sizes[s] <= room; s++) {
            double taken = per_way * appeal[s] * ways[room - sizes[s]];
            placed[s] += taken;
            cards[room - sizes[s]] += taken;
        }
    }
}

static void nudge_prices(struct problem *problem)
{
    double placed[TESS_REMAINDER_SIZES];
    count_placed(problem, placed);
    for (int s = 0; s < problem->count; s++) {
        double error = fmax(-LARGEST_ERROR, fmin(LARGEST_ERROR, log(problem->expected[s] / placed[s])));
        int per_card = problem->steps / problem->sizes[s];
        double ceiling = (double)TESS_CARD_MILLI / per_card;
        problem->prices[s] = fmax(0, fmin(ceiling, problem->prices[s] + NUDGE * SOFTNESS * error));
    }
}

/* A remainder is worth the dearest set of slices that fits in it. */
static void tabulate(struct tess_remainders *remainders, const struct problem *problem)
{
    double best[TESS_REMAINDER_SIZES] = { 0 };
    for (int room = 1; room <= problem->steps; room++)
        for (int s = 0; s < problem->count && problem->sizes[s] <= room; s++)
            best[room] = TESS_MAX(best[room], problem->prices[s] + best[room - problem->sizes[s]]);
    for (int size = 0; size < TESS_CARD_MILLI; size++) {
        float worth = (float)((1 - SHARING_BIAS) * TESS_MIN(best[size / problem->step], TESS_CARD_MILLI));
        remainders->worth[size] = worth;
        remainders->usable[size] = TESS_MIN(worth, (float)size);
    }
}

void tess_remainders_reprice(struct tess_remainders *remainders, const double *slices, const int *open_cards)
{
    static const int grids[] = { 1, 2, 5, 10 };
    struct problem problem;
    for (size_t i = 0; i < TESS_COUNT(grids); i++) {
        list_sizes(&problem, slices, grids[i]);
        if (problem.steps * problem.count <= WORK_PER_ROUND)
            break;
    }
    memset(problem.open, 0, sizeof problem.open);
    for (int size = 0; size < TESS_CARD_MILLI; size++)
        problem.open[size / problem.step] += open_cards[size];

    for (int s = 0; s < problem.count; s++)
        problem.prices[s] = remainders->slice_price[(ptrdiff_t)problem.sizes[s] * problem.step];
    for (int round = 0; round < ROUNDS; round++)
        nudge_prices(&problem);
    for (int s = 0; s < problem.count; s++)
        remainders->slice_price[(ptrdiff_t)problem.sizes[s] * problem.step] = (float)problem.prices[s];
    tabulate(remainders, &problem);
}
