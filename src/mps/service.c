/* One step function for each phase. Each looks at how things stand, acts, and returns how long to wait. */
#include "mps/service.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/reaper.h"
#include "mps/folders.h"
#include "mps/service_state.h"

#define PROBE_DEADLINE (20 * TESS_SECOND)
#define START_DEADLINE (120 * TESS_SECOND) /* it wakes every GPU before it listens */
#define QUIT_DEADLINE (30 * TESS_SECOND)
#define HURRIED_QUIT_DEADLINE (2 * TESS_SECOND)
#define LEAST_COMMAND_TIMEOUT (2 * TESS_SECOND)
#define STABLE_TIME (300 * TESS_SECOND)
#define LONGEST_WAIT TESS_SECOND /* the daemon may not be our child, so its death is looked for */
#define MISSES_FOR_RESTART 3     /* a restart fails every client, so one slow answer is not enough */

static int64_t enter(struct tess_mps_service *service, enum tess_mps_phase phase)
{
    if (phase != TESS_MPS_RUNNING)
        tess_mps_upkeep_stop(service);
    service->phase = phase;
    service->phase_since = tess_monotonic_now();
    return 0;
}

static int64_t time_in_phase(const struct tess_mps_service *service)
{
    return tess_monotonic_now() - service->phase_since;
}

static bool is_hurried(const struct tess_mps_service *service)
{
    return service->wish.release_driver || service->farewells > 1;
}

static bool is_wanted(const struct tess_mps_service *service)
{
    struct tess_mps_uses uses = service->wish.uses;
    uses.accounting &= service->protocol != 2;
    return tess_mps_uses_any(&uses) && !service->wish.release_driver && service->farewells == 0;
}

static int64_t fail(struct tess_mps_service *service, const struct tess_error *why, enum tess_mps_phase next)
{
    tess_log(TESS_WARN, "MPS is not available", "error", why->text);
    service->problem = *why;
    service->retry_at = tess_monotonic_now() + tess_backoff_next(&service->backoff);
    service->restarts += next == TESS_MPS_KILLING;
    service->way = 0;
    return enter(service, next);
}

static void on_discovered(void *context, const struct tess_discovery *discovery)
{
    struct tess_mps_service *service = context;
    service->probed = tess_mps_protocol_of(discovery->driver_version);
    tess_timer_start(&service->step, 0);
}

static void on_no_driver(void *context, const struct tess_error *why)
{
    struct tess_mps_service *service = context;
    service->probed = -1;
    service->problem = *why;
    tess_timer_start(&service->step, 0);
}

static int64_t step_idle(struct tess_mps_service *service)
{
    if (service->wish.release_driver) {
        service->protocol = 0;
        service->retry_at = 0;
        service->backoff.failures = 0;
        tess_error_set(&service->problem, -ENODEV, "the driver has been released");
    } else if (service->protocol && !is_wanted(service)) {
        service->problem.code = 0;
    } else if (service->farewells == 0 && tess_monotonic_now() < service->retry_at) {
        return service->retry_at - tess_monotonic_now();
    } else if (service->farewells == 0) {
        struct tess_nvml_worker_options probe = { .driver_root = service->options->driver_root,
                                                  .deadline = PROBE_DEADLINE,
                                                  .discovered = on_discovered,
                                                  .failed = on_no_driver,
                                                  .context = service };
        service->probed = 0;
        service->probe = tess_nvml_worker_new(service->loop, &probe);
        return enter(service, TESS_MPS_PROBING);
    }
    return tess_lingering_children() ? TESS_MPS_SOON : LONGEST_WAIT;
}

static int find_programs(struct tess_mps_service *service, int protocol, struct tess_error *err)
{
    const struct tess_mps_options *options = service->options;
    char *program = NULL;
    if (tess_mps_find_program(options->control_program, options->driver_root, &program, err) < 0)
        return tess_error_code(err);
    free(service->control.program);
    service->control.program = program;
    service->protocol = service->control.protocol = protocol;
    bool has_links = tess_mps_link_libraries(options->driver_root, service->library_folder);
    service->control.library_folder = has_links ? service->library_folder : NULL;
    return 0;
}

static int64_t launch(struct tess_mps_service *service)
{
    struct tess_error err = { 0 };
    /* Containers that are already running must not find their namespace without its cap, even briefly. */
    service->daemon = (struct tess_mps_daemon){ .capped = service->wish.uses };
    if (tess_mps_prepare_folders(&service->control, &service->daemon.capped, &err) < 0)
        return fail(service, &err, TESS_MPS_IDLE);
    if (tess_mps_daemon_start(&service->daemon, &service->control, service->way, service->record, &err) < 0)
        return fail(service, &err, TESS_MPS_KILLING);
    return enter(service, TESS_MPS_STARTING);
}

