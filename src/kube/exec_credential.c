#include "kube/exec_credential.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

static void describe_cluster(yyjson_mut_doc *doc, yyjson_mut_val *out, yyjson_val *cluster,
                             const char *authority_pem)
{
    static const char *const keys[] = { "server", "tls-server-name", "insecure-skip-tls-verify",
                                        "proxy-url" };
    for (size_t i = 0; i < TESS_COUNT(keys); i++)
        yyjson_mut_obj_add_val(doc, out, keys[i], yyjson_val_mut_copy(doc, yyjson_obj_get(cluster, keys[i])));
    if (authority_pem) {
        tess_autofree char *data = tess_base64_encode(authority_pem);
        yyjson_mut_obj_add_strcpy(doc, out, "certificate-authority-data", data);
    }
    yyjson_arr_iter extensions = yyjson_arr_iter_with(yyjson_obj_get(cluster, "extensions"));
    for (yyjson_val *each; (each = yyjson_arr_iter_next(&extensions));)
        if (strcmp(tess_json_text(each, "name"), "client.authentication.k8s.io/exec") == 0)
            yyjson_mut_obj_add_val(doc, out, "config",
                                   yyjson_val_mut_copy(doc, tess_json_at(each, "extension")));
}

char *tess_exec_credential_request(const char *api_version, yyjson_val *cluster, const char *authority_pem)
{
    tess_autojson_mut *doc = tess_json_new_object();
    yyjson_mut_val *root = yyjson_mut_doc_get_root(doc);
    yyjson_mut_obj_add_str(doc, root, "apiVersion", api_version);
    yyjson_mut_obj_add_str(doc, root, "kind", "ExecCredential");
    yyjson_mut_val *spec = yyjson_mut_obj_add_obj(doc, root, "spec");
    yyjson_mut_obj_add_bool(doc, spec, "interactive", false);
    if (cluster)
        describe_cluster(doc, yyjson_mut_obj_add_obj(doc, spec, "cluster"), cluster, authority_pem);
    return tess_json_write(doc);
}

int tess_exec_credential_read(const char *output, const char *api_version, struct tess_identity *identity,
                              int64_t *expiry, struct tess_error *err)
{
    tess_autojson *doc = yyjson_read(output, strlen(output), 0);
    yyjson_val *root = yyjson_doc_get_root(doc);
    if (strcmp(tess_json_text(root, "kind"), "ExecCredential") != 0)
        return tess_fail(err, -EINVAL, "did not print an ExecCredential in JSON");
    if (strcmp(tess_json_text(root, "apiVersion"), api_version) != 0)
        return tess_fail(err, -EINVAL, "did not answer in apiVersion %s", api_version);
    const char *token = tess_json_text(root, "status", "token");
    const char *certificate = tess_json_text(root, "status", "clientCertificateData");
    const char *key = tess_json_text(root, "status", "clientKeyData");
    const char *expires = tess_json_text(root, "status", "expirationTimestamp");
    if (!*token && !*certificate && !*key)
        return tess_fail(err, -EINVAL, "gave neither a token nor a certificate");
    *expiry = 0;
    if (*expires && tess_timestamp_parse(expires, expiry) < 0)
        return tess_fail(err, -EINVAL, "gave an expirationTimestamp that is not an RFC 3339 time");
    if (*token && tess_identity_set_token(identity, token, err) < 0)
        return tess_error_code(err);
    return *certificate || *key ? tess_identity_set_certificate(identity, certificate, key, err) : 0;
}
