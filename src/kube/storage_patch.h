/* storage_patch.h: the two writes by which a scheduler has a claim bound. Each is a strategic merge patch
 * that lands only on the version of the object that was read. */
#pragma once

#include "base/json.h"
#include "core/storage/object.h"

char *tess_storage_path(const struct tess_storage_object *claim_or_volume);

yyjson_mut_doc *tess_volume_claim_patch(const struct tess_storage_object *volume,
                                        const struct tess_storage_object *claim);
yyjson_mut_doc *tess_claim_node_patch(const struct tess_storage_object *claim, const char *node_name);
