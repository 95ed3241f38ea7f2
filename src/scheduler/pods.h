/* pods.h: keeps the term in step with the Pods: every bound one takes room, and ours wait in the queue. */
#pragma once

#include "scheduler/term.h"

struct tess_mirror_handlers tess_pod_handlers(struct tess_term *term);
