/* unchecked.h: hard constraints that Tessera cannot check. A pod with one must wait, not be bound regardless.
 */
#pragma once

#include "kube/containers.h"

/* The first such constraint, as a noun phrase with its field; or NULL. */
const char *tess_unchecked_constraint(yyjson_val *pod, const struct tess_containers *containers);
