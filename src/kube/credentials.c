#include "kube/credentials.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/child.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "kube/exec_credential.h"

#define REREAD_INTERVAL (60 * TESS_SECOND)
#define PLUGIN_TIMEOUT (30 * TESS_SECOND)
#define PLUGIN_REST TESS_SECOND /* between runs, however soon what it gives expires or is rejected */
#define RENEWAL_LEAD (30 * TESS_SECOND)

struct tess_credentials {
    struct event_base *loop;
    const struct tess_kubeconfig *config;
    struct tess_identity identity;
    unsigned serial;
    int64_t refresh_at; /* monotonic, like the next two */
    int64_t usable_until;
    int64_t next_run_at;
    struct tess_child *plugin;
    struct tess_backoff backoff;
    struct tess_error failure; /* of the plugin's last run */
    void (*settled)(void *);
    void *context;
};

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void adopt(struct tess_credentials *credentials, const struct tess_identity *identity)
{
    if (same_text(identity->authorization, credentials->identity.authorization) &&
        same_text(identity->certificate_pem, credentials->identity.certificate_pem))
        return;
    tess_identity_copy(&credentials->identity, identity);
    credentials->serial++;
}

static int read_files(const struct tess_kubeconfig *config, struct tess_identity *identity,
                      struct tess_error *err)
{
    tess_autofree char *token = NULL;
    if (config->token_path && (tess_secret_file_read(config->token_path, &token, err) < 0 ||
                               tess_identity_set_token(identity, token, err) < 0))
        return tess_error_code(err);
    if (!config->certificate_path || !config->key_path)
        return 0;
    tess_autofree char *certificate = NULL;
    tess_autofree char *key = NULL;
    if (tess_secret_file_read(config->certificate_path, &certificate, err) < 0 ||
        tess_secret_file_read(config->key_path, &key, err) < 0)
        return tess_error_code(err);
    return tess_identity_set_certificate(identity, certificate, key, err);
}

/* A file may be caught half written, so what cannot be read stays as it was. */
static void reread_files(struct tess_credentials *credentials)
{
    tess_autoidentity identity = { 0 };
    tess_identity_copy(&identity, &credentials->identity);
    struct tess_error err = { 0 };
    if (read_files(credentials->config, &identity, &err) < 0)
        tess_log(TESS_WARN, "cannot reread credentials; keeping the old ones", "error", err.text);
    adopt(credentials, &identity);
    credentials->refresh_at = tess_monotonic_now() + REREAD_INTERVAL;
}

static void note_plugin_failure(struct tess_credentials *credentials, const struct tess_error *err)
{
    credentials->failure = *err;
    tess_error_prefix(&credentials->failure, "exec plugin %s", credentials->config->plugin_argv.items[0]);
    credentials->next_run_at = tess_monotonic_now() + tess_backoff_next(&credentials->backoff);
    tess_log(TESS_WARN, "cannot get credentials", "error", credentials->failure.text);
}

static void note_plugin_success(struct tess_credentials *credentials, int64_t expiry)
{
    int64_t now = tess_monotonic_now();
    int64_t life = TESS_MAX(expiry - tess_wall_now(), PLUGIN_REST);
    credentials->usable_until = expiry ? now + life : INT64_MAX;
    credentials->refresh_at = credentials->usable_until - TESS_MIN(life / 5, RENEWAL_LEAD);
    credentials->next_run_at = now + PLUGIN_REST;
    credentials->backoff.failures = 0;
}

static void on_plugin_done(void *context, const struct tess_buffer *output, const struct tess_error *failure)
{
    struct tess_credentials *credentials = context;
    credentials->plugin = NULL;
    tess_autoidentity identity = { 0 };
    struct tess_error err = { 0 };
    int64_t expiry = 0;
    if (failure ||
        tess_exec_credential_read(tess_buffer_text(output), credentials->config->plugin_api_version,
                                  &identity, &expiry, &err) < 0) {
        note_plugin_failure(credentials, failure ? failure : &err);
    } else {
        adopt(credentials, &identity);
        note_plugin_success(credentials, expiry);
    }
    credentials->settled(credentials->context);
}

static void run_plugin(struct tess_credentials *credentials)
{
    struct tess_child_options options = { .argv = credentials->config->plugin_argv.items,
                                          .environment = credentials->config->plugin_environment.items,
                                          .timeout = PLUGIN_TIMEOUT,
                                          .output_limit = TESS_MIB,
                                          .done = on_plugin_done,
                                          .context = credentials };
    struct tess_error err = { 0 };
    if (tess_child_start(credentials->loop, &options, &credentials->plugin, &err) < 0)
        note_plugin_failure(credentials, &err);
}

int tess_credentials_get(struct tess_credentials *credentials, const struct tess_identity **identity,
                         unsigned *serial, struct tess_error *err)
{
    int64_t now = tess_monotonic_now();
    if (now >= credentials->refresh_at) {
        if (credentials->config->plugin_argv.count == 0)
            reread_files(credentials);
        else if (!credentials->plugin && now >= credentials->next_run_at)
            run_plugin(credentials);
    }
    if (now >= credentials->usable_until) {
        *err = credentials->failure;
        return credentials->plugin ? -EINPROGRESS : tess_error_code(err);
    }
    *identity = &credentials->identity;
    *serial = credentials->serial;
    return 0;
}

bool tess_credentials_reject(struct tess_credentials *credentials, unsigned serial)
{
    if (credentials->config->plugin_argv.count == 0) {
        if (serial == credentials->serial)
            reread_files(credentials);
    } else if (serial == credentials->serial && tess_monotonic_now() >= credentials->next_run_at) {
        credentials->refresh_at = credentials->usable_until = 0;
        return true;
    }
    return serial != credentials->serial;
}

struct tess_credentials *tess_credentials_new(struct event_base *loop, const struct tess_kubeconfig *config,
                                              void (*settled)(void *), void *context)
{
    struct tess_credentials *credentials = TESS_NEW(struct tess_credentials);
    *credentials = (struct tess_credentials){ .loop = loop,
                                              .config = config,
                                              .backoff = { TESS_SECOND, 30 * TESS_SECOND, 0 },
                                              .settled = settled,
                                              .context = context };
    adopt(credentials, &config->identity);
    if (config->plugin_argv.count == 0) {
        credentials->usable_until = INT64_MAX;
        credentials->refresh_at = tess_monotonic_now() + REREAD_INTERVAL;
    }
    return credentials;
}

void tess_credentials_free(struct tess_credentials *credentials)
{
    tess_child_cancel(credentials->plugin);
    tess_identity_free(&credentials->identity);
    free(credentials);
}
