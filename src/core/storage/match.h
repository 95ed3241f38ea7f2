/* match.h: whether one claim can have a volume on one node, and which. */
#pragma once

#include "core/storage/check.h"

/* The volume that names an unbound claim and suits it, which Kubernetes is sure to give it; or NULL. */
const struct tess_storage_object *tess_volume_set_aside_for(const struct tess_storage_entry *claim);

/* Sets use->chosen, to a volume that no earlier use of the check has chosen. */
bool tess_match_claim(const struct tess_volume_check *check, struct tess_claim_use *use,
                      const struct tess_node *node, struct tess_buffer *why);
