/* slots.h: a premium on room for pods that need several GPUs of one node. Without it small pods nibble at
 * every large node, and the first eight-GPU pod finds none. */
#pragma once

#include "core/value/forecast.h"

enum {
    TESS_SLOT_KINDS = 96,
    TESS_SLOT_NODE_SHAPES = 24,
};

/* One column for each kind of large pod, laid out so that the compiler can take several at once. Multiplying
 * by `per` gives how many such pods an amount holds. */
struct tess_slots {
    size_t count; /* padded to a multiple of 4 */
    float per_card[TESS_SLOT_KINDS];
    float per_cpu[TESS_SLOT_KINDS];
    float per_byte[TESS_SLOT_KINDS];
    float price[TESS_MODEL_SLOTS][TESS_SLOT_KINDS]; /* 0 on a model that the kind cannot use */

    struct tess_shape node_sized[TESS_SLOT_NODE_SHAPES];
    size_t node_sized_count;
};

/* Call when nodes have come, gone or changed. */
void tess_slots_survey_nodes(struct tess_slots *slots, const struct tess_cluster *cluster);
void tess_slots_reprice(struct tess_slots *slots, const struct tess_forecast *forecast,
                        const struct tess_cluster *cluster);

/* The premium on a node of that model, with that many idle cards and that much CPU and memory free. */
float tess_slots_worth(const struct tess_slots *slots, size_t model, int idle_cards, const float free[2]);
