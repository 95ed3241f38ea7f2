#include "mps/clients.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

#define MAX_SERVERS 16
#define MAX_AT_ONCE 64

struct client {
    int32_t server, pid;
};

struct tess_mps_roll {
    struct tess_mps_roll_options options;
    struct tess_mps_call listing;
    int32_t servers[MAX_SERVERS]; /* the last is being listed */
    size_t server_count;
    size_t found;

    /* Ending a client waits for its kernels, so several are ended at once. */
    struct client *doomed;
    size_t doomed_count, started;
    struct tess_mps_call *endings;
    size_t ending_count;
};

void tess_mps_roll_cancel(struct tess_mps_roll *roll)
{
    if (!roll)
        return;
    tess_mps_call_cancel(&roll->listing);
    for (size_t i = 0; i < roll->ending_count; i++)
        tess_mps_call_cancel(&roll->endings[i]);
    free((void *)roll->options.pids);
    free(roll->doomed);
    free(roll->endings);
    free(roll);
}

static void finish(struct tess_mps_roll *roll, const struct tess_error *failure)
{
    struct tess_mps_roll_options options = roll->options;
    size_t found = roll->found;
    tess_mps_roll_cancel(roll);
    options.done(options.context, found, failure);
}

static void end_more(void *context, TESS_UNUSED const char *output, const struct tess_error *failure)
{
    struct tess_mps_roll *roll = context;
    if (failure)
        tess_log(TESS_WARN, "cannot end a client's GPU work", "error", failure->text);
    bool is_busy = false;
    for (struct tess_mps_call *call = roll->endings; call < roll->endings + roll->ending_count; call++) {
        if (!call->is_busy && roll->started < roll->doomed_count) {
            struct client client = roll->doomed[roll->started++];
            tess_mps_call_start(call,
                                tess_mps_end_client(call->control->protocol, client.server, client.pid));
        }
        is_busy |= call->is_busy;
    }
    if (!is_busy)
        finish(roll, NULL);
}

static void start_ending(struct tess_mps_roll *roll)
{
    roll->ending_count = TESS_MIN(roll->doomed_count, MAX_AT_ONCE);
    roll->endings = tess_alloc(roll->ending_count, sizeof *roll->endings);
    for (size_t i = 0; i < roll->ending_count; i++)
        roll->endings[i] = (struct tess_mps_call){ .loop = roll->listing.loop,
                                                   .control = roll->options.control,
                                                   .timeout = roll->options.timeout,
                                                   .done = end_more,
                                                   .context = roll };
    end_more(roll, "", NULL);
}

static void list_next_server(struct tess_mps_roll *roll)
{
    if (roll->server_count == 0)
        start_ending(roll);
    else
        tess_mps_call_start(&roll->listing, tess_mps_list_clients(roll->options.control->protocol,
                                                                  roll->servers[roll->server_count - 1]));
}

/* A client is listed once for each of its GPUs, so a pid is struck off when it is first seen. */
static bool strike_off(struct tess_mps_roll *roll, int32_t pid)
{
    int32_t *pids = (int32_t *)roll->options.pids;
    for (size_t i = 0; i < roll->options.pid_count; i++) {
        if (pids[i] == pid) {
            pids[i] = 0;
            return true;
        }
    }
    return false;
}

static void on_clients(void *context, const char *output, const struct tess_error *failure)
{
    struct tess_mps_roll *roll = context;
    if (failure) {
        finish(roll, failure);
        return;
    }
    int32_t server = roll->servers[--roll->server_count];
    for (int32_t pid; (pid = tess_mps_next_pid(&output)); roll->found++)
        if (strike_off(roll, pid))
            *TESS_APPEND(roll->doomed, roll->doomed_count) = (struct client){ server, pid };
    list_next_server(roll);
}

static void on_servers(void *context, const char *output, const struct tess_error *failure)
{
    struct tess_mps_roll *roll = context;
    if (failure) {
        finish(roll, failure);
        return;
    }
    for (int32_t pid; roll->server_count < MAX_SERVERS && (pid = tess_mps_next_pid(&output));)
        roll->servers[roll->server_count++] = pid;
    roll->listing.done = on_clients;
    list_next_server(roll);
}

struct tess_mps_roll *tess_mps_roll_start(struct event_base *loop,
                                          const struct tess_mps_roll_options *options)
{
    struct tess_mps_roll *roll = TESS_NEW(struct tess_mps_roll);
    int32_t *pids = tess_alloc(options->pid_count, sizeof *pids);
    for (size_t i = 0; i < options->pid_count; i++)
        pids[i] = options->pids[i];
    roll->options = *options;
    roll->options.pids = pids;
    bool by_server = options->control->protocol == 2;
    roll->listing = (struct tess_mps_call){ .loop = loop,
                                            .control = options->control,
                                            .timeout = options->timeout,
                                            .done = by_server ? on_servers : on_clients,
                                            .context = roll };
    roll->server_count = !by_server;
    tess_mps_call_start(&roll->listing, by_server ? tess_mps_list_servers() : tess_mps_list_clients(3, 0));
    return roll;
}
