/* credentials.h: keeps an identity fresh, by rereading its files or running its exec plugin. */
#pragma once

#include "base/loop.h"
#include "kube/kubeconfig.h"

struct tess_credentials;

/* settled() is called from the loop each time the plugin has finished, well or not. The config must outlive
 * the credentials. */
struct tess_credentials *tess_credentials_new(struct event_base *loop, const struct tess_kubeconfig *config,
                                              void (*settled)(void *), void *context);
void tess_credentials_free(struct tess_credentials *credentials);

/* Gives the identity, valid until the next call here or turn of the loop, and a serial number that changes
 * with it. Returns -EINPROGRESS while the plugin runs, or the plugin's failure until it may run again. */
int tess_credentials_get(struct tess_credentials *credentials, const struct tess_identity **identity,
                         unsigned *serial, struct tess_error *err);

/* Reports a 401. Returns true if asking again may give another identity. */
bool tess_credentials_reject(struct tess_credentials *credentials, unsigned serial);
