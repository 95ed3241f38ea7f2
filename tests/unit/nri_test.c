#include "nri_runtime.h"

static void assert_problem(const char *text)
{
    const char *problem = tess_nri_problem(rig.nri);
    CHECK(problem && strstr(problem, text), "\"%s\" is not in: %s", text, problem ? problem : "no problem");
}

/* The bytes are those that NRI's own library was seen to accept. */
TEST(configure_is_answered_before_the_registration_is)
{
    accept_plugin();
    send_request("Configure", JOIN(string(2, "containerd"), number(5, 600000)));
    assert_string_equal(to_hex(peer_read(rig.fd, 23)), "000000010000000f"
                                                       "00000005000000010200"
                                                       "120310a80c");
    assert_problem("waiting");
    peer_send(rig.fd, mux_frames(2, ttrpc_message(1, 2, NOTHING), 4096));
    ask("Synchronize", NOTHING);
    assert_heard("list");
    assert_null(tess_nri_problem(rig.nri));
}

TEST(a_list_in_parts_is_given_whole_with_each_containers_pod)
{
    accept_plugin();
    configure();
    struct bytes more = number(3, 1), asks_for_more = nested(2, number(2, 1));
    struct bytes running = JOIN(number(4, 3), pair(6, "stamp", "1"), number(12, 77));
    assert_bytes(ask("Synchronize", JOIN(nested(2, container("a", "p", running)), more)), asks_for_more);
    assert_bytes(ask("Synchronize", JOIN(nested(1, pod("p")), more)), asks_for_more);
    assert_heard("");
    assert_bytes(ask("Synchronize", nested(2, container("b", "gone", number(4, 4)))), NOTHING);
    assert_heard("list[a ml/train/main uid 77 gpu-fraction=0.5 stamp=1][b //main  0 ended]");
}

TEST(frames_may_be_cut_anywhere_and_interleave)
{
    accept_plugin();
    configure();
    struct bytes request = slice(nri_request(3, "Synchronize", subject(NOTHING)), 8, SIZE_MAX);
    struct bytes stream =
        JOIN(mux_frames(1, slice(request, 0, 13), 3), mux_frames(2, ttrpc_message(1, 2, NOTHING), 4),
             from_hex("0000000100000000"), mux_frames(1, slice(request, 13, SIZE_MAX), 7));
    for (size_t at = 0; at < stream.length; at++) {
        peer_send(rig.fd, slice(stream, at, 1));
        event_base_loop(peer_loop(), EVLOOP_NONBLOCK);
    }
    assert_bytes(read_response(3), NOTHING);
    assert_heard("list[c ml/train/main uid 0 gpu-fraction=0.5]");
}

