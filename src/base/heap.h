/* heap.h: a priority queue whose items can also be removed from the middle. Each item embeds a link. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct tess_heap_link {
    size_t index;
};

struct tess_heap {
    bool (*before)(const struct tess_heap_link *a, const struct tess_heap_link *b);
    struct tess_heap_link **items; /* the first is the least; the rest are in no useful order */
    size_t count;
    size_t capacity;
};

/* An item's order must not change while it is in the heap. */
void tess_heap_push(struct tess_heap *heap, struct tess_heap_link *item);
void tess_heap_remove(struct tess_heap *heap, struct tess_heap_link *item);
void tess_heap_free(struct tess_heap *heap);

/* The struct that embeds a link. */
#define TESS_HEAP_ITEM(link, type, member) ((type *)((char *)(link)-offsetof(type, member)))
