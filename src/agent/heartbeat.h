/* heartbeat.h: the Lease by which the scheduler knows that the agent lives. Nothing expires a condition. */
#pragma once

#include "agent/state.h"

void tess_heartbeat_reconcile(struct tess_agent *agent);
