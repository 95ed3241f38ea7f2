/* node_object.h: follows the agent's Node, and keeps our annotations, labels and condition on it true. */
#pragma once

#include "agent/state.h"

void tess_node_object_watch(struct tess_agent *agent);
void tess_node_object_reconcile(struct tess_agent *agent);

/* The node says that it takes GPU pods, and could be told otherwise. */
bool tess_node_object_invites_pods(const struct tess_agent *agent);

struct tess_readiness {
    const char *reason;  /* the condition's */
    const char *problem; /* NULL when it takes GPU pods */
};

struct tess_readiness tess_agent_readiness(const struct tess_agent *agent);

/* "driver" or "library", by what a new container would get; "mixed" if the cards differ. */
const char *tess_agent_enforcement(const struct tess_agent *agent);
