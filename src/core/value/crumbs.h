/* crumbs.h: when CPU is about to run short, the CPU that will outlast a node's GPUs should come in pieces
 * that a pod with no GPU can use. */
#pragma once

#include "core/value/forecast.h"

enum {
    TESS_CRUMB_REACH_STEPS = 256
};

struct tess_crumbs {
    float crumb;         /* CPU below which few pods without a GPU fit; 0 turns the term off */
    float cpu_per_milli; /* what GPU pods take along with each thousandth of a card */
    float price[TESS_CRUMB_REACH_STEPS]; /* of wasted CPU, by usable GPU left: a distant waste is less sure */
};

void tess_crumbs_reprice(struct tess_crumbs *crumbs, const struct tess_forecast *forecast);
float tess_crumbs_penalty(const struct tess_crumbs *crumbs, float free_cpu, float usable);
