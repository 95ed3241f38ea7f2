/* preparer.h: holds a pod's room while its claims are bound, and then hands the pod to the binder.
 *
 * Each write names the version of the claim or volume that the watch last showed, so of two rival writes at
 * most one lands. None needs undoing or waiting for: whatever comes of it, the pod is decided again from what
 * the watches show before it is bound. */
#pragma once

#include "scheduler/waiter.h"

struct tess_preparer {
    LIST_HEAD(, tess_preparation) all;
    uint64_t checked_at; /* 0: something is to be done whether or not the cluster changes */
};

/* Binds the pod, at once if it has no unbound claim. The binder must have room. */
void tess_preparer_place(struct tess_waiter *waiter, const struct tess_placement *placement);

/* Only while the term may decide. */
void tess_preparer_work(struct tess_term *term);

void tess_preparer_let_go(struct tess_waiter *waiter); /* frees any room held for it */
void tess_preparer_describe(const struct tess_waiter *waiter, struct tess_buffer *out);
