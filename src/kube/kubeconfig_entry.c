#include "kube/kubeconfig_entry.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/map.h"
#include "kube/exec_credential.h"

/* NULL if it is absent or empty. A token or a password may well look like a number. */
static char *copy_field(yyjson_val *fields, const char *key)
{
    struct tess_json_scratch scratch;
    const char *text = tess_json_scalar(yyjson_obj_get(fields, key), &scratch);
    return text && *text ? tess_strdup(text) : NULL;
}

static char *path_beside(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    if (path[0] == '/' || !slash)
        return tess_strdup(path);
    return tess_format("%.*s/%s", (int)(slash - file), file, path);
}

/* Reads KEY-data, or the file that KEY names, and then gives its path too. */
static int read_pem(struct tess_kubeconfig_entry entry, const char *key, char **pem, char **path,
                    struct tess_error *err)
{
    tess_autofree char *data_key = tess_format("%s-data", key);
    const char *data = tess_json_text(entry.fields, data_key);
    const char *file = tess_json_text(entry.fields, key);
    if (*data && *file)
        return tess_fail(err, -EINVAL, "has both %s and %s; keep one", key, data_key);
    if (*data) {
        *pem = tess_base64_decode(data);
        return *pem ? 0 : tess_fail(err, -EINVAL, "%s is not base64", data_key);
    }
    if (!*file)
        return 0;
    *path = path_beside(entry.file, file);
    return tess_secret_file_read(*path, pem, err) < 0 ? tess_wrap(err, "%s", key) : 0;
}

static bool is_host_name(const char *text)
{
    return !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_")];
}

static int read_proxy(yyjson_val *fields, struct tess_kubeconfig *config, struct tess_error *err)
{
    const char *url = tess_json_text(fields, "proxy-url");
    if (!*url)
        return 0;
    bool socks = strncmp(url, TESS_KEY("socks5://")) == 0;
    if (!tess_is_header_value(url) ||
        !(socks || strncmp(url, TESS_KEY("http://")) == 0 || strncmp(url, TESS_KEY("https://")) == 0))
        return tess_fail(err, -EINVAL, "proxy-url must be an http://, https:// or socks5:// URL");
    /* As with kubectl, a SOCKS proxy is the one that resolves the server's name. */
    config->proxy = socks ? tess_format("socks5h%s", strchr(url, ':')) : tess_strdup(url);
    return 0;
}

int tess_kubeconfig_read_cluster(struct tess_kubeconfig_entry cluster, struct tess_kubeconfig *config,
                                 struct tess_error *err)
{
    const char *server = tess_json_text(cluster.fields, "server");
    if (!*server)
        return tess_fail(err, -EINVAL, "has no server");
    if (tess_origin_parse(server, &config->server, err) < 0)
        return tess_wrap(err, "server");
    tess_autofree char *path = NULL;
    if (read_pem(cluster, "certificate-authority", &config->authority_pem, &path, err) < 0)
        return tess_error_code(err);
    if (config->authority_pem && !tess_pem_has_certificate(config->authority_pem))
        return tess_fail(err, -EINVAL, "the certificate authority is not a PEM certificate");
    yyjson_val *insecure = yyjson_obj_get(cluster.fields, "insecure-skip-tls-verify");
    if (insecure && !yyjson_is_bool(insecure) && !yyjson_is_null(insecure))
        return tess_fail(err, -EINVAL, "insecure-skip-tls-verify must be true or false, without quotes");
    config->insecure = yyjson_is_true(insecure);
    if (config->insecure && config->authority_pem)
        return tess_fail(err, -EINVAL,
                         "has both a certificate authority and insecure-skip-tls-verify; keep one");
    config->server_name = copy_field(cluster.fields, "tls-server-name");
    if (config->server_name && !is_host_name(config->server_name))
        return tess_fail(err, -EINVAL, "tls-server-name is not a host name");
    return read_proxy(cluster.fields, config, err);
}

static int read_certificate(struct tess_kubeconfig_entry user, struct tess_kubeconfig *config,
                            struct tess_error *err)
{
    tess_autofree char *certificate = NULL;
    tess_autofree char *key = NULL;
    if (read_pem(user, "client-certificate", &certificate, &config->certificate_path, err) < 0 ||
        read_pem(user, "client-key", &key, &config->key_path, err) < 0)
        return tess_error_code(err);
    if (!certificate && !key)
        return 0;
    return tess_identity_set_certificate(&config->identity, certificate ? certificate : "", key ? key : "",
                                         err);
}

static int read_authorization(struct tess_kubeconfig_entry user, struct tess_kubeconfig *config,
                              struct tess_error *err)
{
    tess_autofree char *token = copy_field(user.fields, "token");
    tess_autofree char *username = copy_field(user.fields, "username");
    tess_autofree char *password = copy_field(user.fields, "password");
    const char *token_file = tess_json_text(user.fields, "tokenFile");
    if (*token_file) {
        config->token_path = path_beside(user.file, token_file);
        if (tess_secret_file_read(config->token_path, &token, err) < 0 && !token)
            return tess_wrap(err, "tokenFile");
    }
    if (token && (username || password))
        return tess_fail(err, -EINVAL, "has both a token and a username or password; keep one");
    if (username || password)
        tess_identity_set_password(&config->identity, username ? username : "", password ? password : "");
    return token ? tess_identity_set_token(&config->identity, token, err) : 0;
}

