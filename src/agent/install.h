/* install.h: puts on the host what containers need of us. */
#pragma once

#include "agent/agent.h"

#define TESS_HOOK_NAME "tessera-hook"
#define TESS_PRELOAD_NAME "ld.so.preload"
#define TESS_PRELOADED_PATH TESS_LIMIT_FOLDER "/" TESS_LIBRARY_NAME /* in a container */

/* Makes the agent's folders, and gives the one that holds the library, the hook and the preload list. It is
 * named after their contents, so a new release never changes a file that a running container uses. */
int tess_install(const struct tess_agent_options *options, char **installed, struct tess_error *err);
