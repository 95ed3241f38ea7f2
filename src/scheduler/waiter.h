/* waiter.h: a pod of ours that has no node yet.
 *
 * It is in one of four states: in the queue; being bound; resting after a refused Binding; or, failing those,
 * held by something in its own spec. */
#pragma once

#include "base/backoff.h"
#include "base/heap.h"
#include "base/json.h"
#include "base/loop.h"
#include "core/pod.h"

struct tess_waiter {
    struct tess_term *term;
    char *namespace;
    char *name;
    char *uid;
    char *version; /* the last that the watch showed */
    int32_t priority;
    int64_t created;
    uint64_t arrival;
    struct tess_request *request;
    struct tess_labels asked; /* for its grant */
    bool gated;
    int64_t eligible_at; /* when it first could be placed; 0 until then */

    /* Its PodScheduled condition, if that is False; otherwise both are empty. */
    char *shown_reason;
    char *shown_message;

    /* The queue's. */
    struct tess_shape *shape;
    struct tess_heap_link in_shape;

    /* The binder's. */
    struct tess_binding *binding;
    char *refusal; /* why its last Binding failed */
    struct tess_timer rest;
    struct tess_backoff backoff;
    bool inherited; /* an earlier leader may have a Binding on its way for this version */

    /* The reporter's. */
    struct tess_report *report;
};

/* Reads the Pod into a zeroed waiter, or a newer version of the same Pod into an existing one. */
void tess_waiter_read(struct tess_waiter *waiter, yyjson_val *pod);

/* By priority, then age, then order of arrival. */
bool tess_waiter_goes_before(const struct tess_waiter *a, const struct tess_waiter *b);

void tess_waiter_free(struct tess_waiter *waiter); /* once the queue, binder and reporter have let it go */
