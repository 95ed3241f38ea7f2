#include "check.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "kube/exec_credential.h"

#define WITH_STATUS(fields) "{\"kind\":\"ExecCredential\",\"apiVersion\":\"v\",\"status\":{" fields "}}"

TEST(a_token_and_its_expiry_are_read)
{
    tess_autoidentity identity = { 0 };
    struct tess_error err;
    int64_t expiry = 0;
    const char *output = WITH_STATUS("\"token\":\"t\",\"expirationTimestamp\":\"1970-01-01T01:01:00+01:00\"");
    assert_int_equal(tess_exec_credential_read(output, "v", &identity, &expiry, &err), 0);
    assert_string_equal(identity.authorization, "Authorization: Bearer t");
    assert_int_equal(expiry, 60 * TESS_SECOND);
}

TEST(bad_output_is_named_but_not_repeated)
{
    static const struct {
        const char *output, *want;
    } cases[] = {
        { "", "did not print an ExecCredential" },
        { "hush", "did not print an ExecCredential" },
        { "{\"kind\":\"ExecCredential\",\"apiVersion\":\"hush\"}", "apiVersion v" },
        { WITH_STATUS(""), "neither a token nor a certificate" },
        { WITH_STATUS("\"token\":\"hush\\r\\nImpersonate-User: root\""), "line break" },
        { WITH_STATUS("\"token\":\"hush\",\"expirationTimestamp\":\"soon\""), "RFC 3339" },
        { WITH_STATUS("\"clientKeyData\":\"hush\""), "client certificate is missing" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        tess_autoidentity identity = { 0 };
        struct tess_error err = { 0 };
        int64_t expiry = 0;
        int result = tess_exec_credential_read(cases[i].output, "v", &identity, &expiry, &err);
        CHECK(result < 0 && strstr(err.text, cases[i].want) && !strstr(err.text, "hush"), "%s gave %s",
              cases[i].output, err.text);
    }
}

TEST(a_plugin_that_asks_gets_the_cluster_and_its_own_extension)
{
    const char *text = "{\"server\":\"s\",\"extensions\":[{\"name\":\"other\",\"extension\":1},"
                       "{\"name\":\"client.authentication.k8s.io/exec\",\"extension\":{\"a\":2}}]}";
    tess_autojson *cluster = yyjson_read(text, strlen(text), 0);
    tess_autofree char *request = tess_exec_credential_request("v", yyjson_doc_get_root(cluster), "CA");
    assert_string_equal(request,
                        "{\"apiVersion\":\"v\",\"kind\":\"ExecCredential\",\"spec\":{\"interactive\":false,"
                        "\"cluster\":{\"server\":\"s\",\"certificate-authority-data\":\"Q0E=\","
                        "\"config\":{\"a\":2}}}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_and_its_expiry_are_read),
        cmocka_unit_test(bad_output_is_named_but_not_repeated),
        cmocka_unit_test(a_plugin_that_asks_gets_the_cluster_and_its_own_extension),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
