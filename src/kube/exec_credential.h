/* exec_credential.h: the ExecCredential objects that go to an exec plugin and come back. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "kube/identity.h"

/* The text of KUBERNETES_EXEC_INFO, which the caller frees. The cluster is a kubeconfig's, or NULL. */
char *tess_exec_credential_request(const char *api_version, yyjson_val *cluster, const char *authority_pem);

/* Fills a zeroed identity, which the caller frees. The expiry is wall time, or 0 for never. */
int tess_exec_credential_read(const char *output, const char *api_version, struct tess_identity *identity,
                              int64_t *expiry, struct tess_error *err);
