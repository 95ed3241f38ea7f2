#include "base/random.h"
#include "guarded_card.h"

TEST(the_charge_is_corrected_once_two_samples_agree)
{
    static const struct {
        int64_t used, held, processes, holders, correction;
    } cases[] = {
        { 1400, 1256, 1, 1, 144 },     /* a context that costs more */
        { 1100, 1256, 1, 1, -156 },    /* or less */
        { 1258, 1256, 1, 1, 0 },       /* rounding */
        { 256, 3256, 1, 1, -CONTEXT }, /* managed memory that is not on the card */
        { 512, 3512, 2, 2, -512 },     { 256, 3256, 1, 900, -CONTEXT }, /* a ledger that makes up processes */
        { 900, 0, 1, 0, 900 },                                          /* a process without the library */
        { 0, 256, 0, 1, 0 },                                            /* a context that is being made */
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct card card = { 0 };
        struct tess_guest *guest = add_guest(&card, 4000, 4000, cases[i].used);
        guest->held = cases[i].held * MIB;
        guest->processes = (int32_t)cases[i].processes;
        guest->holders = (int32_t)cases[i].holders;
        sample(&card, 1);
        extra_sample(&card);
        CHECK(guest->correction == 0, "row %zu was corrected at once", i);
        sample(&card, 1);
        CHECK(guest->correction == cases[i].correction * MIB, "row %zu gave %jd", i,
              (intmax_t)(guest->correction / MIB));
        use(guest, 0);
        extra_sample(&card);
        CHECK(guest->correction == 0, "row %zu outlived its processes", i);
    }
}

TEST(memory_in_flight_does_not_move_the_correction)
{
    struct card card = { 0 };
    struct tess_guest *guest = add_guest(&card, 4000, 4000, 1400);
    guest->held = 1256 * MIB;
    sample(&card, 2);
    struct tess_random random = { 1 };
    int changes = 0;
    for (int i = 0; i < 5000; i++) {
        int64_t before = guest->correction;
        /* It allocates and frees 1,000 MiB without a pause, so each reading may find either. */
        guest->used = (1400 + 1000 * (int64_t)tess_random_below(&random, 2)) * MIB;
        guest->held = (1256 + 1000 * (int64_t)tess_random_below(&random, 2)) * MIB;
        sample(&card, 1);
        changes += guest->correction != before;
    }
    assert_in_range(changes, 0, 2);
    assert_int_equal(guest->correction, 144 * MIB);
}

TEST(what_a_caller_waits_for_is_not_taken_for_a_cheap_context)
{
    struct card card = { 0 };
    struct tess_guest *guest = add_guest(&card, 4000, 4000, 300);
    want(guest, 1000);
    sample(&card, 5);
    assert_int_equal(guest->correction, 0);
}

TEST(an_overrun_takes_regular_samples_in_a_row)
{
    /* Samples: o is over the margin, x the same but extra, m at the margin, ? unknown. */
    static const struct {
        const char *samples;
        bool is_overrun;
    } cases[] = {
        { "ooo", true },       { "oo", false },   { "mmmmmm", false }, { "oomoo", false },
        { "oxxxxxxo", false }, { "oxoxo", true }, { "oo?oo", false },  { "??????", false },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct card card = { 0 };
        struct tess_guest *guest = add_guest(&card, 1000, 2000, 1);
        for (const char *each = cases[i].samples; *each; each++) {
            CHECK(guest->verdict == TESS_GUARD_FINE, "\"%s\" was judged early", cases[i].samples);
            guest->used = *each == '?' ? UNKNOWN : (2000 + MARGIN) * MIB + (*each != 'm');
            judge_after(&card, TESS_SECOND, *each != 'x');
        }
        CHECK((guest->verdict == TESS_GUARD_OVERRUN) == cases[i].is_overrun, "\"%s\"", cases[i].samples);
    }
}

