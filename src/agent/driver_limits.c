#include "agent/driver_limits.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/allowances.h"
#include "agent/cgroups.h"
#include "agent/folders.h"
#include "agent/workloads.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define RETRY_INTERVAL (2 * TESS_SECOND)

static int64_t hard_limit(const struct tess_workload *workload, const struct tess_stake *stake)
{
    return stake->limit > stake->request && tess_allowance_may_borrow(workload) ? stake->limit
                                                                                : stake->request;
}

static bool is_sent(const struct tess_workload *workload, const struct tess_stake *stake)
{
    return stake->driver_soft == stake->request && stake->driver_hard == hard_limit(workload, stake);
}

bool tess_driver_limits_are_set(const struct tess_workload *workload)
{
    for (size_t i = 0; workload->wants_driver && i < workload->granted_count; i++)
        if (!workload->cgroup || !is_sent(workload, &workload->stakes[i]))
            return false;
    return workload->driver_calls == 0;
}

static void on_cleared(void *context, const struct tess_error *failure)
{
    struct tess_workload *workload = context;
    if (failure)
        tess_log(failure->code == -ENOTSUP ? TESS_DEBUG : TESS_WARN, "cannot clear the driver's limit",
                 "container", workload->id, "error", failure->text);
    workload->driver_calls--;
    tess_agent_poke(workload->agent);
}

static void send_limit(struct tess_workload *workload, struct tess_stake *stake, int64_t soft, int64_t hard,
                       void (*done)(void *, const struct tess_error *))
{
    stake->driver_soft = soft;
    stake->driver_hard = hard;
    workload->driver_calls++;
    tess_nvml_worker_set_limit(workload->agent->nvml,
                               &(struct tess_cgroup_limit){ stake->uuid, workload->cgroup, soft, hard }, done,
                               workload);
}

void tess_driver_limits_clear(struct tess_workload *workload)
{
    for (size_t i = 0; workload->cgroup && workload->agent->nvml && i < workload->granted_count; i++)
        send_limit(workload, &workload->stakes[i], 0, TESS_UNAVAILABLE, on_cleared);
    tess_driver_limits_forget(workload);
}

void tess_driver_limits_forget(struct tess_workload *workload)
{
    tess_replace(&workload->cgroup, NULL);
    if (!workload->exit_watch)
        return;
    int fd = event_get_fd(workload->exit_watch);
    event_free(workload->exit_watch);
    close(fd);
    workload->exit_watch = NULL;
}

static void on_exit_of_process(TESS_UNUSED evutil_socket_t fd, TESS_UNUSED short what, void *workload)
{
    tess_driver_limits_clear(workload);
}

/* A soft limit must be cleared while the cgroup exists, or its ancestors keep it. The runtime does not wait
 * for NRI before it removes the cgroup, but the kernel tells us of the exit as soon as it tells the runtime.
 */
static void watch_for_exit(struct tess_workload *workload)
{
    int fd = workload->exit_watch || !workload->pid ? -1 : (int)syscall(SYS_pidfd_open, workload->pid, 0);
    if (fd < 0)
        return;
    workload->exit_watch =
        tess_allocated(event_new(workload->agent->loop, fd, EV_READ, on_exit_of_process, workload));
    event_add(workload->exit_watch, NULL);
}

static void leave_to_library(struct tess_workload *workload, const char *why)
{
    tess_log(TESS_WARN, "the driver takes no limit, so the library is the limit", "container", workload->id,
             "error", why);
    tess_driver_limits_clear(workload);
    workload->wants_driver = false;
    workload->record_is_stale = true;
    workload->agent->driver_declined = true;
}

static void on_set(void *context, const struct tess_error *failure)
{
    struct tess_workload *workload = context;
    workload->driver_calls--;
    tess_agent_poke(workload->agent);
    if (!failure && workload->cgroup)
        workload->agent->driver_declined = false;
    if (!failure || !workload->cgroup)
        return;
    if (failure->code == -ENOTSUP && workload->is_starting) {
        leave_to_library(workload, failure->text);
        return;
    }
    if (!workload->driver_error)
        tess_log(TESS_WARN, "cannot set the driver's limit", "container", workload->id, "error",
                 failure->text);
    tess_replace(&workload->driver_error, failure->text);
    workload->driver_rest = tess_monotonic_now() + RETRY_INTERVAL;
    for (size_t i = 0; i < workload->granted_count; i++)
        workload->stakes[i].driver_soft = 0;
}

void tess_driver_limits_start(struct tess_workload *workload, int32_t pid)
{
    struct tess_error err;
    if (!workload->wants_driver || workload->cgroup)
        return;
    if (tess_cgroup_of_container(pid, workload->id, &workload->cgroup, &err) < 0)
        leave_to_library(workload, err.text);
    else if (tess_record_write(workload, &err) < 0) /* first, so that any later agent can clear the limit */
        tess_replace(&workload->driver_error, err.text);
}

void tess_driver_limits_reconcile(struct tess_agent *agent)
{
    if (!agent->nvml || agent->nvml_problem)
        return;
    TESS_EACH_WORKLOAD (workload, agent) {
        if (!workload->cgroup || workload->driver_calls > 0 ||
            !tess_agent_is_due(agent, workload->driver_rest))
            continue;
        watch_for_exit(workload);
        for (size_t i = 0; i < workload->granted_count; i++) {
            struct tess_stake *stake = &workload->stakes[i];
            if (!is_sent(workload, stake))
                send_limit(workload, stake, stake->request, hard_limit(workload, stake), on_set);
        }
    }
}
