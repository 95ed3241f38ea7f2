/* mps_uses.h: the ways of being an MPS client, and the folder through which each reaches MPS. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define TESS_MPS_SERVER "shared"        /* protocol 3's server for clients that share SMs */
#define TESS_MPS_KEEPER ".tessera-keep" /* a file whose presence stops MPS from removing a mounted folder */

enum {
    TESS_MPS_MAX_PERCENT = 100
};

struct tess_mps_use {
    bool shares_sms;     /* false: it keeps its own context, and joins only so that its memory is accounted */
    int compute_percent; /* 0: no cap */
};

struct tess_mps_uses {
    bool accounting;
    bool sharing[TESS_MPS_MAX_PERCENT + 1]; /* by compute_percent */
};

/* -ENOTSUP or -EINVAL, with the cause, if that protocol has no such use. */
int tess_mps_check_use(int protocol, struct tess_mps_use use, struct tess_error *err);

/* A use that no protocol has is in no set. */
void tess_mps_uses_add(struct tess_mps_uses *uses, struct tess_mps_use use);
bool tess_mps_uses_have(const struct tess_mps_uses *uses, struct tess_mps_use use);
bool tess_mps_uses_any(const struct tess_mps_uses *uses);

struct tess_mps_namespace {
    char name[16];
};

struct tess_mps_namespace tess_mps_namespace(int compute_percent);

/* The caller frees it. */
char *tess_mps_folder(const char *pipe_folder, int protocol, struct tess_mps_use use);

/* Makes what is missing of that folder. Containers write in these folders, so no link is followed. */
int tess_mps_make_folder(const char *pipe_folder, int protocol, struct tess_mps_use use,
                         struct tess_error *err);
