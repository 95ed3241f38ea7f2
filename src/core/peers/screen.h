/* screen.h: the nodes that rules between pods leave to one newcomer: its affinity, anti-affinity, spreads and
 * host ports, and the anti-affinity of running pods. Each becomes a bound on a count in the node's domain. */
#pragma once

#include "core/peers/domains.h"

struct tess_screen {
    struct tess_check {
        struct tess_domain_sums pods;
        int64_t fewest, most;
        bool needs_label;
        char *refusal, *unlabelled; /* phrases about nodes, if words were asked for */
    } * checks;
    size_t count; /* 0: every node passes */
};

/* False only if the screen would be empty. */
bool tess_screen_applies(struct tess_peer_view *view, const struct tess_request *request);

/* Fills a zeroed screen, which is valid until the cluster changes or the view is refreshed. */
void tess_screen_build(struct tess_screen *screen, struct tess_peer_view *view,
                       const struct tess_request *request, bool with_words);
void tess_screen_free(struct tess_screen *screen);
#define tess_autoscreen tess_cleanup(tess_screen_free) struct tess_screen

/* The first check that the node with that index fails, or NULL. */
static inline const struct tess_check *tess_screen_failure(const struct tess_screen *screen, size_t node)
{
    for (size_t i = 0; i < screen->count; i++) {
        const struct tess_check *check = &screen->checks[i];
        uint32_t domain = tess_domain_of(&check->pods, node);
        int64_t pods = check->pods.sums[domain];
        if (domain ? pods < check->fewest || pods > check->most : check->needs_label)
            return check;
    }
    return NULL;
}

/* Why a screen with words refuses the node, or NULL. */
const char *tess_screen_refusal(const struct tess_screen *screen, const struct tess_node *node);

/* Whether a change after that version could have opened to the request a node that has not itself changed. */
bool tess_screen_may_have_opened(struct tess_peer_view *view, const struct tess_request *request,
                                 uint64_t since);
