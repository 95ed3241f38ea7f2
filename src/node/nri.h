/* nri.h: a plugin of the container runtime's Node Resource Interface.
 *
 * It connects, registers, and does both again after any break. The runtime gives each answer two seconds,
 * under a lock that every container on the node waits for, so a handler must wait for nothing. No handler may
 * free the plugin. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "gpu/edits.h"

#define TESS_NRI_PLUGIN_NAME "tessera"

struct tess_nri;

struct tess_nri_pairs {
    const struct tess_setting *items;
    size_t count;
};

const char *tess_nri_find(struct tess_nri_pairs pairs, const char *key); /* or NULL */

/* No string is NULL. It lasts until the handler returns. */
struct tess_nri_container {
    const char *id, *name;
    bool has_ended;
    int32_t pid; /* 0 before it starts */
    struct tess_nri_pairs annotations;
    struct tess_nri_pairs variables; /* of a name given twice, only the last */

    const char *pod_uid, *pod_name, *pod_namespace;
    struct tess_nri_pairs pod_annotations; /* as they were when the pod's sandbox was made */
};

struct tess_nri_handlers {
    /* The runtime's containers, after each connection. containerd leaves out those that have ended, and one
     * that it is still creating. Events follow. */
    void (*synchronize)(void *context, const struct tess_nri_container *containers, size_t count);
    void (*disconnected)(void *context); /* only after synchronize() */

    /* A failure fails the creation with that message. So do edits that the runtime would ignore, and then
     * removed() follows. */
    int (*create)(void *context, const struct tess_nri_container *container, struct tess_edits *edits,
                  struct tess_error *err);

    /* Also for a container that neither of the above was told of. On a failure containerd fails the start;
     * CRI-O only logs it. */
    int (*starting)(void *context, const struct tess_nri_container *container, struct tess_error *err);

    /* It has ended, and its cgroup may be gone. This may come twice, or not at all. */
    void (*stopped)(void *context, const char *id);
    void (*removed)(void *context, const char *id);
    void *context;
};

/* Tries each of the paths, which end with NULL and must outlive the plugin, until one answers. */
struct tess_nri *tess_nri_new(struct event_base *loop, const char *const *socket_paths,
                              struct tess_nri_handlers handlers);
void tess_nri_free(struct tess_nri *nri); /* calls nothing; accepts NULL */

const char *tess_nri_problem(const struct tess_nri *nri); /* NULL while it is synchronised */
