/* The commands of protocol 3: MODULE VERB [OPERAND...] [--OPTION[=VALUE]...]. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "machine/description.h"
#include "machine/mps.h"
#include "mps/commands.h"

#define MAX_OPERANDS 3
#define COLUMN_WIDTH 6

struct call {
    const char *operands[MAX_OPERANDS];
    size_t operand_count;
    const char *server_name, *uid;
    bool force, all, csv, no_header;
    double percent;
    struct sim_server *server;
    struct sim_namespace *namespace;
    struct tess_buffer *out;
    struct tess_error *err;
};

int sim_set_limit(const char *name, const char *value, double *percent, struct tess_error *err)
{
    tess_autofree char *spelled = tess_strdup(name);
    for (char *mark = strchr(spelled, '_'); mark; mark = strchr(mark, '_'))
        *mark = '-';
    uint64_t priority = 0;
    if (strcmp(spelled, "client-priority") == 0) /* no work runs, so it changes nothing */
        return sim_read_number(value, 0, 1, &priority, err) < 0 ? tess_wrap(err, "%s", name) : 0;
    if (strcmp(spelled, "active-thread-percentage") != 0)
        return tess_fail(err, -EINVAL, "%s is unknown, or not simulated", name);
    if (sim_pipe_read_percent(value) < 1)
        return tess_fail(err, -EINVAL, "%s needs a number from 1 to 100", name);
    *percent = sim_pipe_read_percent(value);
    return 0;
}

/* As NVIDIA's does, the table cuts a long pid short. */
static void print_row(const struct call *call, const char *first, const char *const *rest)
{
    if (call->csv || strlen(first) <= COLUMN_WIDTH || strspn(first, "0123456789") < strlen(first))
        tess_buffer_printf(call->out, "%-*s", call->csv ? 0 : COLUMN_WIDTH, first);
    else
        tess_buffer_printf(call->out, "%.3s...", first);
    for (; *rest; rest++)
        tess_buffer_printf(call->out, "%s%s", call->csv ? "," : "  ", *rest);
    tess_buffer_add_text(call->out, "\n");
}
#define ROW(call, first, ...) print_row((call), (first), (const char *[]){ __VA_ARGS__, NULL })
#define HEADER(call, ...) ((call)->no_header ? (void)0 : ROW(call, __VA_ARGS__))

static int print_percent(const struct call *call, const char *field, double percent)
{
    if (strcmp(field, "active-thread-percentage") != 0)
        return tess_fail(call->err, -EINVAL, "%s is unknown, or not simulated", field);
    tess_buffer_printf(call->out, "%g\n", percent > 0 ? percent : 100);
    return 0;
}

static int server_create(struct call *call)
{
    uint64_t uid = 0;
    if (call->uid && sim_read_number(call->uid, 0, UINT_MAX, &uid, call->err) < 0)
        return tess_wrap(call->err, "--uid");
    if (sim_server_create(call->operands[0], &call->server, call->err) < 0)
        return tess_error_code(call->err);
    call->server->has_uid = call->uid != NULL;
    call->server->uid = (uid_t)uid;
    call->server->percent = call->percent;
    return 0;
}

static int check_no_clients(const struct call *call)
{
    if (!call->force && sim_count_clients(call->server, call->namespace) > 0)
        return tess_fail(call->err, -EBUSY, "%s has clients", call->operands[0]);
    return 0;
}

static int server_delete(struct call *call)
{
    if (check_no_clients(call) < 0)
        return tess_error_code(call->err);
    sim_server_delete(call->server);
    return 0;
}

static int server_list(struct call *call)
{
    const struct sim_server *each = NULL;
    HEADER(call, "NAME", "PID");
    TAILQ_FOREACH (each, &sim_daemon.servers, link) {
        tess_autofree char *pid = tess_format("%d", each->pid);
        ROW(call, each->name, pid);
    }
    return 0;
}

static int server_set(struct call *call)
{
    if (call->percent > 0)
        call->server->percent = call->percent;
    return 0;
}

static int server_get(struct call *call)
{
    return print_percent(call, call->operands[1], call->server->percent);
}

static int namespace_create(struct call *call)
{
    if (sim_namespace_create(call->server, call->operands[0], &call->namespace, call->err) < 0)
        return tess_error_code(call->err);
    call->namespace->percent = call->percent;
    return 0;
}

static int namespace_delete(struct call *call)
{
    if (check_no_clients(call) < 0)
        return tess_error_code(call->err);
    sim_namespace_delete(call->namespace);
    return 0;
}

static int namespace_list(struct call *call)
{
    const struct sim_namespace *each = NULL;
    HEADER(call, "NAME", "SERVER", "PIPE-DIRECTORY");
    TAILQ_FOREACH (each, &sim_daemon.namespaces, link)
        if (!call->server || each->server == call->server)
            ROW(call, each->name, each->server->name, each->directory);
    return 0;
}

static int namespace_set(struct call *call)
{
    call->force = false;
    if (check_no_clients(call) < 0)
        return tess_error_code(call->err);
    if (call->percent > 0)
        call->namespace->percent = call->percent;
    return 0;
}

static int namespace_get(struct call *call)
{
    if (strcmp(call->operands[2], "pipe-directory") != 0)
        return print_percent(call, call->operands[2], call->namespace->percent);
    tess_buffer_printf(call->out, "%s\n", call->namespace->directory);
    return 0;
}

static const char *device_of(const struct sim_connection *client)
{
    const uint32_t cards = sim_mps_client(client->client).cards;
    return cards ? sim_described()->cards[__builtin_ctz(cards)].uuid : "";
}

