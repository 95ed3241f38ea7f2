#include "limit/account.h"

#include "limit/caches.h"
#include "limit/host.h"
#include "limit/ledger.h"

enum {
    /* Reading the limit file costs many times what the rest of an allocation does, so it is trusted this far.
     */
    TRUSTED_GROWTH = 1 << 20,
    TRUSTED_MS = 10,

    /* For claims in the way that are about to be confirmed or withdrawn. One that outlasts these tries
     * belongs to a stopped process, and counts. */
    COLLISION_TRIES = 40,
    COLLISION_PAUSE_MICROS = 20,

    CARD_POLL_MICROS = 5000,
};

static void refresh_if_stale(struct tess_gpu *gpu, uint64_t total)
{
    int64_t now = tess_host_now();
    if (total < atomic_load(&gpu->trusted_up_to) && now < atomic_load(&gpu->trusted_until))
        return;
    tess_limits_refresh();
    atomic_store(&gpu->trusted_up_to, total + TRUSTED_GROWTH);
    atomic_store(&gpu->trusted_until, now + TRUSTED_MS);
}

static bool is_allowed(const struct tess_gpu *gpu, uint64_t bytes)
{
    return atomic_load(&gpu->usable) && bytes <= atomic_load(&gpu->allowed);
}

bool tess_try_take(struct tess_gpu *gpu, uint64_t bytes)
{
    if (bytes > TESS_MOST_BYTES || !is_allowed(gpu, bytes) || !tess_ledger_join())
        return false;
    struct tess_ledger_gpu *entry = atomic_load(&gpu->entry);
    for (unsigned tries = 1;; tries++) {
        /* Look first: a claim that is bound to fail would be in others' way for as long as we were stopped.
         */
        uint64_t total = tess_ledger_held(entry) + bytes;
        if (is_allowed(gpu, total))
            refresh_if_stale(gpu, total);
        if (!is_allowed(gpu, total) || tries > COLLISION_TRIES)
            return false;
        if (is_allowed(gpu, tess_ledger_claim(entry, bytes))) {
            tess_ledger_confirm(entry, bytes);
            return true;
        }
        tess_ledger_withdraw(entry, bytes);
        if (tries > 1)
            tess_ledger_reap(); /* the claim in the way may be a dead process's */
        tess_host_sleep((int64_t)COLLISION_PAUSE_MICROS * tries * (1 + (tess_ledger_slot() + tries) % 4));
    }
}

bool tess_take(struct tess_gpu *gpu, uint64_t bytes)
{
    if (tess_try_take(gpu, bytes))
        return true;
    tess_limits_refresh();
    tess_ledger_reap();
    tess_caches_recount();
    if (tess_try_take(gpu, bytes) || (tess_caches_trim(gpu) && tess_try_take(gpu, bytes)))
        return true;
    tess_count_refusal(gpu);
    return false;
}

void tess_count_refusal(struct tess_gpu *gpu)
{
    struct tess_ledger_gpu *entry = atomic_load(&gpu->entry);
    if (entry)
        atomic_fetch_add(&entry->refusals, 1);
}

bool tess_take_managed(struct tess_gpu *gpu, uint64_t *bytes)
{
    tess_limits_refresh();
    enum tess_managed_policy policy = tess_limits_settings().managed;
    if (policy == TESS_MANAGED_IGNORE)
        *bytes = 0;
    return policy == TESS_MANAGED_IGNORE
               ? atomic_load(&gpu->usable)
               : tess_take(gpu, policy == TESS_MANAGED_REFUSE ? UINT64_MAX : *bytes);
}

void tess_give(struct tess_gpu *gpu, uint64_t bytes)
{
    if (bytes > 0)
        tess_ledger_release(atomic_load(&gpu->entry), bytes);
}

void tess_take_regardless(struct tess_gpu *gpu, uint64_t bytes)
{
    struct tess_ledger_gpu *entry = atomic_load(&gpu->entry);
    tess_ledger_claim(entry, bytes);
    tess_ledger_confirm(entry, bytes);
}

static bool is_within_request(const struct tess_gpu *gpu, uint64_t uncharged)
{
    tess_limits_refresh();
    tess_ledger_reap();
    return atomic_load(&gpu->usable) && tess_ledger_join() && uncharged <= TESS_MOST_BYTES &&
           tess_ledger_held(atomic_load(&gpu->entry)) + uncharged <= atomic_load(&gpu->request);
}

bool tess_wait_for_card(struct tess_wait *wait, struct tess_gpu *gpu, uint64_t bytes, cu_result result)
{
    if (result != CU_OUT_OF_MEMORY && !wait->deadline)
        return false;
    if (!wait->deadline) {
        int64_t wait_ms =
            is_within_request(gpu, wait->uncharged) ? (int64_t)tess_limits_settings().wait_ms : 0;
        if (wait_ms == 0)
            return false;
        wait->deadline = tess_host_now() + wait_ms;
        wait->wanted = (int64_t)TESS_MAX(bytes, 1); /* the size of code is not known */
        tess_ledger_want(atomic_load(&gpu->entry), wait->wanted);
    }
    if (result != CU_OUT_OF_MEMORY || tess_host_now() > wait->deadline) {
        tess_ledger_want(atomic_load(&gpu->entry), -wait->wanted);
        return false;
    }
    tess_host_sleep(CARD_POLL_MICROS);
    return true;
}

static uint64_t room_under(uint64_t size, const struct tess_view *view)
{
    size = TESS_MIN(size, view->total);
    return size > view->used ? size - view->used : 0;
}

bool tess_view(struct tess_gpu *gpu, uint64_t card_total, uint64_t card_free, struct tess_view *view)
{
    tess_limits_refresh();
    uint64_t limit = atomic_load(&gpu->limit);
    bool usable = atomic_load(&gpu->usable);
    if (usable && limit == TESS_NO_LIMIT)
        return false;
    tess_caches_recount();
    tess_ledger_reap();
    struct tess_ledger_gpu *entry = atomic_load(&gpu->entry);
    uint64_t held = entry ? tess_ledger_held(entry) : 0;
    *view = (struct tess_view){ .total = TESS_MIN(limit, card_total) };
    view->used = TESS_MIN(held, view->total);
    if (!usable)
        return true;
    uint64_t allowed = room_under(atomic_load(&gpu->allowed), view);
    uint64_t guaranteed = tess_limits_settings().agent ? room_under(atomic_load(&gpu->request), view) : 0;
    view->free = TESS_MAX(TESS_MIN(allowed, card_free), guaranteed);
    return true;
}
