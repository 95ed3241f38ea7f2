/* gpus.h: the GPUs that this process has met, and what the limit file now says of each. Any thread may
 * call. */
#pragma once

#include "limit/limit_file.h"

/* Lives as long as the process. */
struct tess_gpu {
    struct cu_uuid uuid;
    struct tess_ledger_gpu *_Atomic entry; /* NULL until there has been a usable ledger */
    _Atomic uint64_t limit;
    _Atomic int64_t correction;
    /* What the ledger may hold, so the correction is already taken off. */
    _Atomic uint64_t request, allowed;
    _Atomic uint64_t unasked; /* the same as allowed, or less while the top of the request is lent out */
    _Atomic uint64_t lent_out;
    _Atomic uint64_t unanswered; /* a lent_out that was asked for in vain, and is not asked for again */
    atomic_bool usable;          /* the limit file and the ledger are both sound */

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
