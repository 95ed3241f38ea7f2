/* The runtime's side of an NRI connection. After a first byte from 'a' to 'f', the rest is the payload of one
 * method, soundly framed. After any other, it is the whole stream. */
#include <errno.h>

#include "base/log.h"
#include "fuzz.h"
#include "node/nri_session.h"
#include "peer.h"

struct plugin {
    struct tess_nri_session *session;
    bool is_synchronized;
};

static void inspect_pairs(struct tess_nri_pairs pairs)
{
    for (size_t i = 0; i < pairs.count; i++)
        REQUIRE(pairs.items[i].value && tess_nri_find(pairs, pairs.items[i].key));
}

static void inspect(const struct tess_nri_container *container)
{
    REQUIRE(container->id && container->name && container->pod_uid && container->pod_name &&
            container->pod_namespace && container->pid >= 0);
    inspect_pairs(container->annotations);
    inspect_pairs(container->pod_annotations);
    for (size_t i = 0; i < container->variables.count; i++) {
        const struct tess_setting *variable = &container->variables.items[i];
        REQUIRE(tess_nri_find(container->variables, variable->key) == variable->value);
    }
}

static void synchronize(void *context, const struct tess_nri_container *containers, size_t count)
{
    struct plugin *plugin = context;
    REQUIRE(!plugin->is_synchronized);
    plugin->is_synchronized = true;
    for (size_t i = 0; i < count; i++)
        inspect(&containers[i]);
}

static int starting(void *context, const struct tess_nri_container *container, struct tess_error *err)
{
    REQUIRE(((struct plugin *)context)->is_synchronized);
    inspect(container);
    return *container->name == 'x' ? tess_fail(err, -EINVAL, "%s", container->name) : 0;
}

static int create(void *context, const struct tess_nri_container *container, struct tess_edits *edits,
                  struct tess_error *err)
{
    tess_edits_set_variable(edits, "NVIDIA_VISIBLE_DEVICES", "void");
    tess_edits_set_variable(edits, "A", container->pod_name);
    tess_edits_annotate(edits, container->name, container->id);
    tess_edits_bind(edits, container->pod_uid, "/a", false);
    return starting(context, container, err);
}

static void gone(void *context, const char *id)
{
    REQUIRE(((struct plugin *)context)->is_synchronized && id);
}

static void ended(void *context, const struct tess_error *why)
{
    struct plugin *plugin = context;
    REQUIRE(why->code < 0 && *why->text);
    tess_nri_session_free(plugin->session);
    plugin->session = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const methods[] = { "Synchronize",    "CreateContainer", "StateChange",
                                           "StartContainer", "StopContainer",   "Configure" };
    if (size == 0)
        return 0;
    tess_log_set_level("error");
    struct bytes said = { (const char *)data + 1, size - 1 };
    size_t method = (size_t)data[0] - 'a';
    if (method < TESS_COUNT(methods))
        said = JOIN(method > 0 ? nri_request(1, "Synchronize", NOTHING) : NOTHING,
                    nri_request(3, methods[method], said));

    struct plugin plugin = { 0 };
    struct tess_nri_handlers handlers = { synchronize, NULL, create, starting, gone, gone, &plugin };
    int theirs = -1, ours = peer_pair(&theirs);
    plugin.session = tess_nri_session_new(peer_loop(), theirs, &handlers, ended, &plugin);
    peer_say_all(ours, said, said.length / (1 + data[0] % 8) + 1);
    REQUIRE(!plugin.session);
    forget_bytes();
    return 0;
}
