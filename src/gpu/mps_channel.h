/* mps_channel.h: what an agent and `tessera mps` say to each other. The two are upgraded apart, so each
 * message is a line of JSON, and what a reader does not know it passes over. */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "gpu/mps_uses.h"

enum {
    TESS_MPS_MAX_PIDS = 4096,
    TESS_MPS_PATH_SIZE = 256,
};

/* From the agent. */
struct tess_mps_wish {
    struct tess_mps_uses uses;
    bool release_driver;
};

/* From the supervisor: at once, and then whenever it changes. */
struct tess_mps_report {
    int protocol;
    bool running;
    uint64_t restarts;
    struct tess_mps_uses served; /* of those wished for */
    char problem[1024];
    char pipe_folder[TESS_MPS_PATH_SIZE];
    char shm_folder[TESS_MPS_PATH_SIZE];
};

/* Each gives a line for the caller to free. An "end" is answered by an "ended" with the same id. */
char *tess_mps_wish_line(const struct tess_mps_wish *wish);
char *tess_mps_report_line(const struct tess_mps_report *report);
char *tess_mps_end_line(uint64_t id, const int32_t *pids, size_t count);
char *tess_mps_ended_line(uint64_t id);

/* Each is false if the message is of another kind. */
bool tess_mps_read_wish(yyjson_val *message, struct tess_mps_wish *wish);
bool tess_mps_read_report(yyjson_val *message, struct tess_mps_report *report);
bool tess_mps_read_end(yyjson_val *message, uint64_t *id, int32_t pids[TESS_MPS_MAX_PIDS], size_t *count);
bool tess_mps_read_ended(yyjson_val *message, uint64_t *id);

struct tess_mps_channel;

/* Takes the socket. closed() comes when the other end goes or sends something that is no message; it alone
 * may free the channel, and must. */
struct tess_mps_channel *tess_mps_channel_new(struct event_base *loop, int fd,
                                              void (*received)(void *context, yyjson_val *message),
                                              void (*closed)(void *context), void *context);
void tess_mps_channel_free(struct tess_mps_channel *channel); /* accepts NULL */
void tess_mps_channel_send(struct tess_mps_channel *channel, const char *line);
