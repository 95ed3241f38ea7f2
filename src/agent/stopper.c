#include "agent/stopper.h"

#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "agent/cgroups.h"
#include "agent/compute.h"
#include "agent/host_paths.h"
#include "agent/workloads.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define RETRY_INTERVAL TESS_SECOND

#define PATIENCE_WITH_RUNTIME (3 * TESS_SECOND)

/* As with the kernel's own out-of-memory kill. A program that could exit well would pass for a finished Job.
 */
enum {
    GRACE_SECONDS = 0
};

void tess_stop(struct tess_workload *workload, enum tess_stop_reason reason, const char *format, ...)
{
    static const char *const reasons[] = { [TESS_STOP_OVERRUN] = "GPUMemoryOverrun",
                                           [TESS_STOP_CALLED_BACK] = "GPUMemoryCalledBack",
                                           [TESS_STOP_UNADJUSTED] = "GPUContainerUnadjusted" };
    if (workload->stop_cause || workload->has_ended || !tess_workload_may_be_stopped(workload))
        return;
    char cause[800];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    workload->stop_cause = tess_strdup(cause);
    workload->agent->stats.stops[reason]++;
    tess_agent_tell(workload->agent, workload->resident, true, reasons[reason], "Stopping container %s: %s",
                    workload->name, cause);
}

static bool sees_a_gpu(const struct tess_workload *workload)
{
    tess_autofree char *pattern = tess_format("/proc/%d/root/dev/nvidia[0-9]*", (int)workload->pid);
    glob_t found;
    bool any = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

/* Most CUDA images name GPUs in their environment, and only some runtimes obey, so the container's devices
 * decide. Whatever this misses, the watchdog stops when it takes memory. */
void tess_stopper_audit(struct tess_workload *workload)
{
    struct tess_agent *agent = workload->agent;
    const struct tess_resident *resident = workload->resident;
    if (workload->kind != TESS_UNSTAMPED || workload->is_cleared || !tess_workload_may_be_stopped(workload))
        return;
    if (agent->options->enforce_only || workload->tokens ||
        tess_grant_find(&resident->offer, workload->name) ||
        tess_grant_find(&resident->grant, workload->name))
        tess_stop(workload, TESS_STOP_UNADJUSTED,
                  "it started while Tessera's agent was away, so it lacks its GPUs or their limits");
    else if ((workload->names_gpus || resident->cdi_key) && workload->pid && sees_a_gpu(workload))
        tess_stop(workload, TESS_STOP_UNADJUSTED,
                  "it started while Tessera's agent was away, and took GPUs that no grant covers");
    workload->is_cleared = workload->pid != 0;
}

static void on_answer(void *context, const struct tess_error *failure)
{
    struct tess_workload *workload = context;
    workload->stop_call = NULL;
    workload->stop_again_at = tess_monotonic_now() + RETRY_INTERVAL;
    if (failure && workload->stop_tries == 1)
        tess_log(TESS_WARN, "the runtime did not stop a container", "container", workload->id, "error",
                 failure->text);
    tess_agent_poke(workload->agent);
}

static void kill_processes(const struct tess_workload *workload)
{
    tess_autofree int32_t *pids = NULL;
    size_t count = tess_processes_of_container(workload->pid, workload->id, &pids);
    for (size_t i = 0; i < count; i++)
        kill(pids[i], SIGKILL);
}

static void press(struct tess_workload *workload)
{
    struct tess_agent *agent = workload->agent;
    if (!tess_compute_leave(workload))
        return;
    /* The runtime is down or stuck, and the memory cannot wait for it. */
    if (workload->stop_tries > 0 && tess_agent_is_due(agent, workload->stop_again_at))
        kill_processes(workload);
    if (workload->stop_call || !tess_agent_is_due(agent, workload->stop_again_at))
        return;
    workload->stop_tries++;
    workload->stop_again_at = tess_monotonic_now() + PATIENCE_WITH_RUNTIME;
    tess_agent_wake(agent, workload->stop_again_at);
    tess_autofree char *socket = tess_find_cri_socket(agent->options);
    workload->stop_call =
        tess_stop_container(agent->loop, socket, workload->id, GRACE_SECONDS, on_answer, workload);
}

void tess_stopper_reconcile(struct tess_agent *agent)
{
    TESS_EACH_WORKLOAD (workload, agent) {
        if (!workload->has_ended)
            tess_stopper_audit(workload);
        if (!workload->has_ended && workload->stop_cause)
            press(workload);
    }
}
