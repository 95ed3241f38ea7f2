/* allowances.h: keeps each container's limit file in step with its grant and with what it is lent. */
#pragma once

#include "agent/state.h"

/* Takes its stakes' sizes from its pod's grant. */
void tess_allowance_resize(struct tess_workload *workload);

/* Confirms the pod's resize if a sample that was asked for at that time shows it within its new limits. */
void tess_allowance_confirm_resize(struct tess_resident *resident, int64_t sample_began);

/* Writes a new container's first limit file. */
int tess_allowance_start(struct tess_workload *workload, struct tess_error *err);

/* Some stake of it has a limit above its request. */
bool tess_allowance_is_burstable(const struct tess_workload *workload);

/* Not for a while after a call-back; and under the driver's limit, only with MPS. */
bool tess_allowance_may_borrow(const struct tess_workload *workload);

/* The stakes of a card's running containers, and of those that have ended since the last sample. The guests
 * are valid until a workload changes. */
struct tess_card_guests {
    struct tess_guarded_card card;
    struct tess_guest **guests;
    struct tess_workload **workloads;
};

struct tess_card_guests tess_card_guests(struct tess_agent *agent, const struct tess_agent_card *card);
void tess_card_guests_free(struct tess_card_guests *guests);
#define tess_autoguests tess_cleanup(tess_card_guests_free) struct tess_card_guests

void tess_allowances_write(struct tess_agent *agent); /* those that have changed */
void tess_allowances_reconcile(struct tess_agent *agent);
