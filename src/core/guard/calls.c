/* A call is a guest's word that it waits for the card. A false one gets no more than the caller could have by
 * really allocating the rest of its request. */
#include "base/clock.h"
#include "base/macros.h"
#include "core/guard/parts.h"

/* Extra samples for one call come further apart as it ages. */
#define SHORTEST_PAUSE (200 * TESS_MILLISECOND)
#define LONGEST_PAUSE (10 * TESS_SECOND)

/* After the call ends, for the allocation to reach the card. */
#define KEEPING_TIME (2 * TESS_SECOND)

/* A call for one byte is for code, whose size nobody knows. A context, too, can take more than is asked for.
 * So a caller that goes on waiting beside enough room is taken to need more than there is, within reason. */
#define USUAL_CODE_BYTES (32 * TESS_GUARD_MIB)
#define MOST_UNSTATED_BYTES (1024 * TESS_GUARD_MIB)
#define UNHINDERED_TIME (3 * TESS_SECOND)

/* A caller that leaves its room unused for this long is not really waiting. */
#define CHANCE_TIME (10 * TESS_SECOND)

/* What is left for the next caller. */
struct room {
    int64_t free;
    int64_t soon; /* with what is on its way back */
};

static bool has_call(const struct tess_guest *guest)
{
    return guest->wanted > 0 && guest->request > TESS_MAX(guest->used, 0) && !tess_guest_is_leaving(guest);
}

bool tess_guard_is_calling(const struct tess_guest *guest, int64_t now)
{
    /* Its last figure may be from before it freed memory, so that does not rule the call out. */
    return guest->wanted > 0 && guest->request > 0 && !guest->is_stopping &&
           now >= guest->history.next_sample_at;
}

static bool has_grown(const struct tess_guest *guest)
{
    return guest->history.used >= 0 && guest->used > guest->history.used;
}

static void follow_call(struct tess_guest *guest, int64_t now)
{
    struct tess_guest_history *history = &guest->history;
    if (guest->wanted > 0 && (!history->is_calling || guest->used > history->last_known_used))
        history->called_at = now;
    history->is_calling = guest->wanted > 0;
    int64_t pause = history->is_calling ? (now - history->called_at) / 8 : 0;
    history->next_sample_at = now + TESS_MIN(TESS_MAX(pause, SHORTEST_PAUSE), LONGEST_PAUSE);
    history->may_proceed = false;
    if (!has_call(guest) || has_grown(guest))
        history->unhindered_since = 0;
    if (!has_call(guest) && (has_grown(guest) || now >= history->kept_until))
        history->kept = 0;
}

/* Whoever has been lent nothing gets the watchdog's margin, since the library may have let it go that far. */
static bool may_be_called_back(const struct tess_guard_rules *rules, const struct tess_guest *guest)
{
    int64_t own = guest->ceiling + rules->margin;
    if (guest->request < guest->limit)
        own = guest->request + (guest->may_borrow ? TESS_GUARD_NOISE : rules->margin);
    return guest->used > own && guest->may_be_stopped && !tess_guest_is_leaving(guest);
}

static struct tess_guest *furthest_over(const struct tess_guard_rules *rules,
                                        const struct tess_guarded_card *card)
{
    struct tess_guest *furthest = NULL;
    for (size_t i = 0; i < card->guest_count; i++) {
        struct tess_guest *guest = card->guests[i];
        if (may_be_called_back(rules, guest) &&
            (!furthest || guest->used - guest->request > furthest->used - furthest->request))
            furthest = guest;
    }
    return furthest;
}

static int64_t held_by_borrowers(const struct tess_guard_rules *rules, const struct tess_guarded_card *card)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < card->guest_count; i++)
        if (may_be_called_back(rules, card->guests[i]))
            bytes += card->guests[i]->used;
    return bytes;
}

/* A caller with no figure of its own holds at most all that is unlisted. */
static int64_t need_of(const struct tess_guest *caller, const struct room *room, int64_t unlisted,
                       int64_t now)
{
    int64_t need = caller->wanted == 1 ? USUAL_CODE_BYTES : caller->wanted;
    int64_t since = caller->history.unhindered_since;
    if (since && now - since >= UNHINDERED_TIME && room->free < need + MOST_UNSTATED_BYTES)
        need = TESS_MAX(need, room->free + 1);
    int64_t unused = caller->request - (tess_guest_is_known(caller) ? caller->used : unlisted);
    return TESS_MAX(TESS_MIN(need, unused), 0);
}

static void answer(const struct tess_guard_rules *rules, const struct tess_guarded_card *card,
                   struct tess_guest *caller, int64_t need, struct room *room, int64_t now)
{
    struct tess_guest_history *history = &caller->history;
    history->may_proceed = need <= room->free;
    if (!history->may_proceed)
        history->unhindered_since = 0;
    else if (!history->unhindered_since)
        history->unhindered_since = now;
    history->has_had_its_chance = history->may_proceed && now - history->unhindered_since >= CHANCE_TIME;

    /* Strangers hold the room, and stopping borrowers would not help. */
    if (need > room->soon + held_by_borrowers(rules, card)) {
        history->kept = 0;
        return;
    }
    history->kept = need;
    history->kept_until = now + KEEPING_TIME;
    /* One that has grown may have been served since its ledger was read. The next sample will tell. */
    if (has_grown(caller))
        return;
    for (struct tess_guest *victim; need > room->soon && (victim = furthest_over(rules, card));) {
        victim->verdict = TESS_GUARD_CALLED_BACK;
        victim->caller = caller;
        room->soon += victim->used;
    }
    room->soon -= need;
    if (history->may_proceed)
        room->free -= need;
}

void tess_guard_answer_calls(const struct tess_guard_rules *rules, const struct tess_guarded_card *card,
                             struct tess_unlisted unlisted, int64_t now)
{
    struct room room = { card->free, card->free + unlisted.in_flight };
    for (size_t i = 0; i < card->guest_count; i++) {
        follow_call(card->guests[i], now);
        if (tess_guest_is_leaving(card->guests[i]))
            room.soon += TESS_MAX(card->guests[i]->used, 0);
    }
    for (size_t i = 0; card->free >= 0 && i < card->guest_count; i++) {
        struct tess_guest *guest = card->guests[i];
        if (has_call(guest))
            answer(rules, card, guest, need_of(guest, &room, unlisted.bytes, now), &room, now);
    }
}
