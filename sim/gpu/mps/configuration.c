/* Protocol 3's configuration file, in as much of TOML as it needs: [tables], and key = true, false or "text".
 */
#include <errno.h>
#include <string.h>

#include "base/encoding.h"
#include "base/file.h"
#include "machine/description.h"
#include "mps/commands.h"

struct table {
    enum {
        NONE,
        MEMACCT,
        CONTEXT_SHARE,
        LIMITS,
    } kind;
    double *percent;
};

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length > 0 && strchr(" \t", text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* NULL unless the text has those two ends. */
static char *inside(char *text, char first, char last)
{
    const size_t length = strlen(text);
    if (length < 2 || text[0] != first || text[length - 1] != last)
        return NULL;
    text[length - 1] = '\0';
    return text + 1;
}

static int open_server(char *rest, struct table *table, struct tess_error *err)
{
    const char *name = strsep(&rest, ".");
    struct sim_server *server = sim_server_named(name);
    if (!server && sim_server_create(name, &server, err) < 0)
        return tess_error_code(err);
    *table = (struct table){ LIMITS, &server->percent };
    if (!rest)
        return 0;
    if (strcmp(strsep(&rest, "."), "namespaces") != 0 || !rest)
        return tess_fail(err, -EINVAL, "no such table");
    struct sim_namespace *namespace = sim_namespace_named(server, rest);
    if (!namespace && sim_namespace_create(server, rest, &namespace, err) < 0)
        return tess_error_code(err);
    table->percent = &namespace->percent;
    return 0;
}

static int open_table(char *name, struct table *table, struct tess_error *err)
{
    if (strcmp(name, "features.memacct") == 0)
        table->kind = MEMACCT;
    else if (strcmp(name, "features.context-share") == 0)
        table->kind = CONTEXT_SHARE;
    else if (strncmp(name, "servers.", strlen("servers.")) == 0)
        return open_server(name + strlen("servers."), table, err);
    else
        return tess_fail(err, -EINVAL, "no such table");
    return 0;
}

static int read_choice(const char *value, const char *yes, const char *no, bool *chosen,
                       struct tess_error *err)
{
    *chosen = strcmp(value, yes) == 0;
    return *chosen || strcmp(value, no) == 0 ? 0 : tess_fail(err, -EINVAL, "expected %s or %s", yes, no);
}

static int set_key(const struct table *table, const char *key, char *value, struct tess_error *err)
{
    bool logs = false;
    if (table->kind == MEMACCT && strcmp(key, "enabled") == 0)
        return read_choice(value, "true", "false", &sim_daemon.accounts_memory, err);
    if (table->kind == MEMACCT && strcmp(key, "audit_log") == 0)
        return read_choice(value, "true", "false", &logs, err);
    if (table->kind == CONTEXT_SHARE && strcmp(key, "enabled") == 0)
        return read_choice(value, "true", "false", &sim_daemon.shares_contexts, err);
    if (table->kind == CONTEXT_SHARE && strcmp(key, "default_socket") == 0)
        return read_choice(value, "\"on\"", "\"off\"", &sim_daemon.top_socket_shares, err);
    if (table->kind != LIMITS)
        return tess_fail(err, -EINVAL, "no such key");
    const char *text = inside(value, '"', '"');
    return text ? sim_set_limit(key, text, table->percent, err)
                : tess_fail(err, -EINVAL, "expected a string");
}

static int read_line(char *line, struct table *table, struct tess_error *err)
{
    line[strcspn(line, "#")] = '\0';
    line = trimmed(line);
    if (!*line)
        return 0;
    char *name = inside(line, '[', ']');
    if (name)
        return open_table(trimmed(name), table, err);
    char *key = strsep(&line, "=");
    return line ? set_key(table, trimmed(key), trimmed(line), err)
                : tess_fail(err, -EINVAL, "expected KEY = VALUE");
}

int sim_apply_configuration(const char *path, struct tess_error *err)
{
    tess_autobuffer text = { 0 };
    struct table table = { NONE, NULL };
    if (tess_file_read(path, SIM_MIB, &text, err) < 0 || tess_text_decode(path, &text, err) < 0)
        return tess_error_code(err);
    char *rest = text.data;
    for (unsigned number = 1; rest; number++)
        if (read_line(strsep(&rest, "\n"), &table, err) < 0)
            return tess_wrap(err, "%s:%u", path, number);
    return 0;
}
