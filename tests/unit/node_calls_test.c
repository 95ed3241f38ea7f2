#include "check.h"

#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "node/grpc_client.h"
#include "node/node_calls.h"
#include "peer.h"

static const char *path;
static int listener;
static struct tess_buffer outcome;

static void on_stopped(TESS_UNUSED void *context, const struct tess_error *failure)
{
    tess_buffer_add_text(&outcome, failure ? failure->text : "done");
}

static void on_listed(void *context, const struct tess_device_holding *holdings, size_t count,
                      const struct tess_error *failure)
{
    on_stopped(context, failure);
    for (size_t i = 0; i < count; i++)
        tess_buffer_printf(&outcome, " %s/%s/%s:%s", holdings[i].namespace, holdings[i].pod,
                           holdings[i].container, holdings[i].id);
}

static const char *take_outcome(void)
{
    WAIT_UNTIL(outcome.length);
    const char *text = from_text(outcome.data).data;
    tess_buffer_free(&outcome);
    return text;
}

static const char *list_given(struct bytes reply)
{
    tess_list_device_holdings(peer_loop(), path, "nvidia.com/gpu", on_listed, NULL);
    peer_say_all(peer_accept(listener), reply, 8192);
    return take_outcome();
}

TEST(only_the_wanted_resource_is_listed)
{
    struct bytes gpus = nested(2, JOIN(string(1, "nvidia.com/gpu"), string(2, "GPU-a"), string(2, "GPU-b")));
    struct bytes other = nested(2, JOIN(string(1, "example.com/nic"), string(2, "0")));
    struct bytes containers =
        JOIN(nested(3, string(1, "idle")), nested(3, JOIN(string(1, "main"), other, gpus)));
    struct bytes pods = JOIN(repeated(nested(1, string(1, "plain")), 20000),
                             nested(1, JOIN(string(1, "train"), string(2, "ml"), containers)));
    assert_string_equal(list_given(grpc_reply(grpc_message(pods))),
                        "done ml/train/main:GPU-a ml/train/main:GPU-b");
    assert_string_equal(list_given(grpc_reply(grpc_message(NOTHING))), "done");
}

TEST(a_stop_names_the_container_and_its_grace)
{
    tess_stop_container(peer_loop(), path, "abc", 7, on_stopped, NULL);
    int fd = peer_accept(listener);
    peer_read(fd, strlen("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
    assert_string_equal(to_hex(peer_read_grpc(fd, 1)), to_hex(JOIN(string(1, "abc"), number(2, 7))));
    peer_say_all(fd, grpc_reply(grpc_message(NOTHING)), 1);
    assert_string_equal(take_outcome(), "done");
}

static struct bytes only_headers(struct bytes headers)
{
    return JOIN(http2_greeting(false), http2_frame(HTTP2_HEADERS, END_HEADERS | END_STREAM, 1, headers));
}

TEST(each_bad_reply_is_told_apart)
{
    struct bytes ok = http2_header(":status", "200"), whole = grpc_reply(grpc_message(NOTHING));
    const struct {
        struct bytes reply;
        const char *want;
    } cases[] = {
        { only_headers(
              JOIN(ok, http2_header("grpc-status", "5"), http2_header("grpc-message", "caf%C3%A9 9%"))),
          "caf\xc3\xa9 9% (gRPC status 5)" },
        { only_headers(ok), "has no gRPC status" },
        { only_headers(http2_header(":status", "404")), "HTTP status 404" },
        { JOIN(http2_greeting(false), http2_frame(HTTP2_RESET, 0, 1, big_endian(7, 4))), "REFUSED_STREAM" },
        { from_text("HTTP/1.1 400 Bad Request\r\n\r\n"), "does not keep to HTTP/2" },
        { slice(whole, 0, whole.length - 1), "it closed the connection" },
        { grpc_reply(NOTHING), "is not one gRPC message" },
        { grpc_reply(from_hex("00ffffffff")), "is not one gRPC message" },
        { grpc_reply(from_hex("0100000000")), "is compressed" },
        { grpc_reply(grpc_message(from_hex("0aff"))), "not valid protobuf" },
        { grpc_reply(repeated(from_text("0123456789abcdef."), 1 << 20)), "exceeds 16 MiB" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        const char *got = list_given(cases[i].reply);
        CHECK(strstr(got, cases[i].want) && strstr(got, path), "\"%s\" is not in: %s", cases[i].want, got);
    }
}

TEST(a_missing_socket_is_reported_from_the_loop)
{
    tess_stop_container(peer_loop(), peer_path("absent.sock"), "abc", 0, on_stopped, NULL);
    assert_int_equal(outcome.length, 0);
    assert_non_null(strstr(take_outcome(), "absent.sock: No such file"));
}

static void on_reply(void *context, TESS_UNUSED const void *reply, const struct tess_error *failure)
{
    on_stopped(context, failure);
}

TEST(a_silent_server_times_out)
{
    tess_grpc_call(peer_loop(), &(struct tess_grpc_call_options){
                                    path, "/a.B/C", .timeout = 20 * TESS_MILLISECOND, .done = on_reply });
    peer_wait_for_hang_up(peer_accept(listener));
    assert_non_null(strstr(take_outcome(), "no answer in 0.02 s"));
}

TEST(a_cancelled_call_says_nothing)
{
    tess_node_call_cancel(
        tess_stop_container(peer_loop(), peer_path("absent.sock"), "a", 0, on_stopped, NULL));
    tess_node_call_cancel(tess_stop_container(peer_loop(), path, "a", 0, on_stopped, NULL));
    peer_wait_for_hang_up(peer_accept(listener));
    event_base_dispatch(peer_loop());
    assert_int_equal(outcome.length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_wanted_resource_is_listed),
        cmocka_unit_test(a_stop_names_the_container_and_its_grace),
        cmocka_unit_test(each_bad_reply_is_told_apart),
        cmocka_unit_test(a_missing_socket_is_reported_from_the_loop),
        cmocka_unit_test(a_silent_server_times_out),
        cmocka_unit_test(a_cancelled_call_says_nothing),
    };
    path = peer_path("server.sock");
    listener = peer_listen(path);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
