#include "core/value/thrift.h"

#include <math.h>

/* A few remainders left unfilled matter when few cards are in use. Among hundreds they do not, and it pays to
 * keep each for the slice that fits it best. */
static const double FEW_CARDS = 100;
static const double NODE_PREMIUM_WITH_FEW_CARDS = 200;
static const double NODE_PREMIUM = 10;

void tess_thrift_reprice(struct tess_thrift *thrift, const struct tess_forecast *forecast)
{
    double idle_share = (double)forecast->idle_cards / fmax((double)forecast->cards, 1);
    double slack = idle_share * idle_share;
    double few = exp(fmax((double)(forecast->idle_cards - forecast->cards) / FEW_CARDS, -30));
    thrift->per_idle_milli = (float)(slack * few);
    thrift->per_idle_node = (float)(slack * (NODE_PREMIUM + few * NODE_PREMIUM_WITH_FEW_CARDS));
}
