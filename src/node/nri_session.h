/* nri_session.h: one connection to the runtime, from registration until it breaks. */
#pragma once

#include "node/nri.h"

struct tess_nri_session;

/* It takes the socket. The handlers must outlive it; disconnected() is left to the caller. ended() comes from
 * the loop, and must free the session. */
struct tess_nri_session *tess_nri_session_new(struct event_base *loop, int fd,
                                              const struct tess_nri_handlers *handlers,
                                              void (*ended)(void *context, const struct tess_error *why),
                                              void *context);
void tess_nri_session_free(struct tess_nri_session *session); /* calls nothing; accepts NULL */

bool tess_nri_session_is_synchronized(const struct tess_nri_session *session);
