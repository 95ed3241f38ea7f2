/* kubeconfig_entry.h: the cluster and the user that a context names. For kubeconfig.c. */
#pragma once

#include "kube/kubeconfig.h"

struct tess_kubeconfig_entry {
    yyjson_val *fields;
    const char *file; /* its paths are relative to this one's folder */
};

int tess_kubeconfig_read_cluster(struct tess_kubeconfig_entry cluster, struct tess_kubeconfig *config,
                                 struct tess_error *err);

/* After the cluster, about which an exec plugin may ask. */
int tess_kubeconfig_read_user(struct tess_kubeconfig_entry user, struct tess_kubeconfig_entry cluster,
                              struct tess_kubeconfig *config, struct tess_error *err);