/* Takes one value or a list. */
static void add_headers(struct tess_strings *headers, const char *name, yyjson_val *values)
{
    struct tess_json_scratch scratch;
    const char *text = tess_json_scalar(values, &scratch);
    if (text && *text)
        tess_strings_take(headers, tess_format("Impersonate-%s: %s", name, text));
    yyjson_arr_iter each = yyjson_arr_iter_with(values);
    for (yyjson_val *value; (value = yyjson_arr_iter_next(&each));)
        add_headers(headers, name, value);
}

static int read_impersonation(yyjson_val *fields, struct tess_strings *headers, struct tess_error *err)
{
    add_headers(headers, "User", yyjson_obj_get(fields, "as"));
    bool has_user = headers->count > 0;
    add_headers(headers, "Uid", yyjson_obj_get(fields, "as-uid"));
    add_headers(headers, "Group", yyjson_obj_get(fields, "as-groups"));
    yyjson_obj_iter extras = yyjson_obj_iter_with(yyjson_obj_get(fields, "as-user-extra"));
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&extras));) {
        tess_autofree char *name = tess_url_fill("Extra-{}", yyjson_get_str(key));
        add_headers(headers, name, yyjson_obj_iter_get_val(key));
    }
    if (headers->count > 0 && !has_user)
        return tess_fail(err, -EINVAL, "as-uid, as-groups and as-user-extra need \"as\" to name a user");
    for (size_t i = 0; i < headers->count; i++)
        if (!tess_is_header_value(headers->items[i]))
            return tess_fail(err, -EINVAL, "a name to impersonate has a control character in it");
    return 0;
}

static bool is_runnable(const char *command)
{
    if (strchr(command, '/'))
        return access(command, X_OK) == 0;
    const char *path = getenv("PATH");
    tess_autofree char *folders = tess_strdup(path ? path : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        tess_autofree char *candidate = tess_format("%s/%s", *folder ? folder : ".", command);
        if (access(candidate, X_OK) == 0)
            return true;
    }
    return false;
}

static int read_plugin_command(yyjson_val *exec, const char *file, struct tess_strings *argv,
                               struct tess_error *err)
{
    const char *command = tess_json_text(exec, "command");
    if (!*command)
        return tess_fail(err, -EINVAL, "has no command");
    tess_strings_take(argv, strchr(command, '/') ? path_beside(file, command) : tess_strdup(command));
    const char *hint = tess_json_text(exec, "installHint");
    if (!is_runnable(argv->items[0]))
        return tess_fail(err, -ENOENT, "%s is not installed, or cannot be run%s%s", argv->items[0],
                         *hint ? ". " : "", hint);
    yyjson_arr_iter arguments = yyjson_arr_iter_with(yyjson_obj_get(exec, "args"));
    for (yyjson_val *argument; (argument = yyjson_arr_iter_next(&arguments));) {
        struct tess_json_scratch scratch;
        const char *text = tess_json_scalar(argument, &scratch);
        if (!text)
            return tess_fail(err, -EINVAL, "args must be a list of strings");
        tess_strings_take(argv, tess_strdup(text));
    }
    return 0;
}

static int read_plugin(yyjson_val *exec, const char *file, yyjson_val *cluster,
                       struct tess_kubeconfig *config, struct tess_error *err)
{
    const char *version = tess_json_text(exec, "apiVersion");
    if (strcmp(version, "client.authentication.k8s.io/v1") != 0 &&
        strcmp(version, "client.authentication.k8s.io/v1beta1") != 0)
        return tess_fail(err, -EINVAL, "apiVersion must be client.authentication.k8s.io/v1 or v1beta1");
    if (strcmp(tess_json_text(exec, "interactiveMode"), "Always") == 0)
        return tess_fail(err, -EINVAL, "interactiveMode is Always, but a daemon cannot answer prompts");
    config->plugin_api_version = tess_strdup(version);
    yyjson_arr_iter settings = yyjson_arr_iter_with(yyjson_obj_get(exec, "env"));
    for (yyjson_val *setting; (setting = yyjson_arr_iter_next(&settings));) {
        const char *name = tess_json_text(setting, "name");
        if (!*name || strchr(name, '='))
            return tess_fail(err, -EINVAL, "each of env needs a name, without \"=\"");
        tess_autofree char *value = copy_field(setting, "value");
        tess_strings_take(&config->plugin_environment, tess_format("%s=%s", name, value ? value : ""));
    }
    bool tell = yyjson_is_true(yyjson_obj_get(exec, "provideClusterInfo"));
    tess_autofree char *info =
        tess_exec_credential_request(version, tell ? cluster : NULL, config->authority_pem);
    tess_strings_take(&config->plugin_environment, tess_format("KUBERNETES_EXEC_INFO=%s", info));
    return read_plugin_command(exec, file, &config->plugin_argv, err);
}

int tess_kubeconfig_read_user(struct tess_kubeconfig_entry user, struct tess_kubeconfig_entry cluster,
                              struct tess_kubeconfig *config, struct tess_error *err)
{
    if (yyjson_is_obj(yyjson_obj_get(user.fields, "auth-provider")))
        return tess_fail(err, -EINVAL, "auth-provider is not supported; use the provider's exec plugin");
    if (read_certificate(user, config, err) < 0 || read_authorization(user, config, err) < 0 ||
        read_impersonation(user.fields, &config->impersonation, err) < 0)
        return tess_error_code(err);
    /* As with kubectl, credentials that are written down win over a plugin. */
    yyjson_val *exec = yyjson_obj_get(user.fields, "exec");
    if (!exec || yyjson_is_null(exec) || config->identity.authorization || config->identity.certificate_pem)
        return 0;
    return read_plugin(exec, user.file, cluster.fields, config, err) < 0 ? tess_wrap(err, "exec") : 0;
}
