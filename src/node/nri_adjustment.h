/* nri_adjustment.h: edits as NRI's answer to CreateContainer. */
#pragma once

#include <nri.pb-c.h>

#include "gpu/edits.h"
#include "node/message.h"

/* The answer lives in the arena, and points into the edits. It fails if the runtime would ignore an edit. */
int tess_nri_adjust(struct tess_arena *arena, const NriContainer *container, const struct tess_edits *edits,
                    NriCreated *answer, struct tess_error *err);

/* A variable's value as the edits gave it, where the answer had to spell it differently. */
const char *tess_nri_meant_value(const char *name, const char *value);
