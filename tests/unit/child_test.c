#include "check.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/child.h"
#include "base/clock.h"

struct outcome {
    char text[sizeof(struct tess_error)];
};

static void on_done(void *context, const struct tess_buffer *output, const struct tess_error *failure)
{
    struct outcome *outcome = context;
    snprintf(outcome->text, sizeof outcome->text, "%s", failure ? failure->text : tess_buffer_text(output));
}

static int run(const char *program, const char *script, int64_t timeout, struct outcome *outcome)
{
    struct event_base *loop = tess_loop_new();
    const char *argv[] = { program, "-c", script, NULL };
    const char *environment[] = { "HOME=first", "HOME=last", NULL };
    struct tess_child_options options = {
        (char *const *)argv, (char *const *)environment, timeout, 100000, on_done, outcome
    };
    struct tess_child *child = NULL;
    struct tess_error err;
    int result = tess_child_start(loop, &options, &child, &err);
    event_base_dispatch(loop);
    event_base_free(loop);
    return result;
}

TEST(each_way_of_ending_is_told_apart)
{
    static const struct {
        const char *script, *want;
    } cases[] = {
        { "cat; printf %s \"$HOME\"", "last" },
        { "echo partial; exit 3", "exited with status 3" },
        { "kill -9 $$", "was ended by signal 9" },
        { "yes", "printed more than 100000 bytes" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct outcome outcome = { 0 };
        assert_int_equal(run("sh", cases[i].script, 60 * TESS_SECOND, &outcome), 0);
        CHECK(strcmp(outcome.text, cases[i].want) == 0, "%s gave %s", cases[i].script, outcome.text);
    }
}

TEST(a_program_that_overstays_is_killed)
{
    struct outcome outcome = { 0 };
    assert_int_equal(run("sh", "sleep 600", 50 * TESS_MILLISECOND, &outcome), 0);
    assert_string_equal(outcome.text, "did not finish in 0.05 s");
}

TEST(a_missing_program_fails_at_once)
{
    struct outcome outcome = { 0 };
    assert_int_equal(run("/no/such/program", "", TESS_SECOND, &outcome), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_of_ending_is_told_apart),
        cmocka_unit_test(a_program_that_overstays_is_killed),
        cmocka_unit_test(a_missing_program_fails_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
