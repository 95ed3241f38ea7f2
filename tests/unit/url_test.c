#include "check.h"

#include <string.h>

#include "base/alloc.h"
#include "base/url.h"

TEST(a_name_cannot_leave_its_part_of_a_url)
{
    tess_autofree char *path = tess_url_fill("/n/{}/pods/{}/binding", "a/../b?x=1#", "{} \r\n%é");
    assert_string_equal(path, "/n/a%2F..%2Fb%3Fx%3D1%23/pods/%7B%7D%20%0D%0A%25%C3%A9/binding");
}

TEST(queries_are_joined_and_empty_values_left_out)
{
    tess_autobuffer url = { 0 };
    tess_buffer_add_text(&url, "/pods");
    tess_url_add_query(&url, "none", NULL);
    tess_url_add_query(&url, "a", "1&b=2");
    tess_url_add_query(&url, "empty", "");
    tess_url_add_query(&url, "c", "x+y");
    assert_string_equal(url.data, "/pods?a=1%26b%3D2&c=x%2By");
}

TEST(a_servers_address_is_taken_apart)
{
    static const struct {
        const char *text, *host, *port, *prefix;
        bool secure, loopback;
    } cases[] = {
        { "https://api.example.com", "api.example.com", "443", "", true, false },
        { "api.example.com:6443", "api.example.com", "6443", "", true, false },
        { "https://[::1]:6443/", "[::1]", "6443", "", true, true },
        { "http://127.0.0.2/k8s/c-1//", "127.0.0.2", "80", "/k8s/c-1", false, true },
        { "http://127.0.0.1.example.com", "127.0.0.1.example.com", "80", "", false, false },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct tess_origin origin = { 0 };
        struct tess_error err = { 0 };
        CHECK(tess_origin_parse(cases[i].text, &origin, &err) == 0, "%s: %s", cases[i].text, err.text);
        CHECK(strcmp(origin.host, cases[i].host) == 0 && strcmp(origin.port, cases[i].port) == 0 &&
                  strcmp(origin.prefix, cases[i].prefix) == 0 && origin.secure == cases[i].secure &&
                  tess_origin_is_loopback(&origin) == cases[i].loopback,
              "%s", cases[i].text);
        tess_origin_free(&origin);
    }
}

TEST(a_bad_address_is_refused_without_being_repeated)
{
    static const char *const cases[] = {
        "",         "file:///hush",     "ftp://hush",         "https://ann:hush@host",
        "https://", "https://a?hush=1", "https://a\r\nhush:", "https://hush:99999",
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct tess_origin origin = { 0 };
        struct tess_error err = { 0 };
        CHECK(tess_origin_parse(cases[i], &origin, &err) < 0 && !strstr(err.text, "hush"), "%s", cases[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_leave_its_part_of_a_url),
        cmocka_unit_test(queries_are_joined_and_empty_values_left_out),
        cmocka_unit_test(a_servers_address_is_taken_apart),
        cmocka_unit_test(a_bad_address_is_refused_without_being_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
