/* storage_object.h: claims, volumes, classes and the CSI objects, as the core's types. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "core/storage/object.h"

#define TESS_SELECTED_NODE_ANNOTATION "volume.kubernetes.io/selected-node"

struct tess_storage_names {
    const char *kind, *path;
};
struct tess_storage_names tess_storage_names(enum tess_storage_kind kind);

/* The namespace is used for a kind that has one, where the metadata gives none. A failure is something that
 * the API server would have refused. */
int tess_storage_object_read(enum tess_storage_kind kind, yyjson_val *json, const char *namespace,
                             struct tess_storage_object **object, struct tess_error *err);
