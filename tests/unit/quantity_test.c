#include "check.h"

#include <errno.h>
#include <inttypes.h>

#include "base/quantity.h"

TEST(quantities_are_read_exactly_and_round_up)
{
    static const struct {
        const char *text;
        int64_t units, milli;
    } cases[] = {
        { "0", 0, 0 },
        { "+2", 2, 2000 },
        { "500m", 1, 500 },
        { ".5", 1, 500 },
        { "5.", 5, 5000 },
        { "100u", 1, 1 },
        { "1.5Gi", 1610612736, 1610612736000 },
        { "1000M", 1000000000, 1000000000000 },
        { "12e2", 1200, 1200000 },
        { "5E-1", 1, 500 },
        { "0e999999999999", 0, 0 },
        { "1e-999999999999", 1, 1 },
        { "1.0000000000000000000000001", 2, 1001 },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        int64_t units = -1, milli = -1;
        tess_quantity_parse(cases[i].text, &units);
        tess_quantity_parse_milli(cases[i].text, &milli);
        CHECK(units == cases[i].units && milli == cases[i].milli, "%s gave %" PRId64 " and %" PRId64,
              cases[i].text, units, milli);
    }
}

TEST(a_bad_quantity_is_refused_and_writes_nothing)
{
    static const struct {
        const char *text;
        int want;
    } cases[] = {
        { "", -EINVAL },    { ".", -EINVAL },    { "-1Gi", -EINVAL },  { "4GB", -EINVAL },
        { "4 ", -EINVAL },  { "4gi", -EINVAL },  { "1.2.3", -EINVAL }, { "1e", -EINVAL },
        { "8Ei", -ERANGE }, { "1e19", -ERANGE }, { "Gi", -EINVAL },    { "99999999999999999999", -ERANGE },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        int64_t units = 7;
        int got = tess_quantity_parse(cases[i].text, &units);
        CHECK(got == cases[i].want && units == 7, "\"%s\" gave %d", cases[i].text, got);
    }
}

TEST(amounts_are_written_in_their_shortest_exact_form)
{
    assert_string_equal(tess_bytes_text(2048 * TESS_MIB).text, "2Gi");
    assert_string_equal(tess_bytes_text(15001 * TESS_MIB).text, "15001Mi");
    assert_string_equal(tess_bytes_text(0).text, "0");
    assert_string_equal(tess_milli_text(10000).text, "10");
    assert_string_equal(tess_milli_text(330).text, "0.33");
    assert_string_equal(tess_milli_text(-500).text, "-0.5");
    assert_string_equal(tess_milli_text(0).text, "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_are_read_exactly_and_round_up),
        cmocka_unit_test(a_bad_quantity_is_refused_and_writes_nothing),
        cmocka_unit_test(amounts_are_written_in_their_shortest_exact_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
