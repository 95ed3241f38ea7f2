/* The process that makes the NVML worker's calls. One thread answers requests; another sleeps in the driver
 * until there is an Xid. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "gpu/driver_files.h"
#include "gpu/nvml_messages.h"
#include "gpu/nvml_worker.h"

#define PARENT STDIN_FILENO
#define XID_WAIT_MS 30000

/* NVML may not see that a card is back until it starts again. */
#define TROUBLE_RETRY (60 * TESS_SECOND)

struct slot {
    bool is_found, is_troubled, in_mig_mode;
    size_t place; /* in the discovery */
    uint64_t since;
};

struct child {
    struct tess_nvml *nvml;
    int64_t started;
    unsigned count;
    struct slot slots[TESS_NVML_MAX_CARDS]; /* by NVML's index */
};

/* Ending never goes through nvmlShutdown() or exit handlers, which may hang as any call may. */
static void send_reply(const struct nvml_reply *reply, size_t size)
{
    while (send(PARENT, reply, size, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            _exit(EXIT_FAILURE);
}

static void send_error(enum nvml_reply_kind kind, const struct tess_error *err)
{
    struct nvml_reply reply = { .kind = kind, .error = *err };
    send_reply(&reply, NVML_REPLY_THROUGH(error));
}

static _Noreturn void give_up(const struct tess_error *err)
{
    send_error(REPLY_FAILURE, err);
    _exit(EXIT_FAILURE);
}

static void *relay_xids(void *context)
{
    const struct child *child = context;
    for (;;) {
        struct tess_error err = { 0 };
        struct nvml_reply reply = { .kind = REPLY_XID };
        unsigned index = 0;
        int status = tess_nvml_wait_for_xid(child->nvml, XID_WAIT_MS, &index, &reply.xid, &err);
        if (status == 0) {
            reply.card = child->slots[index].place;
            send_reply(&reply, NVML_REPLY_THROUGH(xid));
        } else { /* while a card is lost the wait may fail at once; samples tell of that */
            poll(NULL, 0, status == -ETIMEDOUT ? 10 : 1000);
        }
    }
    return NULL;
}

static unsigned count_cards(const struct child *child)
{
    struct tess_error err = { 0 };
    unsigned count = 0;
    if (tess_nvml_count_cards(child->nvml, &count, &err) < 0)
        give_up(&err);
    return TESS_MIN(count, TESS_NVML_MAX_CARDS);
}

/* Xids are asked for before anyone hears of a card, and relayed only afterwards. */
static void discover(struct child *child)
{
    struct tess_error err = { 0 };
    struct nvml_reply reply = { .kind = REPLY_DISCOVERY };
    if (tess_nvml_read_version(child->nvml, reply.discovery.version, &err) < 0)
        give_up(&err);
    child->count = count_cards(child);
    bool watching = false;
    for (unsigned i = 0; i < child->count; i++) {
        struct tess_found_card *found = &reply.discovery.cards[reply.discovery.count];
        if (tess_nvml_discover_card(child->nvml, i, found, &err) < 0) {
            child->slots[i].is_troubled = err.code == -ENODEV || err.code == -EIO || err.code == -ETIMEDOUT;
            send_error(REPLY_WARNING, &err);
            continue;
        }
        child->slots[i] = (struct slot){ .is_found = true,
                                         .in_mig_mode = found->in_mig_mode,
                                         .place = reply.discovery.count++ };
        if (tess_nvml_watch_card(child->nvml, i, &err) == 0) {
            watching = true;
        } else {
            tess_error_prefix(&err, "GPU %u", i);
            send_error(REPLY_WARNING, &err);
        }
    }
    send_reply(&reply, NVML_REPLY_THROUGH(discovery));
    pthread_t thread;
    int error = watching ? pthread_create(&thread, NULL, relay_xids, child) : 0;
    if (error) {
        tess_error_set(&err, -error, "cannot start a thread: %s", strerror(error));
        give_up(&err);
    }
}

/* Returns whether the card is no longer as it was discovered. */
static bool sample_card(struct child *child, unsigned index)
{
    struct slot *slot = &child->slots[index];
    struct nvml_reply reply;
    reply.kind = REPLY_CARD_SAMPLE;
    reply.card = slot->place;
    struct tess_card_sample *figures = &reply.sample.figures;
    tess_nvml_sample_card(child->nvml, index, &slot->since, figures);
    bool was_troubled = slot->is_troubled;
    slot->is_troubled = figures->condition != TESS_CARD_ANSWERS;
    if (slot->is_troubled)
        count_cards(child); /* if it is the driver that has just gone, that is no fault of the card's */
    size_t size = figures->process_count * sizeof *figures->processes;
    if (size > 0)
        memcpy(reply.sample.processes, figures->processes, size);
    send_reply(&reply, offsetof(struct nvml_reply, sample.processes) + size);
    return !slot->is_troubled &&
           (was_troubled || tess_nvml_is_in_mig_mode(child->nvml, index) != slot->in_mig_mode);
}

static void sample(struct child *child)
{
    bool is_stale = count_cards(child) != child->count;
    for (unsigned i = 0; i < child->count; i++) {
        struct tess_nvml_card card;
        struct tess_error err;
        if (child->slots[i].is_found)
            is_stale |= sample_card(child, i);
        else if (child->slots[i].is_troubled)
            is_stale |= tess_nvml_read_card(child->nvml, i, &card, &err) == 0;
        is_stale |= child->slots[i].is_troubled && tess_monotonic_now() > child->started + TROUBLE_RETRY;
    }
    struct nvml_reply reply = { .kind = REPLY_SAMPLE_END, .is_stale = is_stale };
    send_reply(&reply, NVML_REPLY_THROUGH(is_stale));
}

static void set_limit(const struct child *child, const struct nvml_request *request)
{
    struct tess_error err = { 0 };
    struct tess_cgroup_limit limit = { request->uuid, request->cgroup, request->soft_bytes,
                                       request->hard_bytes };
    tess_nvml_set_limit(child->nvml, &limit, &err);
    send_error(REPLY_LIMIT, &err);
}

static bool has_parent(void)
{
    int type = 0;
    struct pollfd link = { .fd = PARENT };
    return getsockopt(PARENT, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof type }) == 0 &&
           type == SOCK_SEQPACKET && poll(&link, 1, 0) == 0;
}

int tess_nvml_worker_main(int argc, char **argv)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!has_parent()) {
        fputs("tessera " TESS_NVML_WORKER_COMMAND ": only Tessera's own daemons can start this\n", stderr);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_NAME, "tessera-nvml");
    closefrom(STDERR_FILENO + 1);

    struct tess_error err = { 0 };
    struct child child = { .started = tess_monotonic_now() };
    tess_autofree char *library = tess_driver_library(argc > 1 ? argv[1] : NULL, TESS_NVML_LIBRARY);
    if (tess_nvml_open(library, &child.nvml, &err) < 0)
        give_up(&err);
    discover(&child);
    for (;;) {
        struct nvml_request request;
        ssize_t got = recv(PARENT, &request, sizeof request, 0);
        if (got == sizeof request && request.kind == ASK_SAMPLE)
            sample(&child);
        else if (got == sizeof request)
            set_limit(&child, &request);
        else if (got >= 0 || errno != EINTR)
            _exit(EXIT_SUCCESS);
    }
}