static int64_t step_probing(struct tess_mps_service *service)
{
    bool is_over = service->wish.release_driver || service->farewells > 0;
    if (!service->probed && !is_over)
        return LONGEST_WAIT;
    tess_nvml_worker_free(service->probe);
    service->probe = NULL;
    if (is_over)
        return enter(service, TESS_MPS_IDLE);
    service->protocol = 0;
    struct tess_error err = service->problem;
    if (service->probed < 0 || find_programs(service, service->probed, &err) < 0)
        return fail(service, &err, TESS_MPS_IDLE);
    return is_wanted(service) ? launch(service) : enter(service, TESS_MPS_IDLE);
}

static void ignore_answer(TESS_UNUSED void *context, TESS_UNUSED const char *output,
                          TESS_UNUSED const struct tess_error *failure)
{
}

static int64_t quit(struct tess_mps_service *service, const char *reason)
{
    tess_log(TESS_INFO, "stopping MPS", "reason", reason);
    enter(service, TESS_MPS_QUITTING);
    service->call.done = ignore_answer;
    tess_mps_call_start(&service->call, tess_mps_quit(service->control.protocol));
    return TESS_MPS_SOON;
}

static int64_t step_starting(struct tess_mps_service *service)
{
    struct tess_error err = { 0 };
    if (tess_mps_daemon_check(&service->daemon, &err) < 0)
        return ++service->way < tess_mps_count_ways(&service->control)
                   ? launch(service)
                   : fail(service, &err, TESS_MPS_KILLING);
    if (is_hurried(service))
        return quit(service, "asked to");
    if (service->upkeep.has_answered) {
        tess_log(TESS_INFO, "MPS is running", "protocol", service->protocol == 3 ? "3" : "2", "users",
                 tess_mps_way_is_multi_user(&service->control, service->way) ? "several" : "one at a time");
        service->problem.code = 0;
        service->way = 0;
        return enter(service, TESS_MPS_RUNNING);
    }
    if (time_in_phase(service) > START_DEADLINE) {
        tess_error_set(&err, -ETIMEDOUT, "the MPS daemon started but never answered");
        return fail(service, &err, TESS_MPS_KILLING);
    }
    if (tess_mps_has_socket(&service->control, (struct tess_mps_use){ 0 }))
        tess_mps_upkeep_run(service, TESS_MPS_SOON + time_in_phase(service) / 8);
    return TESS_MPS_SOON;
}

/* The time from which a check that finds no client lets MPS stop. */
static int64_t dispensable_from(const struct tess_mps_service *service)
{
    if (is_wanted(service))
        return INT64_MAX;
    return service->unwanted_since + (service->farewells ? 0 : service->options->idle_time);
}

static int64_t step_running(struct tess_mps_service *service)
{
    const struct tess_mps_upkeep *upkeep = &service->upkeep;
    struct tess_error err = upkeep->miss;
    if (upkeep->missed >= MISSES_FOR_RESTART)
        tess_error_prefix(&err, "the MPS daemon has stopped answering");
    if (tess_mps_daemon_check(&service->daemon, &err) < 0 || upkeep->missed >= MISSES_FOR_RESTART)
        return fail(service, &err, TESS_MPS_KILLING);
    if (time_in_phase(service) > STABLE_TIME)
        service->backoff.failures = 0;
    if (is_hurried(service))
        return quit(service, "asked to");
    if (!upkeep->roll && !upkeep->missed && upkeep->clients == 0 &&
        upkeep->checked_at >= dispensable_from(service))
        return quit(service, "no clients");
    int64_t interval = service->options->check_interval;
    return tess_mps_upkeep_run(service, service->farewells ? TESS_MIN(interval, TESS_SECOND) : interval);
}

static int64_t step_quitting(struct tess_mps_service *service)
{
    struct tess_error how;
    if (tess_mps_daemon_check(&service->daemon, &how) == 0 &&
        time_in_phase(service) < (is_hurried(service) ? HURRIED_QUIT_DEADLINE : QUIT_DEADLINE))
        return TESS_MPS_SOON;
    service->backoff.failures = 0;
    return enter(service, TESS_MPS_KILLING);
}

/* A server that outlived its daemon would keep the driver, and whatever fault brought this about. */
static int64_t step_killing(struct tess_mps_service *service)
{
    if (!tess_mps_daemon_kill(&service->daemon)) {
        if (time_in_phase(service) > QUIT_DEADLINE)
            tess_error_set(&service->problem, -ETIMEDOUT, "MPS was killed but is stuck in the kernel");
        return TESS_MPS_SOON + time_in_phase(service) / 8;
    }
    tess_mps_clear_pipes(service->control.pipe_folder);
    unlink(service->record);
    return enter(service, TESS_MPS_IDLE);
}

