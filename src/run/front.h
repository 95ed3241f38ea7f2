/* front.h: the process that the user started. It stands in for the command: it passes signals on, stops
 * when the command stops, and ends as the command ends.
 *
 *     front --+-- keeper -- command      the keeper is in a session of its own,
 *             +-- witness                the others in the caller's process group
 *
 * It cannot simply become the command, because only an ancestor can tell when the last descendant is gone. */
#pragma once

#include "run/keeper.h"

/* As tess_run(). Once the command has started, only standard error stays open. */
int tess_front_run(const struct tess_job *job, struct tess_error *err);
