/* guarded_card.h: a card of 10,000 MiB for the guard's tests, which give sizes in MiB. */
#pragma once

#include "base/clock.h"
#include "check.h"
#include "core/guard.h"

#define MIB (INT64_C(1) << 20)
#define UNKNOWN TESS_GUARD_UNKNOWN

enum {
    CAPACITY = 10000,
    CONTEXT = 256,
    MARGIN = 128,
    STRIKES = 3,
    MOST_GUESTS = 6,
};

static const struct tess_guard_rules rules = { MARGIN * MIB, STRIKES, CONTEXT *MIB };

struct card {
    struct tess_guest guests[MOST_GUESTS];
    struct tess_guest *listed[MOST_GUESTS];
    size_t count;
    int64_t strangers; /* MiB */
    bool hides_free;
    int64_t now;
};

/* As NVML and an honest ledger would have it. */
static inline void use(struct tess_guest *guest, int64_t mib)
{
    guest->used = guest->held = mib * MIB;
    guest->processes = guest->holders = mib > 0;
}

static inline void want(struct tess_guest *guest, int64_t mib)
{
    guest->wanted = mib * MIB;
    guest->held = TESS_MAX(guest->used, 0) + guest->wanted;
}

static inline struct tess_guest *add_guest(struct card *card, int64_t request, int64_t limit, int64_t used)
{
    struct tess_guest *guest = card->listed[card->count] = &card->guests[card->count];
    card->count++;
    *guest = tess_guest_init(request * MIB, limit * MIB);
    use(guest, used);
    return guest;
}

static inline struct tess_guarded_card guarded(const struct card *card)
{
    int64_t free = (CAPACITY - card->strangers) * MIB;
    for (size_t i = 0; i < card->count; i++)
        free -= TESS_MAX(card->guests[i].used, 0);
    return (struct tess_guarded_card){ CAPACITY * MIB, card->hides_free ? UNKNOWN : free, card->listed,
                                       card->count };
}

static inline void judge_after(struct card *card, int64_t time, bool regular)
{
    card->now += time;
    struct tess_guarded_card sample = guarded(card);
    tess_guard_judge(&rules, &sample, regular, card->now);
}

static inline void sample(struct card *card, int times)
{
    for (int i = 0; i < times; i++)
        judge_after(card, 2 * TESS_SECOND, true);
}

static inline void extra_sample(struct card *card)
{
    judge_after(card, 250 * TESS_MILLISECOND, false);
}
