/* books.h: what this process was charged for each thing that it holds, found again in constant time when the
 * thing is freed. Any thread may call.
 *
 * Remove a record before asking the driver to free the thing, and put it back if that fails: once the driver
 * has freed it, another thread may be given the same address. */
#pragma once

#include "limit/gpus.h"

enum tess_thing {
    TESS_NOTHING,
    TESS_MEMORY_BLOCK, /* by address. Owner: the context that takes it along when it ends, or NULL */
    TESS_POOL_BLOCK,   /* by address. Owner: its cache, which is charged in its place */
    TESS_ARRAY,        /* by handle. Owner: its context */
    TESS_VMM_HANDLE,   /* Owner: the allocation */
    TESS_VMM_MAPPING,  /* by address; bytes is its length. Owner: the allocation, or NULL for one that is not
                          charged */
    TESS_GRAPH,        /* by handle. Owner: the memory that it needs */
};

struct tess_record {
    uint64_t key;
    uint64_t bytes;
    enum tess_thing thing;
    struct tess_gpu *gpu;
    void *owner;
};

/* Returns a record that has been superseded by one with the same key, and which the driver must therefore
 * have freed unseen; usually TESS_NOTHING. If there is no memory for a record it is lost, and its charge
 * stays. Both kinds of block share one space of keys. */
struct tess_record tess_books_put(struct tess_record record);
struct tess_record tess_books_get(enum tess_thing thing, uint64_t key); /* not for blocks */
struct tess_record tess_books_remove(enum tess_thing thing, uint64_t key);

/* A zeroed value is empty. The caller frees items. */
struct tess_records {
    struct tess_record *items;
    size_t count, capacity;
};

bool tess_records_add(struct tess_records *records, struct tess_record record); /* false if out of memory */

/* Moves out every record that matches. It visits them all. */
void tess_books_remove_all(bool (*matches)(const struct tess_record *, const void *), const void *argument,
                           struct tess_records *removed);

void tess_books_after_fork(void);
