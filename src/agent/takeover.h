/* takeover.h: gets the node's GPUs from the stock device plugin, and gives them back, with pods running. */
#pragma once

#include "agent/state.h"

void tess_takeover_reconcile(struct tess_agent *agent);
