/* Graphs that allocate. The driver backs their memory when they are uploaded or launched. What they will need
 * is taken in advance, and a launch is preceded by an upload, so that one that passes the limit is refused
 * before it runs. A graph with no allocation nodes goes straight to the driver. */
#include <stdlib.h>

#include "limit/account.h"
#include "limit/caches.h"
#include "limit/code.h"
#include "limit/driver.h"
#include "limit/graph_needs.h"
#include "limit/holdings.h"

static atomic_bool any_graph_allocates;

/* What has been taken in advance for one call. */
struct advance {
    struct tess_graph_needs *needs;
    size_t count; /* of the needs that have been paid for */
    struct tess_cache *caches[TESS_LIMIT_MAX_GPUS];
    uint64_t prepaid[TESS_LIMIT_MAX_GPUS];
};

static void give_back_rest(struct advance *advance)
{
    for (size_t i = 0; i < advance->count; i++)
        tess_give(advance->caches[i]->gpu, advance->prepaid[i]);
}

/* A graph that has run before is itself among those that the memory is in use for. */
static uint64_t expected_growth(struct advance *advance, size_t i)
{
    const struct tess_graph_need *need = &advance->needs->items[i];
    TESS_LOCKED_SCOPE(tess_caches_lock());
    const struct tess_cache *cache = advance->caches[i] = tess_cache_of_graphs(&need->place);
    if (!cache)
        return UINT64_MAX;
    uint64_t reusable = atomic_load(&advance->needs->has_run) ? cache->charged : tess_cache_idle_bytes(cache);
    return need->bytes - TESS_MIN(need->bytes, reusable);
}

static bool pay_in_advance(struct advance *advance)
{
    for (size_t i = 0; i < advance->needs->count; i++) {
        struct tess_gpu *gpu = advance->needs->items[i].place.gpu;
        uint64_t growth = expected_growth(advance, i);
        bool has_it_all = growth == 0 && atomic_load(&advance->needs->has_run);
        if (!has_it_all && !tess_try_take(gpu, growth)) {
            tess_caches_trim(gpu); /* first, since it changes what can be reused */
            growth = expected_growth(advance, i);
            if (!tess_take(gpu, growth))
                return false;
        }
        advance->prepaid[advance->count++] = growth;
    }
    return true;
}

/* Charges what the call really took. Returns the GPU whose limit that has passed, or NULL. */
static struct tess_gpu *settle(struct advance *advance)
{
    struct tess_gpu *overrun = NULL;
    for (size_t i = 0; i < advance->count; i++) {
        tess_lock(tess_caches_lock());
        bool overran = tess_cache_settle(advance->caches[i], &advance->prepaid[i]);
        tess_unlock(tess_caches_lock());
        if (overran && !tess_try_take(advance->caches[i]->gpu, 0))
            overrun = advance->caches[i]->gpu;
    }
    return overrun;
}

/* Making room trims graph memory too, what was just uploaded included. So only a second upload shows whether
 * it has helped. */
static cu_result upload(struct advance *advance, cu_handle executable, cu_handle stream)
{
    const struct tess_graph_need *first = &advance->needs->items[0];
    for (bool made_room = false;; made_room = true) {
        cu_result result = CU_OK;
        TESS_PATIENTLY(result, first->place.gpu, first->bytes, REAL(cuGraphUpload)(executable, stream));
        struct tess_gpu *overrun = settle(advance);
        if (!overrun)
            return result;
        tess_caches_shrink_back(overrun, stream);
        if (made_room) {
            tess_count_refusal(overrun);
            return CU_OUT_OF_MEMORY;
        }
        if (!tess_take(overrun, 0))
            return CU_OUT_OF_MEMORY;
    }
}

static cu_result run_allocating(struct tess_graph_needs *needs, cu_handle executable, cu_handle stream,
                                bool launch)
{
    tess_cleanup(give_back_rest) struct advance advance = { .needs = needs };
    if (!pay_in_advance(&advance))
        return CU_OUT_OF_MEMORY;
    const struct tess_graph_need *first = &needs->items[0];
    cu_result result = upload(&advance, executable, stream);
    if (launch && result != CU_OUT_OF_MEMORY) {
        TESS_PATIENTLY(result, first->place.gpu, first->bytes, REAL(cuGraphLaunch)(executable, stream));
        settle(&advance);
    }
    if (result == CU_OK)
        atomic_store(&needs->has_run, true);
    return result;
}

static struct tess_graph_needs *needs_of(cu_handle executable, cu_handle stream)
{
    if (!atomic_load(&any_graph_allocates))
        return NULL;
    struct tess_graph_needs *needs = tess_books_get(TESS_GRAPH, (uintptr_t)executable).owner;
    return needs && !tess_stream_is_capturing(stream) ? needs : NULL;
}

