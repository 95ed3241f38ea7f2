/* control.h: all that is known of nvidia-cuda-mps-control's command lines and output. It needs no event loop,
 * so gpu-check builds it alone. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "gpu/mps_uses.h"

#define TESS_MPS_PROGRAM "nvidia-cuda-mps-control"

struct tess_mps_control {
    int protocol;
    char *program; /* a path, from tess_mps_find_program() */
    const char *pipe_folder, *log_folder;
    const char *config_file;    /* for protocol 3 */
    const char *library_folder; /* searched first by its loader; or NULL */
};

int tess_mps_protocol_of(const char *driver_version);

/* `wanted` and `driver_root` may be NULL. The caller frees the result. */
int tess_mps_find_program(const char *wanted, const char *driver_root, char **program,
                          struct tess_error *err);

/* Protocol 3's configuration, with a namespace for each cap among those uses. The caller frees it. */
char *tess_mps_config(const struct tess_mps_uses *uses);

/* Drivers differ in how they spell multi-user mode, and old ones lack it, so there are several ways to start.
 * Try each, from 0, until the daemon stays. */
int tess_mps_count_ways(const struct tess_mps_control *control);
bool tess_mps_way_is_multi_user(const struct tess_mps_control *control, int way);

/* The daemon leads a session of its own. It waits for a byte on `gate`, and gives up if that is closed first,
 * so that it cannot run before the caller has recorded it. */
int tess_mps_start_daemon(const struct tess_mps_control *control, int way, pid_t *pid, int *gate,
                          struct tess_error *err);

struct tess_mps_command {
    char line[128];
};

/* Protocol 3 lists all clients at once, and ignores `server`. Classic MPS lists them by server. */
struct tess_mps_command tess_mps_list_servers(void);
struct tess_mps_command tess_mps_list_clients(int protocol, int32_t server);
struct tess_mps_command tess_mps_end_client(int protocol, int32_t server, int32_t client);
struct tess_mps_command tess_mps_make_namespace(int compute_percent);
struct tess_mps_command tess_mps_cap_namespace(int compute_percent);
struct tess_mps_command tess_mps_quit(int protocol);

/* Once the process has ended, pass `output` and its wait status to tess_mps_finish_command(). That closes
 * `output`, and puts what a failed command printed into the error. */
int tess_mps_start_command(const struct tess_mps_control *control, struct tess_mps_command command,
                           pid_t *pid, int *output, struct tess_error *err);
int tess_mps_finish_command(int output, int status, struct tess_buffer *text, struct tess_error *err);

/* The pid that starts the next line of a list, or 0 at the end. */
int32_t tess_mps_next_pid(const char **text);
