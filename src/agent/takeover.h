/* takeover.h: gets the node's GPUs from the stock device plugin, and gives them back, with pods running.
 *
 * The node is ours while the state folder has the file `adopted`, which lists the containers that were
 * running when it became so. That is known without the API server. */
#pragma once

#include "agent/state.h"

int tess_takeover_recall(struct tess_agent *agent, struct tess_error *err);
void tess_takeover_reconcile(struct tess_agent *agent);
