/* cards.h: turns --memory or --fraction into a limit for each of this machine's GPUs. */
#pragma once

#include "gpu/nvml.h"
#include "run/run.h"

struct tess_cards {
    size_t count;
    struct tess_nvml_card list[TESS_LIMIT_MAX_GPUS];
    struct tess_error unreadable; /* why a card was left out; its code is 0 if none was */
};

/* Fills both; the limits point into the cards. Prints warnings. Gives -EDOM if the limit leaves no room. */
int tess_cards_limit(const struct tess_run_options *options, struct tess_cards *cards,
                     struct tess_limits *limits, struct tess_error *err);
