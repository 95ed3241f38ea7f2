#include "core/growth.h"

#include <assert.h>

#include "base/alloc.h"

struct tess_pod *tess_growth_of(const struct tess_pod *held, const struct tess_pod *wanted)
{
    assert(held->share_count == wanted->share_count);
    struct tess_pod *growth = NULL;
    for (size_t i = 0; i < held->share_count; i++) {
        const struct tess_share *share = &held->shares[i];
        if (wanted->shares[i].mib <= share->mib)
            continue;
        growth = growth ? growth : tess_pod_new(held->namespace);
        *TESS_APPEND(growth->shares, growth->share_count) =
            (struct tess_share){ .uuid = tess_strdup(share->uuid),
                                 .card = share->card,
                                 .mib = wanted->shares[i].mib - share->mib,
                                 .state = share->state };
    }
    return growth;
}

bool tess_growth_fits(const struct tess_node *node, const struct tess_pod *growth, struct tess_buffer *why)
{
    const char *refusal = node->spec.no_fractions ? node->spec.no_fractions : tess_node_gpu_refusal(node);
    if (refusal) {
        tess_buffer_printf(why, "node %s: %s", node->name, refusal);
        return false;
    }
    for (size_t i = 0; i < growth->share_count; i++) {
        const struct tess_share *share = &growth->shares[i];
        bool open = share->card >= 0 && node->open_cards & TESS_BIT(share->card);
        int32_t free_mib = open ? node->cards[share->card].free_mib : 0;
        if (share->mib > free_mib) {
            tess_buffer_printf(why, "it needs %s more of GPU %s, which has %s free",
                               tess_bytes_text(share->mib * TESS_MIB).text, share->uuid,
                               free_mib ? tess_bytes_text(free_mib * TESS_MIB).text : "none");
            return false;
        }
    }
    return true;
}
