/* grant.h: the record of a decision, which travels in the pod's Binding. docs/requests.md gives the format.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "core/pod.h"

struct tess_grant_origin {
    const char *pod_uid;
    int64_t term; /* the leader's; 0 without an election */
};

/* Adds the grant and its mirrors to a Binding's annotations object. */
void tess_grant_annotate(yyjson_mut_doc *doc, yyjson_mut_val *annotations, struct tess_grant_origin origin,
                         const struct tess_request *request, const struct tess_placement *placement);

/* Gives `holder` the cards that the Pod's grant records. Returns -ENOENT if the Pod has no grant, or one that
 * was written for another pod or node, and -EINVAL if it cannot be read; either leaves `holder` alone. */
int tess_grant_read(yyjson_val *pod, struct tess_pod *holder, struct tess_error *err);

/* The size that a grant among these annotations would have mirrored for the container, whichever pod it was
 * for; or 0. */
int32_t tess_grant_mirrored_mib(yyjson_val *annotations, const char *container);
