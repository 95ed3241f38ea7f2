/* folders.h: each limited container's files, under the run folder.
 *
 *     containers/ID/record    what the next agent must know that the container's stamp cannot say
 *     containers/ID/shown/    mounted read-only at /etc/tessera-limit: the limit file, and the ledger, which
 *                             is mounted over itself writable, so the container can add or rename nothing */
#pragma once

#include "agent/state.h"

#define TESS_LEDGER_PATH TESS_LIMIT_FOLDER "/ledger"

/* With a new ledger. The edits mount it, and preload the library. */
int tess_folder_make(const struct tess_workload *workload, struct tess_edits *edits, struct tess_error *err);
void tess_folder_remove(const struct tess_agent *agent, const char *id);
void tess_folders_sweep(const struct tess_agent *agent); /* those of containers that are gone */

/* On the host. The caller frees them. */
char *tess_limit_file_path(const struct tess_workload *workload);
char *tess_ledger_path(const struct tess_workload *workload);

int tess_record_write(struct tess_workload *workload, struct tess_error *err);
int tess_record_read(struct tess_workload *workload, struct tess_error *err); /* once it has its stakes */
