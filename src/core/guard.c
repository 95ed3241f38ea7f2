#include "core/guard.h"

#include "base/clock.h"
#include "base/macros.h"
#include "core/guard/parts.h"

/* NVML's list of processes and its free memory are not read at one instant, and the driver takes a moment to
 * free what a dead process held. */
#define IN_FLIGHT_TIME (2 * TESS_SECOND)

struct tess_guest tess_guest_init(int64_t request, int64_t limit)
{
    return (struct tess_guest){
        .request = request,
        .limit = limit,
        .ceiling = limit,
        .may_borrow = true,
        .may_be_stopped = true,
        .allowed = request,
    };
}

static struct tess_card_history card_history(const struct tess_guarded_card *card)
{
    for (size_t i = 0; i < card->guest_count; i++)
        if (card->guests[i]->history.is_sampled)
            return card->guests[i]->history.card;
    return (struct tess_card_history){ .free = TESS_GUARD_UNKNOWN, .strangers = card->capacity };
}

static struct tess_unlisted find_unlisted(const struct tess_guarded_card *card,
                                          struct tess_card_history *history, int64_t now)
{
    if (card->free < 0)
        return (struct tess_unlisted){ 0 };
    int64_t bytes = card->capacity - card->free;
    for (size_t i = 0; i < card->guest_count; i++)
        bytes -= TESS_MAX(card->guests[i]->used, 0);
    bytes = TESS_MAX(bytes, 0);
    if (!history->unexplained_since)
        history->unexplained_since = now;
    if (bytes <= history->strangers || now - history->unexplained_since >= IN_FLIGHT_TIME) {
        history->strangers = bytes;
        history->unexplained_since = 0;
    }
    return (struct tess_unlisted){ bytes, bytes - history->strangers };
}

static bool has_every_figure(const struct tess_guarded_card *card)
{
    for (size_t i = 0; i < card->guest_count; i++)
        if (!tess_guest_is_known(card->guests[i]))
            return false;
    return card->free >= 0;
}

/* The first strike brings a correction, so it is never the last. */
static void watch_for_overrun(const struct tess_guard_rules *rules, struct tess_guest *guest, bool regular)
{
    int enough = TESS_MAX(rules->strikes, 2);
    if (!tess_guest_is_known(guest) || guest->used <= guest->ceiling + rules->margin)
        guest->strikes = 0;
    else if (regular)
        guest->strikes = TESS_MIN(guest->strikes + 1, enough);
    if (guest->strikes == enough && guest->may_be_stopped && !guest->is_stopping)
        guest->verdict = TESS_GUARD_OVERRUN;
}

static int64_t growth_of(const struct tess_guest *guest)
{
    return guest->used - guest->history.used;
}

/* The driver tells nobody when it ends a borrower. The sign is a borrower's process gone, and an owner grown
 * by more than the card could otherwise have given it. */
static void look_for_taking_back(const struct tess_guarded_card *card, const struct tess_card_history *before)
{
    if (before->free < 0 || !has_every_figure(card))
        return;
    int64_t listed_change = 0, released = 0;
    const struct tess_guest *owner = NULL;
    for (size_t i = 0; i < card->guest_count; i++) {
        const struct tess_guest *guest = card->guests[i];
        if (guest->history.used < 0)
            return;
        listed_change += growth_of(guest);
        released += TESS_MAX(-growth_of(guest), 0);
        if (guest->has_driver_limit && guest->used <= guest->request &&
            growth_of(guest) > (owner ? growth_of(owner) : 0))
            owner = guest;
    }
    /* By strangers, and by guests that have left the card. */
    released += TESS_MAX(card->free - before->free + listed_change, 0);
    for (size_t i = 0; owner && i < card->guest_count; i++) {
        struct tess_guest *guest = card->guests[i];
        if (guest->has_driver_limit && !tess_guest_is_leaving(guest) &&
            guest->history.used > guest->request && guest->processes < guest->history.processes &&
            growth_of(guest) < 0 && growth_of(owner) > before->free + released + growth_of(guest)) {
            guest->verdict = TESS_GUARD_TAKEN_BACK;
            guest->caller = owner;
        }
    }
}

static void remember(struct tess_guest *guest, const struct tess_card_history *card)
{
    guest->history.is_sampled = true;
    guest->history.used = guest->used;
    guest->history.processes = guest->processes;
    if (tess_guest_is_known(guest))
        guest->history.last_known_used = guest->used;
    guest->history.card = *card;
}

void tess_guard_lend(const struct tess_guarded_card *card)
{
    tess_guard_set_loans(card, false);
}

void tess_guard_judge(const struct tess_guard_rules *rules, const struct tess_guarded_card *card,
                      bool regular, int64_t now)
{
    for (size_t i = 0; i < card->guest_count; i++) {
        struct tess_guest *guest = card->guests[i];
        guest->verdict = TESS_GUARD_FINE;
        guest->caller = NULL;
        watch_for_overrun(rules, guest, regular);
        tess_guard_correct(rules, guest, regular);
    }
    struct tess_card_history history = card_history(card);
    tess_guard_answer_calls(rules, card, find_unlisted(card, &history, now), now);
    look_for_taking_back(card, &history);

    history.free = card->free;
    history.blind_samples =
        has_every_figure(card) ? 0 : TESS_MIN(history.blind_samples + regular, TESS_GUARD_BLIND_SAMPLES);
    for (size_t i = 0; i < card->guest_count; i++)
        remember(card->guests[i], &history);
    tess_guard_set_loans(card, regular);
}
