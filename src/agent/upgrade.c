#include "agent/upgrade.h"

#include "agent/pod_writes.h"
#include "agent/residents.h"
#include "base/alloc.h"
#include "base/clock.h"

#define STATE_LABEL "nvidia.com/gpu-driver-upgrade-state"
#define EVICTION_REASON "GPUDriverUpgrade"

/* The driver's pod pauses its clients whenever it starts, and often finds seconds later that it need not. */
#define PATIENCE_WITH_PAUSE (60 * TESS_SECOND)

/* Every node is marked upgrade-required at once and then waits its turn, so that alone moves nothing. By
 * validation the new driver is loaded. */
static enum tess_upgrade stage_of(const char *state)
{
    static const char *const quiet[] = { "", "upgrade-done", "upgrade-required", "validation-required",
                                         "uncordon-required" };
    static const char *const near[] = { "cordon-required", "wait-for-jobs-required" };
    if (!state || tess_strings_contain((char *const *)quiet, TESS_COUNT(quiet), state))
        return TESS_NO_UPGRADE;
    return tess_strings_contain((char *const *)near, TESS_COUNT(near), state) ? TESS_UPGRADE_NEARS
                                                                              : TESS_UPGRADE_DRAINS;
}

/* Older operators have no label for other people's clients. */
static bool is_paused_for(const struct tess_agent *agent, const char *cause)
{
    static const char *const keys[] = { "nvidia.com/gpu.deploy.client",
                                        "nvidia.com/gpu.deploy.operator-validator" };
    for (size_t i = 0; i < TESS_COUNT(keys); i++) {
        const char *value = tess_agent_label(agent, keys[i]);
        if (value && strstr(value, cause))
            return true;
    }
    return false;
}

static bool has_fractions(const struct tess_resident *resident)
{
    return !resident->is_system && tess_resident_holds(resident) &&
           resident->grant.containers[0].state != TESS_CARD_WHOLE;
}

bool tess_upgrade_follow(struct tess_agent *agent)
{
    bool paused = is_paused_for(agent, "paused-for-driver-upgrade");
    if (!paused || !agent->paused_at)
        agent->paused_at = paused ? tess_monotonic_now() : 0;
    agent->upgrade = stage_of(tess_agent_label(agent, STATE_LABEL));
    if (paused && agent->upgrade != TESS_UPGRADE_DRAINS)
        agent->upgrade = tess_agent_is_due(agent, agent->paused_at + PATIENCE_WITH_PAUSE)
                             ? TESS_UPGRADE_DRAINS
                             : TESS_UPGRADE_NEARS;

    bool is_needed = false;
    TESS_EACH_RESIDENT (resident, agent) {
        if (agent->upgrade != TESS_UPGRADE_DRAINS)
            tess_eviction_call_off(resident, EVICTION_REASON);
        else if (has_fractions(resident))
            tess_evict(resident, EVICTION_REASON, "the node's GPU driver is being upgraded");
        is_needed |= has_fractions(resident) && tess_resident_is_running(resident);
        TESS_EACH_WORKLOAD_OF (workload, resident)
            is_needed |= workload->driver_calls > 0;
    }
    bool mig_changes = !agent->owns_node && is_paused_for(agent, "paused-for-mig-change");
    return (paused || mig_changes || agent->upgrade == TESS_UPGRADE_DRAINS) && !is_needed;
}
