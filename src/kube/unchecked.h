/* unchecked.h: hard constraints that Tessera cannot check. A pod with one must wait, not be bound regardless.
 */
#pragma once

#include "base/json.h"

/* The first such constraint, as a noun phrase with its field; or NULL. */
const char *tess_unchecked_constraint(yyjson_val *pod);
