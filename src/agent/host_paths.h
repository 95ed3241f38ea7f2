/* host_paths.h: where each Kubernetes distribution keeps its sockets. An option overrides the search. */
#pragma once

#include "agent/agent.h"

/* All that may be it, ending with NULL. The caller frees each, and the list. */
char **tess_nri_candidates(const struct tess_agent_options *options);

/* The first that answers, or else the usual one. The caller frees it. */
char *tess_find_cri_socket(const struct tess_agent_options *options);
char *tess_find_kubelet_folder(const struct tess_agent_options *options, const char *service);
