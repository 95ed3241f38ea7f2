/* Tending a daemon that runs: health checks, which also count its clients, and namespaces. */
#include <string.h>

#include "base/log.h"
#include "mps/folders.h"
#include "mps/service_state.h"

#define CAP_RETRY (2 * TESS_SECOND)

static void on_checked(void *context, size_t clients, const struct tess_error *failure)
{
    struct tess_mps_service *service = context;
    struct tess_mps_upkeep *upkeep = &service->upkeep;
    upkeep->roll = NULL;
    upkeep->missed = failure ? upkeep->missed + 1 : 0;
    if (failure) {
        upkeep->miss = *failure;
    } else {
        upkeep->has_answered = true;
        upkeep->clients = clients;
    }
    tess_timer_start(&service->step, 0);
}

static void on_capped(void *context, TESS_UNUSED const char *output, const struct tess_error *failure)
{
    struct tess_mps_service *service = context;
    struct tess_error err = { 0 };
    service->daemon.capped.sharing[service->upkeep.capping] = !failure;
    if (!failure && tess_mps_daemon_save(&service->daemon, service->record, &err) < 0)
        tess_log(TESS_WARN, "cannot record a namespace", "error", err.text);
    if (failure) {
        service->problem = *failure;
        tess_log(TESS_WARN, "cannot set a compute cap", "error", failure->text);
        service->upkeep.cap_at = tess_monotonic_now() + CAP_RETRY;
    }
    tess_timer_start(&service->step, 0);
}

/* A failure may only mean that it was there already; setting the cap settles that. */
static void on_made(void *context, TESS_UNUSED const char *output,
                    TESS_UNUSED const struct tess_error *failure)
{
    struct tess_mps_service *service = context;
    service->call.done = on_capped;
    tess_mps_call_start(&service->call, tess_mps_cap_namespace(service->upkeep.capping));
}

static bool lacks_cap(const struct tess_mps_service *service, int percent)
{
    return service->control.protocol == 3 && percent > 0 && !service->daemon.capped.sharing[percent];
}

/* They take turns, so one that keeps failing holds up no other. */
static void make_next_namespace(struct tess_mps_service *service)
{
    for (int i = 0; i < TESS_MPS_MAX_PERCENT; i++) {
        int percent = (service->upkeep.capping + i) % TESS_MPS_MAX_PERCENT + 1;
        if (!service->wish.uses.sharing[percent] || !lacks_cap(service, percent))
            continue;
        struct tess_error seen_later;
        tess_mps_make_folder(service->control.pipe_folder, 3, (struct tess_mps_use){ true, percent },
                             &seen_later);
        service->upkeep.capping = percent;
        service->call.done = on_made;
        tess_mps_call_start(&service->call, tess_mps_make_namespace(percent));
        return;
    }
}

struct tess_mps_uses tess_mps_upkeep_served(const struct tess_mps_service *service)
{
    struct tess_mps_uses served = { 0 };
    if (service->phase != TESS_MPS_RUNNING)
        return served;
    served.accounting = service->wish.uses.accounting && service->control.protocol == 3;
    for (int percent = 0; percent <= TESS_MPS_MAX_PERCENT; percent++)
        served.sharing[percent] =
            service->wish.uses.sharing[percent] && !lacks_cap(service, percent) &&
            tess_mps_has_socket(&service->control, (struct tess_mps_use){ true, percent });
    return served;
}

int64_t tess_mps_upkeep_run(struct tess_mps_service *service, int64_t interval)
{
    struct tess_mps_upkeep *upkeep = &service->upkeep;
    int64_t now = tess_monotonic_now();
    if (!upkeep->roll && now >= upkeep->checked_at + interval) {
        upkeep->checked_at = now;
        struct tess_mps_roll_options roll = { .control = &service->control,
                                              .timeout = service->call.timeout,
                                              .done = on_checked,
                                              .context = service };
        upkeep->roll = tess_mps_roll_start(service->loop, &roll);
        tess_mps_trim_logs(service->control.log_folder);
    }
    if (service->phase == TESS_MPS_RUNNING && !service->call.is_busy && now >= upkeep->cap_at)
        make_next_namespace(service);
    struct tess_mps_uses served = tess_mps_upkeep_served(service);
    if (memcmp(served.sharing, service->wish.uses.sharing, sizeof served.sharing) != 0)
        return TESS_MPS_SOON;
    if (service->phase == TESS_MPS_RUNNING)
        service->problem.code = 0;
    return upkeep->roll ? interval : upkeep->checked_at + interval - now;
}

void tess_mps_upkeep_stop(struct tess_mps_service *service)
{
    tess_mps_roll_cancel(service->upkeep.roll);
    tess_mps_call_cancel(&service->call);
    service->upkeep = (struct tess_mps_upkeep){ 0 };
}
