/* An allocation node gets its address when it is made, and nodes that are never alive together share
 * addresses. So what a graph needs is the union of its nodes' address ranges, not their sum. */
#include "limit/graph_needs.h"

#include <stdlib.h>

#include "limit/books.h"
#include "limit/driver.h"
#include "limit/host.h"

enum {
    DEEPEST_CHILD = 32
};

static bool collect(cu_handle graph, int depth, struct tess_records *ranges, struct tess_graph_needs *needs);

static struct tess_graph_need *need_on(struct tess_graph_needs *needs, const struct tess_place *place)
{
    for (size_t i = 0; i < needs->count; i++)
        if (needs->items[i].place.gpu == place->gpu)
            return &needs->items[i];
    if (needs->count == TESS_COUNT(needs->items))
        return NULL;
    needs->items[needs->count].place = *place;
    return &needs->items[needs->count++];
}

static bool collect_node(cu_handle node, int depth, struct tess_records *ranges,
                         struct tess_graph_needs *needs)
{
    int type = 0;
    cu_handle child = NULL;
    if (REAL(cuGraphNodeGetType)(node, &type) != CU_OK)
        return false;
    if (type == CU_NODE_CHILD_GRAPH)
        return depth < DEEPEST_CHILD && REAL(cuGraphChildGraphNodeGetGraph)(node, &child) == CU_OK &&
               collect(child, depth + 1, ranges, needs);
    if (type != CU_NODE_ALLOCATION)
        return true;
    struct cu_allocation_node allocation = { 0 };
    struct tess_place place;
    if (REAL(cuGraphMemAllocNodeGetParams)(node, &allocation) != CU_OK)
        return false;
    if (allocation.kind.location.type != CU_LOCATION_DEVICE)
        return true;
    struct tess_graph_need *need =
        tess_place_of_device(allocation.kind.location.id, &place) == CU_OK ? need_on(needs, &place) : NULL;
    return need && tess_records_add(
                       ranges, (struct tess_record){ .key = allocation.address,
                                                     .bytes = TESS_MIN(allocation.bytes, TESS_MOST_BYTES),
                                                     .owner = need });
}

static bool collect(cu_handle graph, int depth, struct tess_records *ranges, struct tess_graph_needs *needs)
{
    size_t count = 0;
    if (REAL(cuGraphGetNodes)(graph, NULL, &count) != CU_OK)
        return false;
    if (count == 0)
        return true;
    cu_handle *nodes = calloc(count, sizeof *nodes);
    bool read = nodes && REAL(cuGraphGetNodes)(graph, nodes, &count) == CU_OK;
    for (size_t i = 0; read && i < count; i++)
        read = collect_node(nodes[i], depth, ranges, needs);
    free(nodes);
    return read;
}

static int by_address(const void *a, const void *b)
{
    return TESS_COMPARE(((const struct tess_record *)a)->key, ((const struct tess_record *)b)->key);
}

static void add_union(struct tess_records *ranges)
{
    if (ranges->count > 0)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, by_address);
    uint64_t covered_to = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const struct tess_record *range = &ranges->items[i];
        uint64_t start = TESS_MAX(range->key, covered_to), end = range->key + range->bytes;
        if (end > start)
            ((struct tess_graph_need *)range->owner)->bytes += end - start;
        covered_to = TESS_MAX(covered_to, end);
    }
}

bool tess_graph_needs_find(cu_handle graph, struct tess_graph_needs **needs)
{
    struct tess_graph_needs *found = *needs = calloc(1, sizeof *found);
    if (!found)
        return false;
    struct tess_records ranges = { 0 };
    struct tess_place current;
    if (!collect(graph, 0, &ranges, found) && tess_place_of_thread(&current) == CU_OK)
        need_on(found, &current);
    add_union(&ranges);
    free(ranges.items);
    if (found->count == 0) {
        free(found);
        *needs = NULL;
    }
    return true;
}
