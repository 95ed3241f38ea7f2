/* selector_index.h: finds, among many selectors, the few that could match a set of labels. Each is filed
 * under one label that it insists on. A zeroed index is empty and ready. */
#pragma once

#include "base/map.h"
#include "core/labels.h"

struct tess_candidates {
    void **items;
    size_t count;
};

struct tess_selector_index {
    struct tess_map by_label;
    struct tess_candidates unfiled; /* those that insist on no one label */
    struct tess_candidates found;
    struct tess_buffer scratch;
};

void tess_selector_index_add(struct tess_selector_index *index, const struct tess_selector *selector,
                             void *item);

/* Every item whose selector matches, once, among others. The list is the caller's to change until the index
 * is next used. */
struct tess_candidates tess_selector_index_find(struct tess_selector_index *index,
                                                const struct tess_labels *labels);
void tess_selector_index_free(struct tess_selector_index *index);
