/* health.h: takes a faulty card out of service, moves its pods, and brings it back. */
#pragma once

#include "agent/state.h"

void tess_health_fail(struct tess_agent *agent, struct tess_agent_card *card, const char *fault);
void tess_health_xid(struct tess_agent *agent, const char *uuid, unsigned xid);
void tess_health_sampled(struct tess_agent *agent, const struct tess_card_sample *samples, size_t count);

/* NVML tells of an Xid only once, so a fault is kept in the run folder for the next agent. */
void tess_health_recall(struct tess_agent *agent, struct tess_agent_card *card);

void tess_health_reconcile(struct tess_agent *agent);
