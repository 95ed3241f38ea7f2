/* resize_grant.h: the grant that answers an edit, whether or not there is room for it. */
#pragma once

#include "kube/resize_edit.h"

/* Fills a zeroed grant with the next revision; the caller frees it in any case. `applied` says whether the
 * agent has confirmed the old one. Returns -EINVAL for sizes that these cards can never give, and -ENODEV
 * while the node does not list one of them. */
int tess_resize_grant(const struct tess_grant *old, bool applied, const struct tess_resize_edit *edit,
                      const struct tess_node *node, struct tess_grant *next, struct tess_error *err);

/* Adds its sizes in words: "main 8Gi (limit 16Gi)". */
void tess_resize_describe(const struct tess_grant *grant, struct tess_buffer *out);