TEST(events_arrive_in_either_dialect_and_without_their_pod)
{
    synchronize();
    struct bytes bare = container("c", "p", number(12, 9));
    const struct {
        const char *method;
        struct bytes payload;
        const char *heard;
    } cases[] = {
        { "StateChange", JOIN(number(1, 6), nested(3, bare)), "[c //main  9]" },
        { "StartContainer", subject(number(12, 9)), "[c ml/train/main uid 9 gpu-fraction=0.5]" },
        { "StopContainer", nested(2, bare), "(stopped c)" },
        { "StateChange", JOIN(number(1, 11), nested(3, bare)), "(removed c)" },
        { "RemoveContainer", nested(2, bare), "(removed c)" },
        { "StateChange", JOIN(number(1, 3), nested(2, pod("p"))), "" },
        { "StateChange", number(1, 11), "" },
        { "Shutdown", NOTHING, "" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        assert_bytes(ask(cases[i].method, cases[i].payload), NOTHING);
        assert_heard(cases[i].heard);
    }
    assert_bytes(ask("PostStartContainer", subject(NOTHING)), refusal(12, "no such method"));
}

TEST(a_start_can_be_refused)
{
    synchronize();
    rig.refusal = "unadjusted";
    assert_bytes(ask("StartContainer", nested(2, container("c", "p", NOTHING))), refusal(2, "unadjusted"));
    assert_heard("[c //main  0]");
}

TEST(it_waits_for_the_runtime_and_returns_after_a_break)
{
    synchronize();
    close(rig.listener);
    close(rig.fd);
    WAIT_UNTIL(tess_nri_problem(rig.nri) &&
               strstr(tess_nri_problem(rig.nri), "nri.sock: Connection refused"));
    assert_heard("(lost)");
    unlink(rig.paths[1]);
    WAIT_UNTIL(strstr(tess_nri_problem(rig.nri), "has NRI turned off"));
    assert_problem(rig.paths[0]);
    rig.listener = peer_listen(rig.paths[1]);
    synchronize();
}

TEST(a_late_answer_to_the_list_is_not_trusted)
{
    accept_plugin();
    ask("Configure", number(5, 1));
    rig.list_microseconds = 2000;
    send_request("Synchronize", NOTHING);
    peer_wait_for_hang_up(rig.fd);
    assert_heard("list(lost)");
    assert_problem("too late");
    synchronize();
}

static void assert_hangs_up(struct bytes sent, const char *problem)
{
    accept_plugin();
    peer_send(rig.fd, sent);
    peer_wait_for_hang_up(rig.fd);
    assert_problem(problem);
    assert_heard("");
}

TEST(a_malformed_stream_ends_the_connection_and_says_why)
{
    assert_hangs_up(from_hex("0000000300000000"), "unknown connection 3");
    assert_hangs_up(from_hex("000000010040000b"), "a frame of 4194315 bytes");
    assert_hangs_up(mux_frames(1, from_hex("ffffffff000000010100"), 99), "message of 4294967295 bytes");
    assert_hangs_up(mux_frames(1, ttrpc_message(1, 3, NOTHING), 99), "unexpected type 3");
    assert_hangs_up(mux_frames(1, ttrpc_message(1, 1, from_hex("0a7f")), 99), "not valid protobuf");
    assert_hangs_up(mux_frames(2, ttrpc_message(3, 2, NOTHING), 99), "stream 3, which asked nothing");
    assert_hangs_up(mux_frames(2, ttrpc_message(1, 2, refusal(2, "bad index")), 99), "bad index");
    synchronize();
}

TEST(a_list_is_bounded)
{
    assert_hangs_up(nri_request(1, "Synchronize", from_hex("12ff")), "Synchronize: a message is not valid");
    assert_hangs_up(nri_request(1, "Synchronize", repeated(nested(2, NOTHING), 1 << 20)),
                    "more than 128 MiB");
    struct bytes part = JOIN(nested(9, repeated(from_text("12345678"), 500000)), number(3, 1));
    assert_hangs_up(repeated(nri_request(1, "Synchronize", part), 9), "its parts exceed 32 MiB");
}

TEST(a_runtime_that_never_reads_is_dropped)
{
    synchronize();
    rig.refusal = repeated(from_text("x"), 1000).data;
    peer_send(rig.fd, repeated(nri_request(5, "CreateContainer", subject(NOTHING)), 10000));
    WAIT_UNTIL(tess_nri_problem(rig.nri));
    assert_problem("does not read");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NRI_TEST(configure_is_answered_before_the_registration_is),
        NRI_TEST(a_list_in_parts_is_given_whole_with_each_containers_pod),
        NRI_TEST(frames_may_be_cut_anywhere_and_interleave),
        NRI_TEST(events_arrive_in_either_dialect_and_without_their_pod),
        NRI_TEST(a_start_can_be_refused),
        NRI_TEST(it_waits_for_the_runtime_and_returns_after_a_break),
        NRI_TEST(a_late_answer_to_the_list_is_not_trusted),
        NRI_TEST(a_malformed_stream_ends_the_connection_and_says_why),
        NRI_TEST(a_list_is_bounded),
        NRI_TEST(a_runtime_that_never_reads_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
