/* The kubelet's side of a connection to the device plugin. After a first byte of 'a', the rest is the message
 * of an Allocate, soundly framed, beside an open ListAndWatch. After any other, it is the whole stream. */
#include <errno.h>

#include "fuzz.h"
#include "node/device_service.h"
#include "node/grpc_connection.h"
#include "peer.h"

static struct tess_grpc_connection *connection;

static int allocate(void *context, const char *const *ids, size_t count, struct tess_edits *edits,
                    struct tess_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (*ids[i] == 'x')
            return tess_fail(err, -EINVAL, "%s", ids[i]);
        tess_edits_annotate(edits, "id", ids[i]);
        if (tess_device_service_offer(context, &(struct tess_offered_device){ ids[i], i % 2 }, 1))
            tess_grpc_connection_refresh(connection);
    }
    return 0;
}

static int pre_start(TESS_UNUSED void *context, TESS_UNUSED struct tess_error *err)
{
    return 0;
}

static void watches_changed(TESS_UNUSED void *context)
{
    REQUIRE(connection);
}

static void closed(TESS_UNUSED void *context, const struct tess_error *why)
{
    REQUIRE(why->code < 0 && *why->text);
    tess_grpc_connection_free(connection);
    connection = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct bytes said = { (const char *)data + 1, size - 1 };
    if (data[0] == 'a')
        said = JOIN(http2_greeting(true),
                    grpc_request(1, "/v1beta1.DevicePlugin/ListAndWatch", grpc_message(NOTHING)),
                    grpc_request(3, "/v1beta1.DevicePlugin/Allocate", grpc_message(said)));

    struct tess_device_service devices = { .options = { .allocate = allocate, .pre_start = pre_start } };
    devices.options.context = &devices;
    struct tess_grpc_service service = tess_device_service_methods(&devices, watches_changed);
    int theirs = -1, ours = peer_pair(&theirs);
    connection = tess_grpc_connection_new(peer_loop(), theirs, &service, closed, NULL);
    peer_say_all(ours, said, said.length / (1 + data[0] % 8) + 1);
    REQUIRE(!connection);
    tess_device_service_offer(&devices, NULL, 0);
    forget_bytes();
    return 0;
}
