#include "limit/holdings.h"

#include <stdlib.h>

#include "limit/account.h"
#include "limit/caches.h"
#include "limit/vmm.h"

static void let_go(struct tess_record record)
{
    switch (record.thing) {
    case TESS_ARRAY:
        tess_vmm_array_ended(record.key);
        tess_give(record.gpu, record.bytes);
        break;
    case TESS_MEMORY_BLOCK:
        tess_give(record.gpu, record.bytes);
        break;
    case TESS_POOL_BLOCK:
        tess_cache_block_freed(record.owner, record.bytes);
        break;
    case TESS_VMM_MAPPING:
        tess_vmm_drop(record.owner);
        break;
    case TESS_GRAPH:
        free(record.owner);
        break;
    case TESS_VMM_HANDLE: /* its references decide when it ends */
    case TESS_NOTHING:
        break;
    }
}

cu_result tess_holding_begin(cu_result result, struct tess_record record)
{
    let_go(result == CU_OK ? tess_books_put(record) : record);
    return result;
}

cu_result tess_holding_end(cu_result result, struct tess_record record)
{
    if (record.thing != TESS_NOTHING)
        let_go(result == CU_OK ? record : tess_books_put(record));
    return result;
}

static bool belongs_to(const struct tess_record *record, const void *context)
{
    return (record->thing == TESS_MEMORY_BLOCK || record->thing == TESS_ARRAY) && record->owner == context;
}

void tess_holdings_end_with(cu_handle context)
{
    struct tess_records ended = { 0 };
    if (context)
        tess_books_remove_all(belongs_to, context, &ended);
    for (size_t i = 0; i < ended.count; i++)
        let_go(ended.items[i]);
    free(ended.items);
}
