/* folders.h: the files that the supervisor keeps, and those that MPS leaves. */
#pragma once

#include "base/json.h"
#include "mps/control.h"

/* Replaces the file in one step. */
int tess_mps_write_file(const char *path, const char *text, struct tess_error *err);
yyjson_doc *tess_mps_read_json(const char *path); /* NULL if it is missing or damaged */

/* Makes the folder, or marks it as ours. Since it gets emptied, one that holds files but has never had MPS or
 * us in it is refused. */
int tess_mps_claim_pipe_folder(const char *pipe_folder, struct tess_error *err);

/* Readies everything for a daemon that is to serve those uses. Gives -EADDRINUSE, and touches nothing, if
 * some other MPS answers in the pipe folder. */
int tess_mps_prepare_folders(const struct tess_mps_control *control, const struct tess_mps_uses *uses,
                             struct tess_error *err);

/* The kubelet makes a host folder for root alone, but clients of any uid create files in this one. */
int tess_mps_open_shm_to_all(struct tess_error *err);

/* Removes all but the folders, which containers may have mounted. */
void tess_mps_clear_pipes(const char *pipe_folder);

bool tess_mps_has_socket(const struct tess_mps_control *control, struct tess_mps_use use);

/* Fills `folder` with links to NVIDIA's libraries under that root, and to none of its others, such as a libc
 * that is not ours. False if there are none. */
bool tess_mps_link_libraries(const char *driver_root, const char *folder);

/* MPS logs every command, and the run folder is in memory, so a log that has grown large is emptied. */
void tess_mps_trim_logs(const char *log_folder);