static cu_result run(tess_cuGraphLaunch_type *real, cu_handle executable, cu_handle stream,
                     cu_handle plain_stream, bool launch)
{
    struct tess_graph_needs *needs = needs_of(executable, plain_stream);
    return needs ? run_allocating(needs, executable, plain_stream, launch) : real(executable, stream);
}

cu_result cuGraphLaunch(cu_handle executable, cu_handle stream)
{
    return run(REAL(cuGraphLaunch), executable, stream, stream, true);
}

cu_result cuGraphLaunch_ptsz(cu_handle executable, cu_handle stream)
{
    return run(REAL(cuGraphLaunch_ptsz), executable, stream, tess_per_thread_stream(stream), true);
}

cu_result cuGraphUpload(cu_handle executable, cu_handle stream)
{
    return run(REAL(cuGraphUpload), executable, stream, stream, false);
}

cu_result cuGraphUpload_ptsz(cu_handle executable, cu_handle stream)
{
    return run(REAL(cuGraphUpload_ptsz), executable, stream, tess_per_thread_stream(stream), false);
}

cu_result cuGraphExecDestroy(cu_handle executable)
{
    struct tess_record record = tess_books_remove(TESS_GRAPH, (uintptr_t)executable);
    return tess_holding_end(REAL(cuGraphExecDestroy)(executable), record);
}

static cu_result note_instance(cu_result result, cu_handle *executable, cu_handle graph)
{
    if (result != CU_OK)
        return result;
    struct tess_graph_needs *needs = NULL;
    if (!tess_graph_needs_find(graph, &needs)) {
        REAL(cuGraphExecDestroy)(*executable);
        return CU_OUT_OF_MEMORY;
    }
    if (!needs) /* one that went with its context may have had the same handle */
        return tess_holding_end(CU_OK, tess_books_remove(TESS_GRAPH, (uintptr_t)*executable));
    atomic_store(&any_graph_allocates, true);
    return tess_holding_begin(
        CU_OK, (struct tess_record){ .key = (uintptr_t)*executable, .thing = TESS_GRAPH, .owner = needs });
}

cu_result cuGraphInstantiate(cu_handle *executable, cu_handle graph, cu_handle *failed_node, char *log,
                             size_t log_size)
{
    cu_result result = CU_OK;
    TESS_LOAD_PATIENTLY(result, REAL(cuGraphInstantiate)(executable, graph, failed_node, log, log_size));
    return note_instance(result, executable, graph);
}

cu_result cuGraphInstantiate_v2(cu_handle *executable, cu_handle graph, cu_handle *failed_node, char *log,
                                size_t log_size)
{
    cu_result result = CU_OK;
    TESS_LOAD_PATIENTLY(result, REAL(cuGraphInstantiate_v2)(executable, graph, failed_node, log, log_size));
    return note_instance(result, executable, graph);
}

cu_result cuGraphInstantiateWithFlags(cu_handle *executable, cu_handle graph, unsigned long long flags)
{
    cu_result result = CU_OK;
    TESS_LOAD_PATIENTLY(result, REAL(cuGraphInstantiateWithFlags)(executable, graph, flags));
    return note_instance(result, executable, graph);
}

/* An upload that is asked for along with instantiation is done as a step of its own, so that it can be
 * refused. */
static cu_result instantiate_then_upload(tess_cuGraphInstantiateWithParams_type *real, cu_handle *executable,
                                         cu_handle graph, struct cu_instantiation *how,
                                         cu_handle plain_stream)
{
    uint64_t flags = how->flags;
    how->flags &= ~(uint64_t)CU_INSTANTIATE_AND_UPLOAD;
    cu_result result = CU_OK;
    TESS_LOAD_PATIENTLY(result, real(executable, graph, how));
    how->flags = flags;
    result = note_instance(result, executable, graph);
    if (result != CU_OK || !(flags & CU_INSTANTIATE_AND_UPLOAD))
        return result;
    result = cuGraphUpload(*executable, plain_stream);
    if (result != CU_OK) {
        cuGraphExecDestroy(*executable);
        *executable = NULL;
        how->outcome = CU_INSTANTIATE_FAILED;
    }
    return result;
}

cu_result cuGraphInstantiateWithParams(cu_handle *executable, cu_handle graph, struct cu_instantiation *how)
{
    tess_cuGraphInstantiateWithParams_type *real = REAL(cuGraphInstantiateWithParams);
    return how ? instantiate_then_upload(real, executable, graph, how, how->upload_stream)
               : real(executable, graph, how);
}

cu_result cuGraphInstantiateWithParams_ptsz(cu_handle *executable, cu_handle graph,
                                            struct cu_instantiation *how)
{
    tess_cuGraphInstantiateWithParams_type *real = REAL(cuGraphInstantiateWithParams_ptsz);
    return how ? instantiate_then_upload(real, executable, graph, how,
                                         tess_per_thread_stream(how->upload_stream))
               : real(executable, graph, how);
}
