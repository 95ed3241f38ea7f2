/* protocol.h: between tessera-hook and the agent. A hook that an earlier release installed may call a later
 * agent, so this may only be added to.
 *
 * The hook sends the container's OCI state, as the runtime gave it, and shuts its side down. The agent
 * answers with the word below, or with why the container must not start, and closes. */
#pragma once

#define TESS_HOOK_GO_AHEAD "ok"

enum {
    TESS_HOOK_CONNECT_SECONDS = 10, /* enough for an agent to restart */
    TESS_HOOK_ANSWER_SECONDS = 20,
    TESS_HOOK_TIMEOUT_SECONDS = TESS_HOOK_CONNECT_SECONDS + TESS_HOOK_ANSWER_SECONDS + 5,
};