static void step(void *context)
{
    static int64_t (*const steps[])(struct tess_mps_service *) = {
        [TESS_MPS_IDLE] = step_idle,         [TESS_MPS_PROBING] = step_probing,
        [TESS_MPS_STARTING] = step_starting, [TESS_MPS_RUNNING] = step_running,
        [TESS_MPS_QUITTING] = step_quitting, [TESS_MPS_KILLING] = step_killing,
    };
    struct tess_mps_service *service = context;
    int64_t wait = steps[service->phase](service);
    tess_timer_start(&service->step, TESS_MIN(wait, LONGEST_WAIT));
    if (wait > 0)
        service->stepped(service->context);
}

/* A daemon that still lives keeps its clients, unless it then fails its checks. */
static void take_over(struct tess_mps_service *service)
{
    struct tess_error err = { 0 };
    if (!tess_mps_daemon_load(&service->daemon, service->record))
        return;
    bool lives = tess_mps_daemon_check(&service->daemon, &err) == 0 &&
                 find_programs(service, service->daemon.protocol, &err) == 0;
    tess_log(TESS_INFO, lives ? "taking over a running MPS" : "clearing away an earlier MPS");
    enter(service, lives ? TESS_MPS_RUNNING : TESS_MPS_KILLING);
}

struct tess_mps_service *tess_mps_service_new(struct event_base *loop, const struct tess_mps_options *options,
                                              const struct tess_mps_wish *wish,
                                              void (*stepped)(void *context), void *context)
{
    struct tess_mps_service *service = TESS_NEW(struct tess_mps_service);
    *service = (struct tess_mps_service){
        .loop = loop,
        .options = options,
        .stepped = stepped,
        .context = context,
        .record = tess_format("%s/mps-daemon.json", options->run_folder),
        .library_folder = tess_format("%s/mps-libraries", options->run_folder),
        .wish = *wish,
        .unwanted_since = tess_monotonic_now(),
        .backoff = { .first = 250 * TESS_MILLISECOND, .longest = 30 * TESS_SECOND },
        .control = { .pipe_folder = options->pipe_folder,
                     .log_folder = tess_format("%s/mps-log", options->run_folder),
                     .config_file = tess_format("%s/mps-control.toml", options->run_folder) },
        .call = { .loop = loop,
                  .control = &service->control,
                  .timeout = TESS_MAX(options->check_interval, LEAST_COMMAND_TIMEOUT),
                  .context = service },
    };
    take_over(service);
    tess_timer_init(&service->step, loop, step, service);
    tess_timer_start(&service->step, 0);
    return service;
}

void tess_mps_service_free(struct tess_mps_service *service)
{
    tess_mps_upkeep_stop(service);
    tess_nvml_worker_free(service->probe);
    tess_timer_stop(&service->step);
    free(service->record);
    free(service->library_folder);
    free(service->control.program);
    free((void *)service->control.log_folder);
    free((void *)service->control.config_file);
    free(service);
}

void tess_mps_service_wish(struct tess_mps_service *service, const struct tess_mps_wish *wish)
{
    if (is_wanted(service))
        service->unwanted_since = tess_monotonic_now();
    service->wish = *wish;
    tess_timer_start(&service->step, 0);
}

void tess_mps_service_leave(struct tess_mps_service *service)
{
    service->unwanted_since = tess_monotonic_now();
    service->farewells++;
    tess_timer_start(&service->step, 0);
}

bool tess_mps_service_has_left(const struct tess_mps_service *service)
{
    return service->farewells > 0 && service->phase == TESS_MPS_IDLE;
}

void tess_mps_service_report(const struct tess_mps_service *service, struct tess_mps_report *report)
{
    *report =
        (struct tess_mps_report){ .protocol = service->protocol,
                                  .running = service->phase != TESS_MPS_IDLE || tess_lingering_children(),
                                  .restarts = service->restarts,
                                  .served = tess_mps_upkeep_served(service) };
    const char *problem = service->protocol ? "" : "the driver's version is not known yet";
    snprintf(report->problem, sizeof report->problem, "%s",
             service->problem.code ? service->problem.text : problem);
    snprintf(report->pipe_folder, sizeof report->pipe_folder, "%s", service->options->pipe_folder);
    if (service->options->shm_folder)
        snprintf(report->shm_folder, sizeof report->shm_folder, "%s", service->options->shm_folder);
}

size_t tess_mps_service_clients(const struct tess_mps_service *service)
{
    return service->upkeep.clients;
}

const struct tess_mps_control *tess_mps_service_control(const struct tess_mps_service *service)
{
    return service->phase == TESS_MPS_RUNNING ? &service->control : NULL;
}
