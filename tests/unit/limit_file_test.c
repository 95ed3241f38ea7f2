#include "check.h"

#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/random.h"
#include "limit/limit_file.h"

#define UUID "GPU-5d1f0a52-93c7-4e08-b6a1-7c2e84f90d13"
#define HEAD TESS_LIMIT_FIRST_LINE "\nledger /l\n"

static const char example[] =
    TESS_LIMIT_FIRST_LINE "\r\n"
                          "# a comment\n\n"
                          "ledger /run/a folder/ledger \n"
                          "context-bytes 300\nwait-ms 10000\nagent yes\nmanaged refuse\n"
                          "gpu * limit=7 correction=5\n"
                          "gpu\t" UUID " limit=30 request=10  allowed=20 correction=-4 lent-out=6\n"
                          "end\n";

static struct tess_limit_file file;

static const char *parse(const char *text, size_t *line)
{
    return tess_limit_file_parse(text, strlen(text), &file, line);
}

static struct tess_sizes sizes_of(const char *name)
{
    struct cu_uuid uuid;
    CHECK(tess_uuid_parse(name, strlen(name), &uuid), "%s is not a UUID", name);
    return tess_limit_file_sizes(&file, &uuid);
}

TEST(every_setting_is_read_and_a_gpus_own_line_wins)
{
    size_t line = 0;
    assert_null(parse(example, &line));
    assert_string_equal(file.ledger, "/run/a folder/ledger");
    assert_true(file.settings.context_bytes == 300 && file.settings.wait_ms == 10000);
    assert_true(file.settings.agent && file.settings.managed == TESS_MANAGED_REFUSE);
    struct tess_sizes own = sizes_of("GPU-5D1F0A52-93C7-4E08-B6A1-7C2E84F90D13");
    struct tess_sizes other = sizes_of("MIG-5d1f0a52-93c7-4e08-b6a1-7c2e84f90d14");
    assert_true(own.request == 10 && own.allowed == 20 && own.limit == 30);
    assert_true(other.request == 7 && other.allowed == 7 && other.limit == 7);
    assert_true(own.correction == -4 && own.lent_out == 6 && other.correction == 5 && other.lent_out == 0);
}

TEST(what_is_left_out_grants_the_least)
{
    size_t line = 0;
    assert_null(parse(HEAD "gpu " UUID " request=1 limit=none\nend", &line));
    assert_true(sizes_of(UUID).allowed == 1 && sizes_of(UUID).limit == TESS_NO_LIMIT);
    assert_true(sizes_of("GPU-00000000-0000-0000-0000-000000000000").limit == 0);
    assert_true(!file.settings.agent && file.settings.managed == TESS_MANAGED_CHARGE);
}

TEST(damage_is_named_with_its_line)
{
    static const struct {
        const char *text, *cause;
        size_t line;
    } cases[] = {
        { "", "starts with", 1 },
        { "tessera-limit 2\nledger /l\nend\n", "starts with", 1 },
        { TESS_LIMIT_FIRST_LINE "\nend\n", "no ledger", 2 },
        { TESS_LIMIT_FIRST_LINE "\nledger l\nend\n", "absolute", 2 },
        { HEAD "gpu * limit=1\n", "cut short", 3 },
        { HEAD "end\ngpu * limit=none\n", "after \"end\"", 4 },
        { HEAD "ledger /m\nend\n", "twice", 3 },
        { HEAD "colour red\nend\n", "unknown key", 3 },
        { HEAD "wait-ms 600001\nend\n", "wait-ms", 3 },
        { HEAD "agent true\nend\n", "yes or no", 3 },
        { HEAD "managed\nend\n", "charge, ignore or refuse", 3 },
        { HEAD "gpu 0 limit=1\nend\n", "UUID", 3 },
        { HEAD "gpu * limit=1\ngpu * limit=2\nend\n", "twice", 4 },
        { HEAD "gpu * request=1\nend\n", "no limit=", 3 },
        { HEAD "gpu * limit=\nend\n", "whole number", 3 },
        { HEAD "gpu * limit=-1\nend\n", "whole number", 3 },
        { HEAD "gpu * limit=8Gi\nend\n", "whole number", 3 },
        { HEAD "gpu * limit=18446744073709551615\nend\n", "whole number", 3 },
        { HEAD "gpu * limit=1 limit=2\nend\n", "at most once", 3 },
        { HEAD "gpu * request=2 limit=1\nend\n", "at most allowed", 3 },
        { HEAD "gpu * request=1 allowed=3 limit=2\nend\n", "at most limit", 3 },
        { HEAD "gpu * limit=1 correction=-\nend\n", "whole number", 3 },
        { HEAD "gpu * limit=1 correction=--1\nend\n", "whole number", 3 },
        { HEAD "gpu * limit=1 correction=-1125899906842625\nend\n", "whole number", 3 },
        { HEAD "gpu * limit=1 lent-out=-1\nend\n", "whole number", 3 },
        { HEAD "gpu * request=1 limit=3 lent-out=2\nend\n", "at most request", 3 },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        size_t line = 0;
        const char *problem = parse(cases[i].text, &line);
        CHECK(problem && strstr(problem, cases[i].cause) && line == cases[i].line,
              "row %zu gave %s on line %zu", i, problem ? problem : "nothing", line);
    }
}

TEST(a_sixty_fifth_gpu_is_refused)
{
    tess_autobuffer text = { 0 };
    tess_buffer_add_text(&text, HEAD);
    for (unsigned i = 0; i <= TESS_LIMIT_MAX_GPUS; i++)
        tess_buffer_printf(&text, "gpu GPU-%08x-0000-0000-0000-000000000000 limit=1\n", i);
    size_t line = 0;
    assert_string_equal(parse(text.data, &line), "more than 64 GPUs are listed");
}

TEST(a_file_cut_short_is_refused_and_a_garbled_one_never_means_unlimited)
{
    size_t line = 0, length = strlen(example);
    for (size_t cut = 0; cut < length - 1; cut++)
        CHECK(tess_limit_file_parse(example, cut, &file, &line), "%zu bytes passed", cut);
    struct tess_random random = { 1 };
    tess_autofree char *text =
        tess_alloc(length, 1); /* with no NUL, so that reading past its end is caught */
    for (int round = 0; round < 20000; round++) {
        for (size_t i = 0; i < length; i++)
            text[i] = example[i];
        for (int i = 0; i <= round % 3; i++)
            text[tess_random_below(&random, length)] = (char)tess_random_next(&random);
        if (!tess_limit_file_parse(text, length, &file, &line))
            CHECK(sizes_of(UUID).limit <= TESS_MOST_BYTES, "round %d lifted the limit", round);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_setting_is_read_and_a_gpus_own_line_wins),
        cmocka_unit_test(what_is_left_out_grants_the_least),
        cmocka_unit_test(damage_is_named_with_its_line),
        cmocka_unit_test(a_sixty_fifth_gpu_is_refused),
        cmocka_unit_test(a_file_cut_short_is_refused_and_a_garbled_one_never_means_unlimited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
