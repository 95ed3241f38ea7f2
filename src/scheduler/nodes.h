/* nodes.h: keeps the term's cluster in step with the Nodes. */
#pragma once

#include "scheduler/term.h"

struct tess_mirror_handlers tess_node_handlers(struct tess_term *term);

void tess_node_heartbeat_changed(void *context, const char *node_name);
