/* pod_writes.h: what the agent writes about pods: evictions, the cards that it chose, and confirmed resizes.
 */
#pragma once

#include "agent/state.h"

/* Tells the pod's owner, once, and evicts it within its disruption budget, however long that takes. A system
 * pod stays. The reason must last. */
void tess_evict(struct tess_resident *resident, const char *reason, const char *cause);
void tess_eviction_call_off(struct tess_resident *resident, const char *reason); /* if it was for that */

/* The API server does not show all that the agent has given it. */
bool tess_grant_is_unrecorded(const struct tess_resident *resident);

void tess_pod_writes_reconcile(struct tess_agent *agent);
