/* nri_runtime.h: a container runtime played by hand, and a plugin that writes down what it is told. */
#pragma once

#include "check.h"

#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "node/nri.h"
#include "peer.h"

static struct {
    struct tess_nri *nri;
    const char *paths[3];
    int listener, fd;
    uint32_t stream; /* of the last request */

    struct tess_buffer heard;
    void (*edit)(struct tess_edits *edits);
    const char *refusal;
    unsigned list_microseconds;
} rig;

static inline void hear_pairs(struct tess_nri_pairs pairs)
{
    for (size_t i = 0; i < pairs.count; i++)
        tess_buffer_printf(&rig.heard, " %s=%s", pairs.items[i].key, pairs.items[i].value);
}

static inline void hear_container(const struct tess_nri_container *container)
{
    tess_buffer_printf(&rig.heard, "[%s %s/%s/%s %s %d%s", container->id, container->pod_namespace,
                       container->pod_name, container->name, container->pod_uid, container->pid,
                       container->has_ended ? " ended" : "");
    hear_pairs(container->pod_annotations);
    hear_pairs(container->annotations);
    hear_pairs(container->variables);
    tess_buffer_add_text(&rig.heard, "]");
}

static inline void on_synchronize(TESS_UNUSED void *context, const struct tess_nri_container *containers,
                                  size_t count)
{
    tess_buffer_add_text(&rig.heard, "list");
    for (size_t i = 0; i < count; i++)
        hear_container(&containers[i]);
    usleep(rig.list_microseconds);
}

static inline void on_disconnected(TESS_UNUSED void *context)
{
    tess_buffer_add_text(&rig.heard, "(lost)");
}

static inline int on_starting(TESS_UNUSED void *context, const struct tess_nri_container *container,
                              struct tess_error *err)
{
    hear_container(container);
    return rig.refusal ? tess_fail(err, -1, "%s", rig.refusal) : 0;
}

static inline int on_create(void *context, const struct tess_nri_container *container,
                            struct tess_edits *edits, struct tess_error *err)
{
    if (rig.edit)
        rig.edit(edits);
    return on_starting(context, container, err);
}

static inline void on_stopped(TESS_UNUSED void *context, const char *id)
{
    tess_buffer_printf(&rig.heard, "(stopped %s)", id);
}

static inline void on_removed(TESS_UNUSED void *context, const char *id)
{
    tess_buffer_printf(&rig.heard, "(removed %s)", id);
}

#define assert_heard(text)                                         \
    do {                                                           \
        assert_string_equal(tess_buffer_text(&rig.heard), (text)); \
        tess_buffer_free(&rig.heard);                              \
    } while (0)
#define assert_bytes(got, want) assert_string_equal(to_hex(got), to_hex(want))

/* The body of the response on that stream, from frames that must each be small enough for the runtime. */
static inline struct bytes read_response(uint32_t stream)
{
    struct bytes message = NOTHING;
    while (message.length < 10 || message.length < 10 + read_big_endian(message.data, 4)) {
        struct bytes header = peer_read(rig.fd, 8);
        assert_int_equal(read_big_endian(header.data, 4), 1);
        assert_in_range(read_big_endian(header.data + 4, 4), 1, 4096);
        message = JOIN(message, peer_read(rig.fd, read_big_endian(header.data + 4, 4)));
    }
    struct bytes body = slice(message, 10, SIZE_MAX);
    assert_bytes(message, ttrpc_message(stream, 2, body));
    return body;
}

static inline uint32_t send_request(const char *method, struct bytes payload)
{
    rig.stream += 2;
    peer_send(rig.fd, nri_request(rig.stream, method, payload));
    return rig.stream;
}

static inline struct bytes ask(const char *method, struct bytes payload)
{
    return read_response(send_request(method, payload));
}

static inline struct bytes refusal(unsigned code, const char *text)
{
    return nested(1, JOIN(number(1, code), string(2, text)));
}

static inline void accept_plugin(void)
{
    rig.fd = peer_accept(rig.listener);
    rig.stream = UINT32_MAX;
    struct bytes registration = JOIN(string(1, "nri.pkg.api.v1alpha1.Runtime"), string(2, "RegisterPlugin"),
                                     nested(3, JOIN(string(1, "tessera"), string(2, "90"))));
    struct bytes want = mux_frames(2, ttrpc_message(1, 1, registration), 4096);
    assert_bytes(peer_read(rig.fd, want.length), want);
}

/* The long timeout keeps a slow machine from mattering. */
static inline void configure(void)
{
    ask("Configure", number(5, 600000));
}

static inline void synchronize(void)
{
    accept_plugin();
    configure();
    assert_bytes(ask("Synchronize", NOTHING), NOTHING);
    assert_null(tess_nri_problem(rig.nri));
    tess_buffer_free(&rig.heard);
}

static inline int set_up(TESS_UNUSED void **state)
{
    tess_log_set_level("error");
    memset(&rig, 0, sizeof rig);
    rig.paths[0] = peer_path("absent.sock");
    rig.paths[1] = peer_path("nri.sock");
    rig.fd = -1;
    rig.listener = peer_listen(rig.paths[1]);
    rig.nri = tess_nri_new(peer_loop(), rig.paths,
                           (struct tess_nri_handlers){ on_synchronize, on_disconnected, on_create,
                                                       on_starting, on_stopped, on_removed, NULL });
    return 0;
}

static inline int tear_down(TESS_UNUSED void **state)
{
    tess_nri_free(rig.nri);
    close(rig.fd);
    close(rig.listener);
    unlink(rig.paths[1]);
    tess_buffer_free(&rig.heard);
    forget_bytes();
    return 0;
}
#define NRI_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static inline struct bytes pod(const char *id)
{
    return JOIN(string(1, id), string(2, "train"), string(3, "uid"), string(4, "ml"),
                pair(5, "label", "unused"), pair(6, "gpu-fraction", "0.5"));
}

static inline struct bytes container(const char *id, const char *pod_id, struct bytes more)
{
    return JOIN(string(1, id), string(2, pod_id), string(3, "main"), more);
}

static inline struct bytes subject(struct bytes more)
{
    return JOIN(nested(1, pod("p")), nested(2, container("c", "p", more)));
}