TEST(the_first_strike_corrects_the_charge_and_a_shifting_ledger_delays_nothing)
{
    struct card card = { 0 };
    struct tess_guest *guest = add_guest(&card, 1000, 1000, 1500);
    guest->held = 900 * MIB;
    sample(&card, 1);
    assert_int_equal(guest->correction, 600 * MIB);
    for (int i = 1; i < STRIKES; i++) {
        guest->held -= 100 * MIB;
        sample(&card, 1);
    }
    assert_int_equal(guest->verdict, TESS_GUARD_OVERRUN);
}

TEST(some_are_never_stopped_for_an_overrun)
{
    struct card card = { 0 };
    add_guest(&card, 1000, 1000, 2000)->may_be_stopped = false;
    add_guest(&card, 1000, 1000, 2000)->is_stopping = true;
    add_guest(&card, 1000, 1000, 2000)->ceiling = 2000 * MIB;
    struct tess_guest *without_grant = add_guest(&card, 0, 0, CONTEXT);
    sample(&card, 10);
    for (size_t i = 0; i < 3; i++)
        CHECK(card.guests[i].verdict == TESS_GUARD_FINE, "guest %zu", i);
    assert_int_equal(without_grant->verdict, TESS_GUARD_OVERRUN);
}

TEST(idle_memory_is_lent_at_once_to_those_who_could_be_made_to_return_it)
{
    struct card card = { 0 };
    struct tess_guest *borrower = add_guest(&card, 1000, 6000, 0);
    add_guest(&card, 1000, 6000, 0)->may_borrow = false;
    add_guest(&card, 1000, 6000, 0)->may_be_stopped = false;
    struct tess_guarded_card now = guarded(&card);
    tess_guard_lend(&now);
    assert_int_equal(borrower->allowed, 6000 * MIB);
    assert_int_equal(card.guests[1].allowed, 1000 * MIB);
    assert_int_equal(card.guests[2].allowed, 1000 * MIB);

    borrower->limit = 3000 * MIB;
    struct tess_guest *newcomer = add_guest(&card, 1000, 6000, 0);
    card.hides_free = true;
    now = guarded(&card);
    tess_guard_lend(&now);
    assert_int_equal(borrower->allowed, 3000 * MIB);
    assert_int_equal(newcomer->allowed, 1000 * MIB);
}

TEST(lending_ends_while_figures_stay_missing)
{
    struct card card = { 0 };
    struct tess_guest *borrower = add_guest(&card, 1000, 6000, 2048);
    sample(&card, 1);
    borrower->used = UNKNOWN;
    sample(&card, 1);
    assert_int_equal(borrower->allowed, 6000 * MIB);
    sample(&card, 1);
    assert_int_equal(borrower->allowed, 2048 * MIB);
    use(borrower, 2048);
    sample(&card, 1);
    assert_int_equal(borrower->allowed, 6000 * MIB);
}

static struct tess_guest *add_under_driver(struct card *card, int64_t request, int64_t limit, int64_t used)
{
    struct tess_guest *guest = add_guest(card, request, limit, used);
    guest->has_driver_limit = true;
    return guest;
}

TEST(an_owner_under_the_driver_is_told_what_the_card_lacks_and_noise_does_not_change_it)
{
    struct card card = { 0 };
    struct tess_guest *owner = add_under_driver(&card, 5000, 5000, 300);
    struct tess_guest *unaffected = add_guest(&card, 4000, 4000, 0);
    struct tess_guest *borrower = add_under_driver(&card, 1000, 9000, 1000);
    sample(&card, 1);
    assert_int_equal(owner->lent_out, 0);
    use(borrower, 8000);
    sample(&card, 1);
    int64_t lent_out = owner->lent_out;
    assert_in_range(lent_out, 3000 * MIB, 3100 * MIB);
    assert_true(unaffected->lent_out == 0 && borrower->lent_out == 0);
    for (int64_t i = 0; i < 50; i++) {
        use(owner, 300 + 30 * i);
        use(borrower, i % 3 ? 7000 : 8000 + i % 20);
        sample(&card, 1);
        assert_int_equal(owner->lent_out, lent_out);
    }
    use(borrower, 1000);
    sample(&card, 1);
    assert_int_equal(owner->lent_out, 0);
}

