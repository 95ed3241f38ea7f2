/* While nobody calls, every borrower is allowed its whole limit and the card itself says what is idle. So the
 * limit files need not follow the neighbours' use, and memory can be borrowed the moment it is freed. */
#include "base/macros.h"
#include "core/guard/parts.h"

#define STEP (64 * TESS_GUARD_MIB)

enum {
    GENEROUS_SAMPLES = 5 /* a lent_out that is too high only costs a call, so it is lowered at leisure */
};

struct survey {
    bool has_every_figure;
    bool is_blind;               /* figures have been missing for too long */
    int64_t kept, kept_and_free; /* for callers, and for those of them that have been told to go ahead */
    int64_t borrowers;           /* who may, whether or not they do */
    bool is_anything_borrowed;
    bool is_anyone_waiting;
};

/* What could not be called back is not lent. */
static bool is_lent_to(const struct tess_guest *guest)
{
    return guest->request < guest->limit && guest->may_borrow && guest->may_be_stopped &&
           !tess_guest_is_leaving(guest);
}

static struct survey survey_of(const struct tess_guarded_card *card)
{
    struct survey survey = { .has_every_figure = card->free >= 0 };
    for (size_t i = 0; i < card->guest_count; i++) {
        const struct tess_guest *guest = card->guests[i];
        survey.has_every_figure &= tess_guest_is_known(guest);
        survey.is_blind |= guest->history.card.blind_samples >= TESS_GUARD_BLIND_SAMPLES;
        survey.kept += guest->history.kept;
        survey.kept_and_free += guest->history.may_proceed ? guest->history.kept : 0;
        survey.is_anyone_waiting |= guest->history.kept && !guest->history.has_had_its_chance;
        survey.borrowers += is_lent_to(guest);
        survey.is_anything_borrowed |= guest->request < guest->limit && guest->used > guest->request;
    }
    return survey;
}

static int64_t allowance(const struct tess_guest *guest, const struct survey *survey, int64_t free)
{
    if (!is_lent_to(guest))
        return guest->request;
    if (!survey->kept && !survey->is_blind)
        return survey->has_every_figure ? guest->limit : guest->allowed;
    int64_t share = survey->has_every_figure ? TESS_MAX(free - survey->kept, 0) : 0;
    if (survey->is_anyone_waiting)
        share /= survey->borrowers; /* so that not even all together can take its room */
    int64_t most = TESS_MAX(guest->history.last_known_used, guest->request) + share;
    if (guest->allowed <= most && (guest->allowed > most - 2 * STEP || !survey->has_every_figure))
        return guest->allowed;
    return most / STEP * STEP;
}

/* Memory that strangers hold counts too: whoever has filled the card, it is a borrower that the driver ends.
 */
static int64_t lent_out_of(struct tess_guest *guest, const struct survey *survey, int64_t free, bool regular)
{
    struct tess_guest_history *history = &guest->history;
    if (!guest->has_driver_limit)
        return 0;
    if (free < 0 || !tess_guest_is_known(guest))
        return survey->is_blind ? 0 : guest->lent_out;
    if (!survey->is_anything_borrowed || guest->used >= guest->request)
        return 0;
    int64_t promised_to_others = survey->kept_and_free - (history->may_proceed ? history->kept : 0);
    int64_t charged_unseen = guest->correction - history->settled_gap;
    int64_t lacking = guest->request - guest->used - charged_unseen - TESS_MAX(free - promised_to_others, 0);
    int64_t rounded = lacking > 0 ? (lacking + STEP + STEP / 2) / STEP * STEP : 0;
    if (history->may_proceed) {
        /* The library lets the call go by its own count, in which what it waits for is charged. */
        return TESS_MIN(rounded, guest->request - guest->held - guest->correction);
    }
    bool is_generous = guest->lent_out > rounded + (rounded ? STEP : 0);
    history->generous_samples = is_generous ? history->generous_samples + regular : 0;
    return guest->lent_out < lacking || history->generous_samples >= GENEROUS_SAMPLES ? rounded
                                                                                      : guest->lent_out;
}

static int64_t between(int64_t least, int64_t value, int64_t most)
{
    return TESS_MAX(least, TESS_MIN(value, most));
}

void tess_guard_set_loans(const struct tess_guarded_card *card, bool regular)
{
    struct survey survey = survey_of(card);
    for (size_t i = 0; i < card->guest_count; i++) {
        struct tess_guest *guest = card->guests[i];
        guest->allowed = between(guest->request, allowance(guest, &survey, card->free), guest->limit);
        guest->lent_out = between(0, lent_out_of(guest, &survey, card->free, regular), guest->request);
    }
}
