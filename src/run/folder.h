/* folder.h: the private folder that holds one run's limit file and ledger. */
#pragma once

#include "gpu/limit_files.h"

struct tess_run_folder {
    char *path, *limit_file, *ledger;
};

/* Uses the first place that works: $XDG_RUNTIME_DIR, /dev/shm, $TMPDIR, /tmp. A failure leaves nothing. */
int tess_run_folder_make(const struct tess_limits *limits, struct tess_run_folder *folder,
                         struct tess_error *err);
void tess_run_folder_remove(struct tess_run_folder *folder); /* and frees it; accepts a zeroed one */
