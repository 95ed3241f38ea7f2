/* The kubelet's answer to the pod-resources List. After a first byte of 'a', the rest is its message, soundly
 * framed. After any other, it is the whole stream. */
#include <unistd.h>

#include "fuzz.h"
#include "node/node_calls.h"
#include "peer.h"

static void done(void *context, const struct tess_device_holding *holdings, size_t count,
                 const struct tess_error *failure)
{
    ++*(int *)context;
    REQUIRE(!failure || (count == 0 && failure->code < 0 && *failure->text));
    for (size_t i = 0; i < count; i++)
        REQUIRE(holdings[i].namespace && holdings[i].pod && holdings[i].container && holdings[i].id);
}

static void remove_socket(void)
{
    unlink(peer_path("kubelet.sock"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int listener = -1;
    if (size == 0)
        return 0;
    const char *path = peer_path("kubelet.sock");
    if (listener < 0) {
        listener = peer_listen(path);
        REQUIRE(atexit(remove_socket) == 0);
    }
    struct bytes said = { (const char *)data + 1, size - 1 };
    if (data[0] == 'a')
        said = grpc_reply(grpc_message(said));

    int calls = 0;
    tess_list_device_holdings(peer_loop(), path, "gpu", done, &calls);
    peer_say_all(peer_accept(listener), said, said.length / (1 + data[0] % 8) + 1);
    REQUIRE(calls == 1);
    forget_bytes();
    return 0;
}
