/* resize_edit.h: what the edited annotations of a bound pod ask of its grant. docs/requests.md has the rules.
 */
#pragma once

#include "kube/grant_record.h"

/* For one container of the grant. */
struct tess_wish {
    struct tess_size size;  /* an amount of 0 keeps what was granted */
    struct tess_size limit; /* an amount of 0 keeps it too, */
    bool unlimited;         /* unless the pod has no limit, and then it follows the size */
};

/* A zeroed value is empty. */
struct tess_resize_edit {
    struct tess_labels asked;
    struct tess_wish wishes[TESS_MAX_ASKS]; /* in the grant's order */
};

/* Quick, and false for nearly every pod: whether tess_resize_edit_read() could find anything. */
bool tess_resize_edit_suspected(yyjson_val *pod, const struct tess_grant *grant);

/* Returns -ENOENT if the pod asks for nothing new, and -EINVAL, with the fix, for what no resize can do. The
 * caller frees the edit in any case. */
int tess_resize_edit_read(yyjson_val *pod, const struct tess_grant *grant, struct tess_resize_edit *edit,
                          struct tess_error *err);
void tess_resize_edit_free(struct tess_resize_edit *edit);
