/* remainders.h: what the room left on a card is worth, given the slices that are expected.
 *
 * If many pods want 0.47, a remainder of 0.53 is worth half a card, and one of 0.46 almost nothing. Sizes and
 * worths are in thousandths of a card. */
#pragma once

#include "core/node.h"

enum {
    TESS_REMAINDER_SIZES = TESS_CARD_MILLI + 1
};

struct tess_remainders {
    float worth[TESS_REMAINDER_SIZES];
    float usable[TESS_REMAINDER_SIZES]; /* the worth, but no more than the size */
    float slice_price[TESS_REMAINDER_SIZES];
};

/* Everything is worth its size. */
void tess_remainders_reset(struct tess_remainders *remainders);

/* Moves the prices some way toward those of a new forecast. Both arrays count by size: slices expected, and
 * shared cards with that much left. */
void tess_remainders_reprice(struct tess_remainders *remainders, const double *slices, const int *open_cards);
