#include "node/nri_session.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "node/nri_adjustment.h"
#include "node/nri_containers.h"
#include "node/ttrpc.h"

#define HANDSHAKE_TIMEOUT (30 * TESS_SECOND)
#define HANDSHAKE_TICK (100 * TESS_MILLISECOND)
#define DEFAULT_REQUEST_TIMEOUT (2 * TESS_SECOND)

static const char PLUGIN_SERVICE[] = "nri.pkg.api.v1alpha1.Plugin";
static const char RUNTIME_SERVICE[] = "nri.pkg.api.v1alpha1.Runtime";
static const char PLUGIN_INDEX[] = "90"; /* plugins run in this order, and NVIDIA's has 10 */

enum {
    EVENT_CREATE = 4,
    EVENT_START = 6,
    EVENT_STOP = 10,
    EVENT_REMOVE = 11,
    MAX_LIST_MIB = 32,
};

struct tess_nri_session {
    struct tess_ttrpc *link;
    const struct tess_nri_handlers *handlers;
    void (*ended)(void *context, const struct tess_error *why);
    void *context;

    bool is_synchronized;
    struct tess_timer handshake;
    int64_t connected_at, request_timeout;
    int64_t quiet_at;        /* when the runtime was last seen not to have begun Synchronize */
    struct tess_buffer list; /* Synchronize's parts end to end, which protobuf reads as one message */
};

/* A request that is being handled. */
struct call {
    struct tess_nri_session *session;
    const struct tess_ttrpc_request *request;
    struct tess_arena *arena;
    void *message;
};

static int answer(const struct call *call, const void *message)
{
    tess_ttrpc_answer(call->session->link, call->request->stream, message);
    return 0;
}

static int configure(const struct call *call, TESS_UNUSED struct tess_error *err)
{
    const NriConfigure *configure = call->message;
    tess_log(TESS_DEBUG, "configured by the container runtime", "runtime", configure->runtime, "version",
             configure->version);
    if (configure->request_timeout_ms > 0 && configure->request_timeout_ms < INT32_MAX)
        call->session->request_timeout = configure->request_timeout_ms * TESS_MILLISECOND;
    NriSubscription subscription = NRI_SUBSCRIPTION__INIT;
    subscription.events = (1 << EVENT_CREATE | 1 << EVENT_START | 1 << EVENT_STOP | 1 << EVENT_REMOVE) >> 1;
    return answer(call, &subscription);
}

static int synchronize(const struct call *call, struct tess_error *err)
{
    struct tess_nri_session *session = call->session;
    const NriSynchronize *list = call->message;
    if (session->is_synchronized)
        return tess_fail(err, -EPROTO, "it came a second time");
    if (session->list.length + call->request->length > (size_t)MAX_LIST_MIB << 20)
        return tess_fail(err, -EMSGSIZE, "its parts exceed %d MiB", MAX_LIST_MIB);
    NriSynchronized reply = NRI_SYNCHRONIZED__INIT;
    reply.more = list->more;
    if (list->more || session->list.length)
        tess_buffer_add(&session->list, call->request->payload, call->request->length);
    if (reply.more)
        return answer(call, &reply);
    if (session->list.length)
        list = tess_message_read(call->arena, &nri_synchronize__descriptor, session->list.data,
                                 session->list.length, err);
    if (!list)
        return tess_error_code(err);
    tess_buffer_free(&session->list);
    tess_timer_stop(&session->handshake);

    session->is_synchronized = true;
    tess_log(TESS_INFO, "connected to the container runtime");
    session->handlers->synchronize(session->handlers->context, tess_nri_describe_all(call->arena, list),
                                   list->n_containers);
    answer(call, &reply);
    /* A runtime that has given up waiting leaves the connection open, but never sends an event on it. */
    if (tess_monotonic_now() - session->quiet_at >= session->request_timeout)
        return tess_fail(err, -ETIMEDOUT, "our answer may have come too late");
    return 0;
}

static int create(const struct call *call, struct tess_error *err)
{
    const NriSubject *subject = call->message;
    const struct tess_nri_handlers *handlers = call->session->handlers;
    if (!subject->pod || !subject->container)
        return tess_fail(err, -EBADMSG, "the runtime left out the container or its pod");
    struct tess_nri_container container = tess_nri_describe(call->arena, subject->pod, subject->container);
    tess_autoedits edits = { 0 };
    NriCreated created = NRI_CREATED__INIT;
    if (handlers->create(handlers->context, &container, &edits, err) < 0)
        return tess_error_code(err);
    if (tess_nri_adjust(call->arena, subject->container, &edits, &created, err) < 0) {
        handlers->removed(handlers->context, container.id);
        return tess_error_code(err);
    }
    return answer(call, &created);
}

static int report(const struct call *call, int32_t event, const NriPod *pod, const NriContainer *container,
                  struct tess_error *err)
{
    const struct tess_nri_handlers *handlers = call->session->handlers;
    if (container && event == EVENT_START) {
        struct tess_nri_container described = tess_nri_describe(call->arena, pod, container);
        if (handlers->starting(handlers->context, &described, err) < 0)
            return tess_error_code(err);
    } else if (container && event == EVENT_STOP) {
        handlers->stopped(handlers->context, container->id);
    } else if (container && event == EVENT_REMOVE) {
        handlers->removed(handlers->context, container->id);
    }
    return answer(call, NULL);
}

