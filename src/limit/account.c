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

#define FAST_PATH static inline __attribute__((always_inline))
#define SLOW_PATH static __attribute__((noinline))

FAST_PATH void refresh_if_stale(struct tess_gpu *gpu, uint64_t total)
{
    int64_t now = tess_host_now();
    if (total < atomic_load(&gpu->trusted_up_to) && now < atomic_load(&gpu->trusted_until))
        return;
    tess_limits_refresh();
    atomic_store(&gpu->trusted_up_to, total + TRUSTED_GROWTH);
    atomic_store(&gpu->trusted_until, now + TRUSTED_MS);
}

static bool fits(const struct tess_gpu *gpu, uint64_t bytes, const _Atomic uint64_t *most)
{
    return atomic_load(&gpu->usable) && bytes <= atomic_load(most);
}

/* The bound is one of the GPU's own, which a refresh on the way may change. */
FAST_PATH bool take_within(struct tess_gpu *gpu, uint64_t bytes, const _Atomic uint64_t *most)
{
    if (bytes > TESS_MOST_BYTES || !fits(gpu, bytes, most) || !tess_ledger_join())
        return false;
    struct tess_ledger_gpu *entry = atomic_load(&gpu->entry);
    for (unsigned tries = 1;; tries++) {
        /* Look first: a claim that is bound to fail would be in others' way for as long as we were stopped.
         */
        uint64_t total = tess_ledger_held(entry) + bytes;
        if (fits(gpu, total, most))
            refresh_if_stale(gpu, total);
        if (!fits(gpu, total, most) || tries > COLLISION_TRIES)
            return false;
        if (fits(gpu, tess_ledger_claim(entry, bytes), most)) {
            tess_ledger_confirm(entry, bytes);
            return true;
        }
        tess_ledger_withdraw(entry, bytes);
        if (tries > 1)
            tess_ledger_reap(); /* the claim in the way may be a dead process's */
        tess_host_sleep((int64_t)COLLISION_PAUSE_MICROS * tries * (1 + (tess_ledger_slot() + tries) % 4));
    }
}

/* Whether or not it reaches into what is lent out. */
SLOW_PATH bool take_allowed(struct tess_gpu *gpu, uint64_t bytes)
{
    return take_within(gpu, bytes, &gpu->allowed);
}

bool tess_try_take(struct tess_gpu *gpu, uint64_t bytes)
{
    return take_within(gpu, bytes, &gpu->unasked) || (bytes == 0 && take_allowed(gpu, 0));
}

static bool reaches_into_loan(const struct tess_gpu *gpu)
{
    return atomic_load(&gpu->usable) && atomic_load(&gpu->lent_out) &&
           tess_ledger_held(atomic_load(&gpu->entry)) > atomic_load(&gpu->unasked);
}

/* If the driver found the card full it would end a borrower of its own choosing, so the writer of the limit
 * file gets the first chance. The bytes are already charged. */
static void ask_for_loan_back(struct tess_gpu *gpu, uint64_t bytes)
{
    struct tess_ledger_gpu *entry = atomic_load(&gpu->entry);
    if (!reaches_into_loan(gpu) || tess_ledger_held(entry) > atomic_load(&gpu->request))
        return;
    int64_t deadline = tess_host_now() + (int64_t)tess_limits_settings().wait_ms;
    tess_ledger_want(entry, (int64_t)bytes);
    while (reaches_into_loan(gpu) && tess_host_now() < deadline) {
        tess_host_sleep(CARD_POLL_MICROS);
        tess_limits_refresh();
    }
    if (reaches_into_loan(gpu)) {
        atomic_store(&gpu->unanswered, atomic_load(&gpu->lent_out));
        tess_limits_refresh();
    }
    tess_ledger_want(entry, -(int64_t)bytes);
}

SLOW_PATH bool take_with_effort(struct tess_gpu *gpu, uint64_t bytes, bool needs_card)
{
    tess_limits_refresh();
    tess_ledger_reap();
    tess_caches_recount();
    if (tess_try_take(gpu, bytes) || (tess_caches_trim(gpu) && tess_try_take(gpu, bytes)))
        return true;
    if (!take_allowed(gpu, bytes)) {
        tess_count_refusal(gpu);
        return false;
    }
    if (needs_card)
        ask_for_loan_back(gpu, bytes);
    return true;
}

bool tess_take(struct tess_gpu *gpu, uint64_t bytes)
{
    return tess_try_take(gpu, bytes) || take_with_effort(gpu, bytes, true);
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
    if (policy == TESS_MANAGED_IGNORE) {
        *bytes = 0;
        return atomic_load(&gpu->usable);
    }
    uint64_t charge = policy == TESS_MANAGED_REFUSE ? UINT64_MAX : *bytes;
    return take_allowed(gpu, charge) || take_with_effort(gpu, charge, false);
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

static uint64_t room_under(uint64_t size, uint64_t held, const struct tess_view *view)
{
    return TESS_MIN(size - TESS_MIN(held, size), view->total - view->used);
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
    int64_t charged = (int64_t)TESS_MIN(held, TESS_MOST_BYTES) + atomic_load(&gpu->correction);
    view->used = TESS_MIN((uint64_t)TESS_MAX(charged, 0), view->total);
    if (!usable)
        return true;
    uint64_t allowed = room_under(atomic_load(&gpu->allowed), held, view);
    uint64_t guaranteed =
        tess_limits_settings().agent ? room_under(atomic_load(&gpu->request), held, view) : 0;
    view->free = TESS_MAX(TESS_MIN(allowed, card_free), guaranteed);
    return true;
}