TEST(an_owner_under_the_driver_goes_ahead_only_when_the_memory_is_free)
{
    struct card card = { 0 };
    struct tess_guest *owner = add_under_driver(&card, 8000, 8000, 300);
    struct tess_guest *first = add_under_driver(&card, 1000, 9000, 5000);
    add_under_driver(&card, 1000, 9000, 4000);
    sample(&card, 1);
    want(owner, 5700);
    extra_sample(&card);
    assert_int_equal(first->verdict, TESS_GUARD_CALLED_BACK);
    first->is_stopping = true;
    extra_sample(&card);
    assert_true(owner->held > owner->request - owner->lent_out);
    use(first, 0);
    extra_sample(&card);
    assert_int_equal(owner->lent_out, owner->request - owner->held);
}

TEST(the_driver_is_said_to_have_taken_memory_back_only_if_nothing_else_explains_it)
{
    static const struct {
        int64_t owner, borrower, third, strangers; /* before: 300, 7000, 1000 and 1000, so 700 were free */
        bool is_stopping, is_taken_back;
    } cases[] = {
        { 3300, 0, 1000, 1000, false, true },     { 3300, 0, 1000, 1000, true, false }, /* we stopped it */
        { 1000, 0, 1000, 1000, false, false },                                          /* there was room */
        { 2000, 0, 0, 1000, false, false },       /* a neighbour made room */
        { 2000, 0, 1000, 0, false, false },       /* a stranger did */
        { 3300, 1000, 1000, 1000, false, false }, /* it freed the memory and lives */
        { 6000, 0, 1000, 1000, false, false },    /* the other is a borrower too */
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct card card = { .strangers = 1000 };
        struct tess_guest *owner = add_under_driver(&card, 5000, 9000, 300);
        struct tess_guest *borrower = add_under_driver(&card, 1000, 9000, 7000);
        struct tess_guest *third = add_under_driver(&card, 1000, 1000, 1000);
        sample(&card, 1);
        use(owner, cases[i].owner);
        use(borrower, cases[i].borrower);
        use(third, cases[i].third);
        card.strangers = cases[i].strangers;
        borrower->is_stopping = cases[i].is_stopping;
        sample(&card, 1);
        CHECK((borrower->verdict == TESS_GUARD_TAKEN_BACK && borrower->caller == owner) ==
                      cases[i].is_taken_back &&
                  third->verdict == TESS_GUARD_FINE,
              "row %zu", i);
        sample(&card, 1);
        CHECK(borrower->verdict == TESS_GUARD_FINE, "row %zu was reported twice", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_charge_is_corrected_once_two_samples_agree),
        cmocka_unit_test(memory_in_flight_does_not_move_the_correction),
        cmocka_unit_test(what_a_caller_waits_for_is_not_taken_for_a_cheap_context),
        cmocka_unit_test(an_overrun_takes_regular_samples_in_a_row),
        cmocka_unit_test(the_first_strike_corrects_the_charge_and_a_shifting_ledger_delays_nothing),
        cmocka_unit_test(some_are_never_stopped_for_an_overrun),
        cmocka_unit_test(idle_memory_is_lent_at_once_to_those_who_could_be_made_to_return_it),
        cmocka_unit_test(lending_ends_while_figures_stay_missing),
        cmocka_unit_test(an_owner_under_the_driver_is_told_what_the_card_lacks_and_noise_does_not_change_it),
        cmocka_unit_test(an_owner_under_the_driver_goes_ahead_only_when_the_memory_is_free),
        cmocka_unit_test(the_driver_is_said_to_have_taken_memory_back_only_if_nothing_else_explains_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
