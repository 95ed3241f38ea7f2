/* reaper.h: ending a child that may be stuck in the kernel, where not even SIGKILL reaches it. */
#pragma once

#include <sys/types.h>

#include "base/loop.h"

/* Kills the child and the process group that it leads. The loop collects it whenever it has gone. */
void tess_kill_and_reap(struct event_base *loop, pid_t pid);

/* How many of those have yet to die. */
size_t tess_lingering_children(void);
