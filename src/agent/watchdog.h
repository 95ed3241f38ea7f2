/* watchdog.h: samples the cards, gives each process's figure to its container, and carries out what the guard
 * makes of them. */
#pragma once

#include "agent/state.h"

void tess_watchdog_start(struct tess_agent *agent);
void tess_watchdog_stop(struct tess_agent *agent);

void tess_watchdog_sampled(struct tess_agent *agent, const struct tess_card_sample *cards, size_t count);

/* No figures are coming, so the last ones must not be acted on. */
void tess_watchdog_forget_figures(struct tess_agent *agent);

/* For a container that has ended: a neighbour may be waiting to hear that its memory is free. */
void tess_watchdog_sample_soon(const struct tess_workload *workload);
