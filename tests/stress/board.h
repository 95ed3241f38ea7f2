/* board.h: what the kill test's supervisor and its workers share, in a mapped file. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "base/quantity.h"

#define LIMIT_BYTES (2048 * TESS_MIB)
#define CONTEXT_BYTES (16 * TESS_MIB)
#define POOL_CHUNK_BYTES (2 * TESS_MIB)

enum {
    SEATS = 32,
    THREADS = 3,
    /* Where workers find the board, and a pipe that ends when the test does. */
    BOARD_FD = 100,
    LIFELINE_FD = 101,
};

enum kind {
    LINEAR,
    PITCHED,
    MANAGED,
    ARRAY,
    MAPPED,
    POOLED,
    CONTEXT,
    KINDS,
};

/* A seat has one worker at a time. Its counts run on from each to the next. */
struct seat {
    _Alignas(64) _Atomic uint64_t steps[THREADS];
    _Atomic uint64_t granted[KINDS], refused[KINDS];
    _Atomic uint64_t forks, execs;
    _Atomic bool in_call[THREADS];
    _Atomic bool left_heir;
};

struct board {
    struct seat seats[SEATS];
    _Atomic bool wants_heirs; /* each worker is to fork a child that outlives it */
};

/* Relaxed, so that keeping score gives ThreadSanitizer no ordering that the library lacks. */
#define SCORE(count) atomic_fetch_add_explicit(&(count), 1, memory_order_relaxed)
#define SHOW(flag, value) atomic_store_explicit(&(flag), (value), memory_order_relaxed)

_Noreturn void fail(const char *format, ...) TESS_PRINTF(1, 2);
struct board *board_map(void);
