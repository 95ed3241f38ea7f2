/* The commands of protocol 2, which has one server at a time. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "machine/description.h"
#include "machine/mps.h"
#include "mps/commands.h"

struct call {
    char **arguments;
    struct sim_server *server; /* the running one, or NULL */
    struct tess_buffer *out;
    struct tess_error *err;
};

static int get_server_list(struct call call)
{
    if (call.server)
        tess_buffer_printf(call.out, "%d\n", call.server->pid);
    return 0;
}

static int get_server_status(struct call call)
{
    tess_buffer_add_text(call.out, "ACTIVE\n");
    return 0;
}

static int get_client_list(struct call call)
{
    const struct sim_connection *each = NULL;
    TAILQ_FOREACH (each, &sim_daemon.connections, link)
        if (sim_is_client(each))
            tess_buffer_printf(call.out, "%d\n", each->pid);
    return 0;
}

static int ps(struct call call)
{
    const struct sim_connection *each = NULL;
    tess_buffer_add_text(call.out, "PID       ID    SERVER    DEVICE\n");
    TAILQ_FOREACH (each, &sim_daemon.connections, link) {
        const uint32_t cards = each->server ? sim_mps_client(each->client).cards : 0;
        for (unsigned card = 0; card < SIM_MAX_CARDS; card++)
            if (cards >> card & 1)
                tess_buffer_printf(call.out, "%-9d %-5u %-9d %.17s\n", each->pid, card, each->server->pid,
                                   sim_described()->cards[card].uuid);
    }
    return 0;
}

static int start_server(struct call call)
{
    uint64_t uid = 0;
    if (strcmp(call.arguments[0], "-uid") != 0 ||
        sim_read_number(call.arguments[1], 0, UINT_MAX, &uid, call.err) < 0)
        return tess_fail(call.err, -EINVAL, "expected -uid NUMBER");
    if (sim_server_for((uid_t)uid, &call.server, call.err) < 0)
        return tess_error_code(call.err);
    return sim_server_start(call.server, call.err);
}

static int show_percent(struct call call, double percent)
{
    tess_buffer_printf(call.out, "%.1f\n", percent > 0 ? percent : 100);
    return 0;
}

static int set_percent(struct call call, double *percent)
{
    if (sim_set_limit("active-thread-percentage", call.arguments[0], percent, call.err) < 0)
        return tess_error_code(call.err);
    return show_percent(call, *percent);
}

static int get_default_percent(struct call call)
{
    return show_percent(call, sim_daemon.default_percent);
}

static int set_default_percent(struct call call)
{
    return set_percent(call, &sim_daemon.default_percent);
}

static int get_server_percent(struct call call)
{
    return show_percent(call, call.server->percent);
}

static int set_server_percent(struct call call)
{
    return set_percent(call, &call.server->percent);
}

/* Prints a CUDA result. */
static int terminate_client(struct call call)
{
    const struct sim_connection *client = sim_client_with_pid(call.arguments[0]);
    if (client)
        sim_mps_terminate(client->client);
    tess_buffer_printf(call.out, "%d\n", client ? 0 : 1);
    return 0;
}

static int quit(TESS_UNUSED struct call call)
{
    sim_daemon.quitting = true;
    return 0;
}

static int quit_by_force(struct call call)
{
    uint64_t seconds = 0;
    if (strcmp(call.arguments[0], "-t") != 0 ||
        sim_read_number(call.arguments[1], 0, INT_MAX, &seconds, call.err) < 0)
        return tess_fail(call.err, -EINVAL, "expected -t SECONDS");
    sim_daemon.quit_deadline = tess_monotonic_now() + (int64_t)seconds * TESS_SECOND;
    return quit(call);
}

static const struct command {
    const char *name;
    bool names_server; /* by pid, before the arguments */
    size_t arguments;
    int (*run)(struct call call);
} commands[] = {
    { "get_server_list", false, 0, get_server_list },
    { "get_server_status", true, 0, get_server_status },
    { "get_client_list", true, 0, get_client_list },
    { "ps", false, 0, ps },
    { "start_server", false, 2, start_server },
    { "get_default_active_thread_percentage", false, 0, get_default_percent },
    { "set_default_active_thread_percentage", false, 1, set_default_percent },
    { "get_active_thread_percentage", true, 0, get_server_percent },
    { "set_active_thread_percentage", true, 1, set_server_percent },
    { "terminate_client", true, 1, terminate_client },
    { "quit", false, 0, quit },
    { "quit", false, 2, quit_by_force },
};

int sim_run_classic(char **words, struct tess_buffer *out, struct tess_error *err)
{
    struct sim_server *server = sim_server_named(SIM_DEFAULT_NAME);
    size_t count = 0;
    while (words[count + 1])
        count++;
    for (const struct command *each = commands; each < commands + TESS_COUNT(commands); each++) {
        if (strcmp(words[0], each->name) != 0 || count != each->names_server + each->arguments)
            continue;
        const struct call call = { words + 1 + each->names_server, server && server->pid ? server : NULL, out,
                                   err };
        uint64_t pid = 0;
        if (each->names_server && (sim_read_number(words[1], 1, INT_MAX, &pid, err) < 0 || !call.server ||
                                   call.server->pid != (pid_t)pid))
            return tess_fail(err, -ESRCH, "Server %s not found", words[1]);
        return each->run(call);
    }
    return tess_fail(err, -EINVAL, "Invalid command");
}
