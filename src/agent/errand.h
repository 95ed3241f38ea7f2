/* errand.h: writes to one object, one at a time.
 *
 * Its owner asks for a write whenever the watch shows that one is needed. The errand drops the request while
 * another is in flight, after a failure until its back-off has passed, and when it has just made the same
 * write, which the watch is about to show. Each time it can be asked again it pokes the agent. */
#pragma once

#include "base/backoff.h"
#include "kube/client.h"

#define TESS_MERGE_PATCH "application/merge-patch+json"

struct tess_agent;

/* It must not move. A zeroed value is ready. */
struct tess_errand {
    struct tess_agent *agent;
    struct tess_call *call;
    const char *purpose;
    char *body; /* the last one sent */
    int64_t rests_until;
    struct tess_backoff backoff;
    int status; /* of the last answer */
};

struct tess_write {
    const char *purpose; /* follows "cannot" in the log; it must last */
    const char *method, *path, *content_type;
    yyjson_mut_doc *body;
};

bool tess_errand_send(struct tess_agent *agent, struct tess_errand *errand, const struct tess_write *write);
void tess_errand_cancel(struct tess_errand *errand);

/* The last write was made, or its object is gone. */
bool tess_errand_is_done(const struct tess_errand *errand);
