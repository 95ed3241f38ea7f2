/* adoption.h: the list of containers that were running when the agent first took charge, and are never
 * stopped.
 *
 * It is in the state folder, so that what starts before the agent does after a reboot is not taken for them.
 * While it exists the agent is in charge, and knows so without the API server. */
#pragma once

#include "agent/state.h"

int tess_adoption_recall(struct tess_agent *agent, struct tess_error *err);
int tess_adoption_record(struct tess_agent *agent, struct tess_error *err);
bool tess_adoption_erase(struct tess_agent *agent);
