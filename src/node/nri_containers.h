/* nri_containers.h: the runtime's containers as the handlers see them. Results live in the arena, and point
 * into the messages. */
#pragma once

#include <nri.pb-c.h>

#include "node/message.h"
#include "node/nri.h"

/* The pod may be NULL. */
struct tess_nri_container tess_nri_describe(struct tess_arena *arena, const NriPod *pod,
                                            const NriContainer *container);

/* One for each of the list's containers. */
struct tess_nri_container *tess_nri_describe_all(struct tess_arena *arena, const NriSynchronize *list);
