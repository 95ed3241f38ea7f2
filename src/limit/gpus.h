/* gpus.h: the GPUs that this process has met, and what the limit file now says of each. Any thread may
 * call. */
#pragma once

#include "limit/limit_file.h"

/* Lives as long as the process. */
struct tess_gpu {
    struct cu_uuid uuid;
    struct tess_ledger_gpu *_Atomic entry; /* NULL until there has been a usable ledger */
    _Atomic uint64_t request, allowed, limit;
    atomic_bool usable; /* the limit file and the ledger are both sound */

    /* The file is read again when what is held passes the first, or the time the second. */
    _Atomic uint64_t trusted_up_to;
    _Atomic int64_t trusted_until;
};

/* NULL only if the process has met an absurd number of GPUs. The limits have been read at least once. */
struct tess_gpu *tess_gpu_by_uuid(const struct cu_uuid *uuid);

/* Reads the limit file and brings every GPU up to date. */
void tess_limits_refresh(void);
struct tess_settings tess_limits_settings(void); /* as last read */

void tess_limits_after_fork(void);
