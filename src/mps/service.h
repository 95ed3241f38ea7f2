/* service.h: keeps MPS as the agent wishes it: started, healthy, with its namespaces, or stopped. */
#pragma once

#include "gpu/mps_channel.h"
#include "mps/clients.h"
#include "mps/options.h"

struct tess_mps_service;

/* It takes over whatever a predecessor left. stepped() comes from the loop whenever anything may have
 * changed. The options must outlive it. */
struct tess_mps_service *tess_mps_service_new(struct event_base *loop, const struct tess_mps_options *options,
                                              const struct tess_mps_wish *wish,
                                              void (*stepped)(void *context), void *context);
void tess_mps_service_free(struct tess_mps_service *service); /* MPS, if it runs, runs on */

void tess_mps_service_wish(struct tess_mps_service *service, const struct tess_mps_wish *wish);
void tess_mps_service_report(const struct tess_mps_service *service, struct tess_mps_report *report);
size_t tess_mps_service_clients(const struct tess_mps_service *service); /* at the last check */

/* NULL unless MPS can be given commands. It lasts as long as the service. */
const struct tess_mps_control *tess_mps_service_control(const struct tess_mps_service *service);

/* Stops MPS for good: once it has no clients or, on the second call, at once. */
void tess_mps_service_leave(struct tess_mps_service *service);
bool tess_mps_service_has_left(const struct tess_mps_service *service);
