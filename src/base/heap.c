#include "base/heap.h"

#include "base/alloc.h"

static void put(struct tess_heap *heap, size_t index, struct tess_heap_link *item)
{
    heap->items[index] = item;
    item->index = index;
}

/* Moves a hole up or down until the item belongs in it. */
static void fill_hole(struct tess_heap *heap, size_t hole, struct tess_heap_link *item)
{
    for (; hole > 0 && heap->before(item, heap->items[(hole - 1) / 2]); hole = (hole - 1) / 2)
        put(heap, hole, heap->items[(hole - 1) / 2]);
    for (size_t child; (child = 2 * hole + 1) < heap->count; hole = child) {
        if (child + 1 < heap->count && heap->before(heap->items[child + 1], heap->items[child]))
            child++;
        if (!heap->before(heap->items[child], item))
            break;
        put(heap, hole, heap->items[child]);
    }
    put(heap, hole, item);
}

void tess_heap_push(struct tess_heap *heap, struct tess_heap_link *item)
{
    if (heap->count == heap->capacity) {
        heap->capacity = heap->capacity * 2 + 1;
        heap->items = tess_resize(heap->items, heap->capacity, sizeof *heap->items);
    }
    fill_hole(heap, heap->count++, item);
}

void tess_heap_remove(struct tess_heap *heap, struct tess_heap_link *item)
{
    struct tess_heap_link *last = heap->items[--heap->count];
    if (last != item)
        fill_hole(heap, item->index, last);
}

void tess_heap_free(struct tess_heap *heap)
{
    free(heap->items);
    *heap = (struct tess_heap){ .before = heap->before };
}
