/* ledger.h: this process's view of the ledger that it shares with the others under its limit.
 * docs/limit-files.md explains why it survives SIGKILL at any instruction. Any thread may call. */
#pragma once

#include <stdbool.h>

#include "limit/cuda_abi.h"
#include "limit/format.h"

/* Maps the ledger, unless one is mapped already. Each of these says what is wrong if it fails. */
bool tess_ledger_open(const char *path);
struct tess_ledger_gpu *tess_ledger_gpu(const struct cu_uuid *uuid);

/* Takes a slot, if the process has none. The next four need one. */
bool tess_ledger_join(void);

/* A claim is the first step of an allocation. It returns the sum of all claims, its own included, and must be
 * followed by tess_ledger_confirm() or tess_ledger_withdraw(). */
uint64_t tess_ledger_claim(struct tess_ledger_gpu *gpu, uint64_t bytes);
void tess_ledger_confirm(struct tess_ledger_gpu *gpu, uint64_t bytes);
void tess_ledger_withdraw(struct tess_ledger_gpu *gpu, uint64_t bytes);
void tess_ledger_release(struct tess_ledger_gpu *gpu, uint64_t bytes);

/* Shows, or with a negative amount stops showing, that the process waits for the card. */
void tess_ledger_want(struct tess_ledger_gpu *gpu, int64_t bytes);

/* By all processes, dead ones included until they are reaped. */
uint64_t tess_ledger_held(const struct tess_ledger_gpu *gpu);
void tess_ledger_reap(void);

/* Visits the processes that hold memory on the GPU, from a cursor of 0. */
bool tess_ledger_next_holder(const struct tess_ledger_gpu *gpu, size_t *cursor, unsigned *pid,
                             uint64_t *bytes);

/* A number that differs between the live processes, to break ties with. */
unsigned tess_ledger_slot(void);

void tess_ledger_before_fork(void);
void tess_ledger_after_fork(bool in_child);
