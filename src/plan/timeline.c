#include "plan/timeline.h"

#include <errno.h>

#include "base/alloc.h"

static int64_t first_creation(const struct tess_scenario *scenario)
{
    int64_t first = TESS_NO_TIME;
    for (size_t i = 0; i < scenario->pod_count; i++) {
        const struct tess_plan_pod *pod = &scenario->pods[i];
        if (!pod->daemon && pod->created != TESS_NO_TIME && (first == TESS_NO_TIME || pod->created < first))
            first = pod->created;
    }
    return first;
}

static enum tess_step arrival_step(const struct tess_plan_pod *pod)
{
    if (pod->kept)
        return pod->holder->share_count == 0 && tess_request_is_fractional(pod->request)
                   ? TESS_ARRIVE_KEPT_LOOSELY
                   : TESS_ARRIVE_KEPT;
    return pod->node || pod->daemon ? TESS_ARRIVE_TIED : TESS_ARRIVE;
}

static int compare_events(const void *left, const void *right)
{
    const struct tess_event *a = left, *b = right;
    if (a->time != b->time)
        return TESS_COMPARE(a->time, b->time);
    return a->step != b->step ? TESS_COMPARE(a->step, b->step) : TESS_COMPARE(a->pod, b->pod);
}

struct tess_event *tess_timeline(const struct tess_scenario *scenario, bool timed, size_t *count)
{
    int64_t start = timed ? first_creation(scenario) : TESS_NO_TIME;
    if (start == TESS_NO_TIME)
        start = 0;
    struct tess_event *events = tess_alloc(2 * scenario->pod_count, sizeof *events);
    *count = 0;
    for (uint32_t i = 0; i < scenario->pod_count; i++) {
        const struct tess_plan_pod *pod = &scenario->pods[i];
        int64_t arrival = timed && !pod->daemon ? TESS_MAX(pod->created, start) : start;
        events[(*count)++] = (struct tess_event){ arrival, arrival_step(pod), i };
        if (timed && pod->deleted != TESS_NO_TIME)
            events[(*count)++] =
                (struct tess_event){ TESS_MAX(pod->deleted, arrival),
                                     pod->deleted > arrival ? TESS_LEAVE : TESS_LEAVE_AT_ONCE, i };
    }
    qsort(events, *count, sizeof *events, compare_events);
    return events;
}

int tess_timeline_check(const struct tess_scenario *scenario, struct tess_error *err)
{
    for (size_t i = 0; i < scenario->pod_count; i++) {
        const struct tess_plan_pod *pod = &scenario->pods[i];
        if (pod->deleted != TESS_NO_TIME && pod->deleted < pod->created)
            return tess_fail_at(err, pod->origin, -EINVAL, "pod %s is deleted before it is created",
                                pod->name);
    }
    if (scenario->pod_count > 0 && first_creation(scenario) == TESS_NO_TIME)
        return tess_fail(err, -ENODATA,
                         "%s: a replay needs times, and no pod has a creation_time or a "
                         "metadata.creationTimestamp",
                         scenario->pods[0].origin.file);
    return 0;
}
