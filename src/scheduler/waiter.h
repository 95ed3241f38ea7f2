/* waiter.h: a pod of ours that has no node yet.
 *
 * It is in one of five states: in the queue; having its claims bound; being bound; resting after a failure of
 * either; or, failing those, held by something in its own spec. */
#pragma once

#include "base/backoff.h"
#include "base/heap.h"
#include "base/json.h"
#include "base/loop.h"
#include "core/pod.h"

/* The reason in the condition of a pod whose room is held while its claims are bound. */
#define TESS_WAITING_FOR_VOLUMES "WaitingForVolumes"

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
    bool had_room;       /* so its condition says, perhaps in an earlier leader's words */
    int64_t eligible_at; /* when it first could be placed; 0 until then */

    /* Its PodScheduled condition, if that is False; otherwise both are empty. */
    char *shown_reason;
    char *shown_message;

    /* The queue's. */
    struct tess_shape *shape;
    struct tess_heap_link in_shape;

    /* The preparer's. */
    struct tess_preparation *preparation;
    char **shunned; /* nodes for which its claims could not be bound */
    size_t shunned_count;

    /* The binder's. */
    struct tess_binding *binding;
    char *refusal; /* why its last Binding failed, or that of a claim */
    struct tess_timer rest;
    struct tess_backoff backoff;
    bool inherited; /* an earlier leader may have a Binding on its way for this version */

    /* The reporter's. */
    struct tess_report *report;
};

/* Reads the Pod into a zeroed waiter, or a newer version of the same Pod into an existing one. */
void tess_waiter_read(struct tess_waiter *waiter, yyjson_val *pod);

/* What had_room should be. It decides the pod's turn, so it may be set only outside the queue. */
bool tess_waiter_shows_room(const struct tess_waiter *waiter);

void tess_waiter_rest(struct tess_waiter *waiter);

/* One that had room gets it back first. Otherwise by priority, then age, then order of arrival. */
bool tess_waiter_goes_before(const struct tess_waiter *a, const struct tess_waiter *b);

void tess_waiter_free(struct tess_waiter *waiter); /* once the queue, binder and reporter have let it go */
