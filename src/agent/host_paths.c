#include "agent/host_paths.h"

#include "base/alloc.h"
#include "base/unix_socket.h"

/* The usual place is last: beside a distribution's own containerd, the one there is Docker's. */
static const char *const nri_sockets[] = { "/var/snap/microk8s/common/run/nri.sock",
                                           "/var/snap/microk8s/common/run/nri/nri.sock", "/run/nri/nri.sock",
                                           NULL };
static const char *const cri_sockets[] = { "/var/snap/microk8s/common/run/containerd.sock",
                                           "/run/k3s/containerd/containerd.sock",
                                           "/run/k0s/containerd.sock",
                                           "/run/crio/crio.sock",
                                           "/run/containerd/containerd.sock",
                                           NULL };
static const char *const kubelet_folders[] = { "/var/snap/microk8s/common/var/lib/kubelet",
                                               "/var/lib/rancher/k3s/agent/kubelet", "/var/lib/k0s/kubelet",
                                               "/var/lib/kubelet", NULL };

static char **candidates(const struct tess_agent_options *options, const char *given,
                         const char *const *known)
{
    char **paths = NULL;
    size_t count = 0;
    if (given)
        *TESS_APPEND(paths, count) = tess_strdup(given);
    for (; !given && *known; known++)
        *TESS_APPEND(paths, count) = tess_format("%s%s", options->host_root, *known);
    *TESS_APPEND(paths, count) = NULL;
    return paths;
}

char **tess_nri_candidates(const struct tess_agent_options *options)
{
    return candidates(options, options->nri_socket, nri_sockets);
}

/* Frees the candidates. */
static char *first_that_answers(char **paths, const char *tail, const char *socket)
{
    char *found = NULL;
    for (char **path = paths; *path; path++) {
        tess_autofree char *whole = tess_format("%s%s%s", *path, tail, socket);
        if (!found && (!path[1] || tess_unix_answers(whole)))
            found = tess_format("%s%s", *path, tail);
        free(*path);
    }
    free(paths);
    return found;
}

char *tess_find_cri_socket(const struct tess_agent_options *options)
{
    return first_that_answers(candidates(options, options->cri_socket, cri_sockets), "", "");
}

char *tess_find_kubelet_folder(const struct tess_agent_options *options, const char *service)
{
    tess_autofree char *tail = tess_format("/%s", service);
    return first_that_answers(candidates(options, options->kubelet_folder, kubelet_folders), tail,
                              "/kubelet.sock");
}
