/* telemetry.h: the agent's /metrics. */
#pragma once

#include "agent/state.h"

void tess_telemetry_write(const struct tess_agent *agent, struct tess_buffer *out);
