/* tokens.h: nvidia.com/gpu, served to the kubelet as a bare count.
 *
 * There is a token for each card. For each card that no whole-GPU pod could have, one token is withdrawn: it
 * is offered as unhealthy. That is never a token that a pod holds, since a restarted kubelet fails the pod.
 */
#pragma once

#include "agent/state.h"

#define TESS_STOCK_SOCKET "nvidia-gpu.sock"

void tess_tokens_reconcile(struct tess_agent *agent);
void tess_tokens_offer(struct tess_agent *agent);
void tess_tokens_stop(struct tess_agent *agent);

/* Whether that many more cards can be shared: -ENOSPC if the kubelet has admitted pods that need them, and
 * -EAGAIN until it has said. */
int tess_tokens_check_spare(struct tess_agent *agent, size_t count, struct tess_error *err);

/* Who held which device in the kubelet's first answer after that monotonic time. False until there is one. */
bool tess_tokens_holdings(struct tess_agent *agent, int64_t since,
                          const struct tess_device_holding **holdings, size_t *count);

/* The card that a device id names: a UUID, or one of the stock plugin's replicas of it. Or NULL. */
struct tess_agent_card *tess_card_of_device(struct tess_agent *agent, const char *id);

const char *tess_tokens_problem(const struct tess_agent *agent); /* NULL while the kubelet is watching */
