#include "kube/storage_patch.h"

#include "base/alloc.h"
#include "base/url.h"
#include "kube/storage_object.h"

static char *namespace_of(const struct tess_storage_object *claim)
{
    return tess_format("%.*s", (int)strcspn(claim->key, "/"), claim->key);
}

static const char *name_of(const struct tess_storage_object *claim)
{
    return claim->key + strcspn(claim->key, "/") + 1;
}

char *tess_storage_path(const struct tess_storage_object *claim_or_volume)
{
    if (claim_or_volume->kind == TESS_VOLUME)
        return tess_url_fill("/api/v1/persistentvolumes/{}", claim_or_volume->key);
    tess_autofree char *namespace = namespace_of(claim_or_volume);
    return tess_url_fill("/api/v1/namespaces/{}/persistentvolumeclaims/{}", namespace,
                         name_of(claim_or_volume));
}

static yyjson_mut_doc *patch_of(const struct tess_storage_object *object, const char *annotation,
                                const char *value)
{
    yyjson_mut_doc *doc = tess_json_new_object();
    yyjson_mut_val *metadata = yyjson_mut_obj_add_obj(doc, yyjson_mut_doc_get_root(doc), "metadata");
    yyjson_mut_obj_add_strcpy(doc, metadata, "resourceVersion", object->version);
    if (value)
        yyjson_mut_obj_add_strcpy(doc, yyjson_mut_obj_add_obj(doc, metadata, "annotations"), annotation,
                                  value);
    return doc;
}

/* The annotation has Kubernetes free the volume again if the claim ends up with another. One that its owner
 * set aside must stay so, and only gains the claim's UID. */
yyjson_mut_doc *tess_volume_claim_patch(const struct tess_storage_object *volume,
                                        const struct tess_storage_object *claim)
{
    yyjson_mut_doc *doc =
        patch_of(volume, "pv.kubernetes.io/bound-by-controller", volume->volume.claim ? NULL : "yes");
    yyjson_mut_val *spec = yyjson_mut_obj_add_obj(doc, yyjson_mut_doc_get_root(doc), "spec");
    yyjson_mut_val *reference = yyjson_mut_obj_add_obj(doc, spec, "claimRef");
    tess_autofree char *namespace = namespace_of(claim);
    yyjson_mut_obj_add_str(doc, reference, "apiVersion", "v1");
    yyjson_mut_obj_add_str(doc, reference, "kind", tess_storage_names(TESS_CLAIM).kind);
    yyjson_mut_obj_add_strcpy(doc, reference, "namespace", namespace);
    yyjson_mut_obj_add_strcpy(doc, reference, "name", name_of(claim));
    yyjson_mut_obj_add_strcpy(doc, reference, "uid", claim->uid);
    return doc;
}

yyjson_mut_doc *tess_claim_node_patch(const struct tess_storage_object *claim, const char *node_name)
{
    return patch_of(claim, TESS_SELECTED_NODE_ANNOTATION, node_name);
}