static int change_state(const struct call *call, struct tess_error *err)
{
    const NriStateChange *change = call->message;
    return report(call, change->event, change->pod, change->container, err);
}

static const struct method {
    const char *name;
    const ProtobufCMessageDescriptor *type;
    int (*handle)(const struct call *call, struct tess_error *err);
    int32_t event; /* in place of a function */
    bool is_handshake;
} methods[] = {
    { "Configure", &nri_configure__descriptor, .handle = configure, .is_handshake = true },
    { "Synchronize", &nri_synchronize__descriptor, .handle = synchronize, .is_handshake = true },
    { "CreateContainer", &nri_subject__descriptor, .handle = create },
    { "StateChange", &nri_state_change__descriptor, .handle = change_state },
    { "StartContainer", &nri_subject__descriptor, .event = EVENT_START },
    { "StopContainer", &nri_subject__descriptor, .event = EVENT_STOP },
    { "RemoveContainer", &nri_subject__descriptor, .event = EVENT_REMOVE },
    { "Shutdown", &nri_subject__descriptor, .event = 0 },
};

static int handle(struct tess_nri_session *session, const struct method *method,
                  const struct tess_ttrpc_request *request, struct tess_error *err)
{
    if (!method->is_handshake && !session->is_synchronized)
        return tess_fail(err, -EPROTO, "%s came before Synchronize", method->name);
    tess_autoarena arena = { 0 };
    struct call call = { session, request, &arena,
                         tess_message_read(&arena, method->type, request->payload, request->length, err) };
    if (!call.message)
        return tess_error_code(err);
    if (method->handle)
        return method->handle(&call, err);
    const NriSubject *subject = call.message;
    return report(&call, method->event, subject->pod, subject->container, err);
}

static int on_request(void *context, const struct tess_ttrpc_request *request, struct tess_error *err)
{
    struct tess_nri_session *session = context;
    for (const struct method *method = methods; method < methods + TESS_COUNT(methods); method++) {
        if (strcmp(request->service, PLUGIN_SERVICE) != 0 || strcmp(request->method, method->name) != 0)
            continue;
        if (handle(session, method, request, err) == 0)
            return 0;
        if (method->is_handshake)
            return tess_wrap(err, "%s", method->name);
        /* Hanging up would let the container start unadjusted. */
        tess_log(TESS_DEBUG, "refused the container runtime", "method", method->name, "reason", err->text);
        tess_ttrpc_refuse(session->link, request->stream, TESS_RPC_UNKNOWN, err->text);
        return 0;
    }
    tess_ttrpc_refuse(session->link, request->stream, TESS_RPC_UNIMPLEMENTED, "no such method");
    return 0;
}

static int on_registered(TESS_UNUSED void *context, const char *refusal, struct tess_error *err)
{
    return refusal ? tess_fail(err, -EPERM, "it refused to register the plugin: %.300s", refusal) : 0;
}

static void on_closed(void *context, const struct tess_error *why)
{
    struct tess_nri_session *session = context;
    session->ended(session->context, why);
}

static void on_handshake_tick(void *context)
{
    struct tess_nri_session *session = context;
    int64_t now = tess_monotonic_now();
    if (session->list.length == 0 && !tess_ttrpc_has_input(session->link))
        session->quiet_at = now;
    if (now - session->connected_at < HANDSHAKE_TIMEOUT)
        tess_timer_start(&session->handshake, HANDSHAKE_TICK);
    else
        on_closed(session, &(struct tess_error){ -ETIMEDOUT, "it has not sent its list of containers" });
}

struct tess_nri_session *tess_nri_session_new(struct event_base *loop, int fd,
                                              const struct tess_nri_handlers *handlers,
                                              void (*ended)(void *context, const struct tess_error *why),
                                              void *context)
{
    struct tess_nri_session *session = TESS_NEW(struct tess_nri_session);
    *session = (struct tess_nri_session){
        .link = tess_ttrpc_new(loop, fd,
                               (struct tess_ttrpc_handlers){ on_request, on_registered, on_closed, session }),
        .handlers = handlers,
        .ended = ended,
        .context = context,
        .request_timeout = DEFAULT_REQUEST_TIMEOUT,
    };
    session->connected_at = session->quiet_at = tess_monotonic_now();
    tess_timer_init(&session->handshake, loop, on_handshake_tick, session);
    tess_timer_start(&session->handshake, HANDSHAKE_TICK);

    NriRegistration registration = NRI_REGISTRATION__INIT;
    registration.name = (char *)TESS_NRI_PLUGIN_NAME;
    registration.index = (char *)PLUGIN_INDEX;
    tess_ttrpc_call(session->link, RUNTIME_SERVICE, "RegisterPlugin", &registration);
    return session;
}

bool tess_nri_session_is_synchronized(const struct tess_nri_session *session)
{
    return session->is_synchronized;
}

void tess_nri_session_free(struct tess_nri_session *session)
{
    if (!session)
        return;
    tess_ttrpc_free(session->link);
    tess_timer_stop(&session->handshake);
    tess_buffer_free(&session->list);
    free(session);
}
