/* upgrade.h: follows the GPU Operator's labels for a driver upgrade, and clears the node of fractions, which
 * the operator cannot see. */
#pragma once

#include "agent/state.h"

/* Sets agent->upgrade. True while the driver is to be left alone. */
bool tess_upgrade_follow(struct tess_agent *agent);
