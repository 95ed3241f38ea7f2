#include "check.h"

#include "base/alloc.h"
#include "kube/recorder.h"

static void add(struct tess_recorder *recorder, int object, const char *reason)
{
    tess_autofree char *uid = tess_format("%d", object);
    tess_recorder_add(recorder,
                      &(struct tess_event){ "Pod", "default", "p", uid, .reason = reason, .message = "m" });
}

TEST(unsent_events_merge_and_those_beyond_the_backlog_are_counted)
{
    struct event_base *loop = tess_loop_new();
    tess_autokubeconfig config = { 0 };
    struct tess_error err;
    assert_int_equal(tess_origin_parse("https://never-contacted.invalid", &config.server, &err), 0);
    struct tess_client *client = tess_client_new(loop, &config);
    struct tess_event_counts counts = { 0 };
    struct tess_recorder *recorder =
        tess_recorder_new(client, (struct tess_recorder_options){ .counts = &counts });

    add(recorder, 0, "FailedScheduling");
    add(recorder, 0, "FailedScheduling");
    assert_int_equal(tess_recorder_pending(recorder), 1);
    for (int i = 0; i < TESS_EVENT_BACKLOG + 2; i++)
        add(recorder, i, "Scheduled");
    add(recorder, 0, "FailedScheduling");
    assert_int_equal(tess_recorder_pending(recorder), TESS_EVENT_BACKLOG);
    assert_int_equal(counts.dropped, 3);

    tess_recorder_free(recorder);
    assert_int_equal(counts.dropped, 3 + TESS_EVENT_BACKLOG);
    tess_client_free(client);
    event_base_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unsent_events_merge_and_those_beyond_the_backlog_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
