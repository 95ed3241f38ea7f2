/* namespaces.h: keeps the cluster's namespace labels, which pods' affinity terms may select by. */
#pragma once

#include "scheduler/term.h"

struct tess_mirror_handlers tess_namespace_handlers(struct tess_term *term);