static int client_list(struct call *call)
{
    const struct sim_connection *each = NULL;
    HEADER(call, "PID", "SERVER", "DEVICE", "NAMESPACE");
    TAILQ_FOREACH (each, &sim_daemon.connections, link) {
        if (!sim_is_client(each) ||
            (call->server ? each->server != call->server : !each->server && !call->all))
            continue;
        tess_autofree char *pid = tess_format("%d", each->pid);
        ROW(call, pid, each->server ? each->server->name : "", device_of(each),
            each->namespace ? each->namespace->name : "");
    }
    return 0;
}

static int client_get(struct call *call)
{
    const struct sim_connection *client = sim_client_with_pid(call->operands[0]);
    const char *field = call->operands[1];
    if (!client)
        return tess_fail(call->err, -ESRCH, "client %s not found", call->operands[0]);
    if (strcmp(field, "server") == 0)
        tess_buffer_printf(call->out, "%s\n", client->server ? client->server->name : "");
    else if (strcmp(field, "namespace") == 0)
        tess_buffer_printf(call->out, "%s\n", client->namespace ? client->namespace->name : "");
    else if (strcmp(field, "device") == 0)
        tess_buffer_printf(call->out, "%s\n", device_of(client));
    else
        return tess_fail(call->err, -EINVAL, "%s is unknown, or not simulated", field);
    return 0;
}

static int client_terminate(struct call *call)
{
    const struct sim_connection *client = sim_client_with_pid(call->operands[0]);
    if (!client)
        return tess_fail(call->err, -ESRCH, "client %s not found", call->operands[0]);
    sim_mps_terminate(client->client);
    return 0;
}

static const struct verb {
    const char *module, *name;
    size_t operands;
    enum {
        NO_SERVER,
        SERVER_FIRST,
        SERVER_SECOND,
        SERVER_BY_OPTION,
    } server;
    bool namespace_first;
    int (*run)(struct call *call);
} verbs[] = {
    { "server", "create", 1, NO_SERVER, false, server_create },
    { "server", "delete", 1, SERVER_FIRST, false, server_delete },
    { "server", "list", 0, NO_SERVER, false, server_list },
    { "server", "set", 1, SERVER_FIRST, false, server_set },
    { "server", "get", 2, SERVER_FIRST, false, server_get },
    { "namespace", "create", 1, SERVER_BY_OPTION, false, namespace_create },
    { "namespace", "delete", 1, SERVER_BY_OPTION, true, namespace_delete },
    { "namespace", "list", 0, NO_SERVER, false, namespace_list },
    { "namespace", "set", 1, SERVER_BY_OPTION, true, namespace_set },
    { "namespace", "get", 3, SERVER_SECOND, true, namespace_get },
    { "client", "list", 0, NO_SERVER, false, client_list },
    { "client", "get", 2, NO_SERVER, false, client_get },
    { "client", "terminate", 1, NO_SERVER, false, client_terminate },
};

static int read_format(char *format, struct call *call)
{
    const char *kind = strsep(&format, ",");
    call->csv = strcmp(kind, "csv") == 0;
    call->no_header = format != NULL;
    if ((!call->csv && strcmp(kind, "table") != 0) || (format && strcmp(format, "noheader") != 0))
        return tess_fail(call->err, -EINVAL, "expected --format=table|csv[,noheader]");
    return 0;
}

static int read_option(char *value, struct call *call)
{
    const char *name = strsep(&value, "=");
    if (strcmp(name, "force") == 0)
        call->force = true;
    else if (strcmp(name, "all") == 0)
        call->all = true;
    else if (!value)
        return tess_fail(call->err, -EINVAL, "--%s is unknown, or needs =VALUE", name);
    else if (strcmp(name, "server") == 0)
        call->server_name = value;
    else if (strcmp(name, "uid") == 0)
        call->uid = value;
    else if (strcmp(name, "format") == 0)
        return read_format(value, call);
    else
        return sim_set_limit(name, value, &call->percent, call->err);
    return 0;
}

static int run(const struct verb *verb, char **words, struct call *call)
{
    for (; *words; words++) {
        if (strncmp(*words, "--", 2) != 0)
            call->operands[call->operand_count++ % MAX_OPERANDS] = *words;
        else if (read_option(*words + 2, call) < 0)
            return tess_error_code(call->err);
    }
    if (call->operand_count != verb->operands)
        return tess_fail(call->err, -EINVAL, "%s %s takes %zu operands", verb->module, verb->name,
                         verb->operands);
    if (verb->server == SERVER_FIRST || verb->server == SERVER_SECOND)
        call->server_name = call->operands[verb->server == SERVER_SECOND];
    if (verb->server != NO_SERVER && !call->server_name)
        return tess_fail(call->err, -EINVAL, "--server is needed");
    call->server = call->server_name ? sim_server_named(call->server_name) : NULL;
    if (call->server_name && !call->server)
        return tess_fail(call->err, -ENOENT, "server %s not found", call->server_name);
    call->namespace = verb->namespace_first ? sim_namespace_named(call->server, call->operands[0]) : NULL;
    if (verb->namespace_first && !call->namespace)
        return tess_fail(call->err, -ENOENT, "namespace %s not found", call->operands[0]);
    return verb->run(call);
}

int sim_run_verb(char **words, struct tess_buffer *out, struct tess_error *err)
{
    for (const struct verb *verb = verbs; words[1] && verb < verbs + TESS_COUNT(verbs); verb++)
        if (strcmp(words[0], verb->module) == 0 && strcmp(words[1], verb->name) == 0)
            return run(verb, words + 2, &(struct call){ .out = out, .err = err });
    return tess_fail(err, -EINVAL, "no such module or verb");
}
