#include <string.h>

#include "guarded_card.h"

/* One letter for each guest: S if it is called back for the first, else a dot. */
static void assert_victims(const struct card *card, const char *expected, size_t row)
{
    char found[MOST_GUESTS + 1] = "";
    for (size_t i = 0; i < card->count; i++) {
        const struct tess_guest *guest = &card->guests[i];
        found[i] = guest->verdict == TESS_GUARD_CALLED_BACK && guest->caller == card->guests ? 'S' : '.';
    }
    CHECK(strcmp(found, expected) == 0, "row %zu: %s, not %s", row, found, expected);
}

TEST(the_borrowers_furthest_over_are_stopped_and_no_more_than_it_takes)
{
    /* The caller's request is 5,000, and the others' are 3,000, 1,000 and 1,000. */
    static const struct {
        int64_t used[4], strangers, wanted;
        const char *victims;
    } cases[] = {
        { { 300, 4000, 2500, 2000 }, 0, 1200, "...." }, /* there is room */
        { { 300, 4000, 2500, 2000 }, 0, 1201, "..S." }, /* not the largest, but the furthest over */
        { { 300, 4100, 2500, 2000 }, 0, 3600, "..S." },
        { { 300, 4100, 2500, 2000 }, 0, 3601, ".SS." },
        { { 0, 3000, 5900, 1000 }, 0, CONTEXT, "..S." },   /* NVML does not list the caller yet */
        { { 4900, 3000, 1000, 1000 }, 0, 9000, "...." },   /* only 100 of it are its due */
        { { 5000, 1000, 3000, 1000 }, 0, 100, "...." },    /* and here none */
        { { 300, 3000, 1000, 1000 }, 4000, 2000, "...." }, /* nobody has borrowed */
        { { 300, 3002, 1000, 1000 }, 4000, 2000, "...." }, /* the driver's rounding is not borrowing */
        { { 300, 3000, 1500, 1000 }, 4000, 1700, "..S." },
        { { 300, 3000, 1500, 1000 }, 4000, 1701, "...." }, /* it would not help */
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct card card = { .strangers = cases[i].strangers };
        static const int64_t requests[] = { 5000, 3000, 1000, 1000 };
        for (size_t j = 0; j < TESS_COUNT(requests); j++)
            add_guest(&card, requests[j], CAPACITY, cases[i].used[j]);
        sample(&card, 1);
        want(&card.guests[0], cases[i].wanted);
        extra_sample(&card);
        assert_victims(&card, cases[i].victims, i);
    }
}

/* An owner with 300 of its 5,000, and borrowers with 5,000 and 4,000, which leaves 700. */
static struct tess_guest *crowd(struct card *card)
{
    add_guest(card, 5000, 5000, 300);
    add_guest(card, 1000, CAPACITY, 5000);
    add_guest(card, 1000, CAPACITY, 4000);
    sample(card, 1);
    return card->guests;
}

TEST(one_that_may_not_be_stopped_or_has_no_figure_is_passed_over)
{
    for (size_t unknown = 0; unknown < 2; unknown++) {
        struct card card = { 0 };
        struct tess_guest *owner = crowd(&card);
        card.guests[1].may_be_stopped = unknown;
        if (unknown) {
            card.guests[1].used = UNKNOWN;
            card.strangers = 5000;
        }
        sample(&card, 2);
        want(owner, 2000);
        extra_sample(&card);
        assert_victims(&card, "..S", unknown);
    }
}

TEST(a_guest_that_is_only_shrinking_or_within_the_margin_is_no_borrower)
{
    struct card card = { 0 };
    struct tess_guest *owner = add_guest(&card, 2000, 2000, 300);
    add_guest(&card, 4000, 4000, 4000 + MARGIN);
    add_guest(&card, 1000, 1000, 4000)->ceiling = 4000 * MIB;
    sample(&card, 1);
    want(owner, 1700);
    extra_sample(&card);
    assert_victims(&card, "...", 0);
}

TEST(nobody_is_stopped_while_the_free_memory_is_unknown)
{
    struct card card = { .hides_free = true };
    want(crowd(&card), 2000);
    sample(&card, 3);
    assert_victims(&card, "...", 0);
}

TEST(a_caller_with_no_figure_gets_only_what_is_sure_to_be_its_due)
{
    for (size_t is_due = 0; is_due < 2; is_due++) {
        struct card card = { .strangers = is_due ? 1000 : 5000 };
        struct tess_guest *owner = add_guest(&card, 5000, 5000, 1);
        owner->used = UNKNOWN;
        add_guest(&card, 1000, CAPACITY, CAPACITY - card.strangers);
        want(owner, 1000);
        sample(&card, 1);
        assert_victims(&card, is_due ? ".S" : "..", is_due);
    }
}

TEST(one_call_has_one_victim_however_its_memory_comes_back)
{
    struct card card = { 0 };
    struct tess_guest *owner = crowd(&card), *victim = &card.guests[1];
    want(owner, 4000);
    extra_sample(&card);
    assert_victims(&card, ".S.", 0);
    victim->is_stopping = true;
    sample(&card, 3);
    assert_victims(&card, "...", 1);

    use(victim, 0); /* gone from the list, but not freed yet */
    card.strangers = 5000;
    extra_sample(&card);
    assert_victims(&card, "...", 2);
    card.strangers = 0;
    extra_sample(&card);
    assert_victims(&card, "...", 3);

    owner->used += owner->wanted; /* served, but the ledger does not show it yet */
    owner->request = owner->limit = 9000 * MIB;
    extra_sample(&card);
    assert_victims(&card, "...", 4);
}

TEST(a_stranger_that_has_just_come_only_delays_the_answer)
{
    struct card card = { 0 };
    struct tess_guest *owner = crowd(&card);
    card.strangers = 700;
    want(owner, 500);
    extra_sample(&card);
    assert_victims(&card, "...", 0);
    sample(&card, 1);
    assert_victims(&card, ".S.", 1);
}

TEST(freed_room_is_not_lent_again_before_the_caller_has_had_it)
{
    struct card card = { 0 };
    struct tess_guest *owner = crowd(&card), *other = &card.guests[2];
    want(owner, 4000);
    extra_sample(&card);
    assert_in_range(other->allowed, 3900 * MIB, 4000 * MIB);
    use(&card.guests[1], 0);
    card.guests[1].may_borrow = false;
    extra_sample(&card);
    assert_in_range(other->allowed, 5600 * MIB, 5700 * MIB);
    owner->wanted = 0; /* on its way to the driver */
    extra_sample(&card);
    assert_in_range(other->allowed, 5600 * MIB, 5700 * MIB);
    use(owner, 4300);
    extra_sample(&card);
    assert_int_equal(other->allowed, other->limit);
}

TEST(a_false_call_keeps_no_more_from_borrowers_than_it_asks_for)
{
    struct card card = { 0 };
    want(add_guest(&card, 5000, 5000, 0), 1000);
    struct tess_guest *borrower = add_guest(&card, 1000, CAPACITY, 1000);
    add_guest(&card, 1000, CAPACITY, 1000);
    sample(&card, 1);
    assert_in_range(borrower->allowed, 4400 * MIB, 4500 * MIB);
    sample(&card, 5);
    assert_in_range(borrower->allowed, 7900 * MIB, 8000 * MIB);
}

TEST(two_callers_are_not_promised_the_same_room)
{
    struct card card = { 0 };
    struct tess_guest *first = crowd(&card), *second = add_guest(&card, 3000, 3000, 0);
    want(first, 600);
    want(second, 600);
    extra_sample(&card);
    assert_true(card.guests[1].verdict == TESS_GUARD_CALLED_BACK && card.guests[1].caller == second);
    assert_int_equal(card.guests[2].verdict, TESS_GUARD_FINE);
}

TEST(a_call_that_understates_its_need_is_answered_once_it_has_gone_on)
{
    static const struct {
        int64_t wanted_bytes, free;
        const char *at_once, *later;
    } cases[] = {
        { 1, 1, ".S", ".S" },
        { 1, 300, "..", ".S" },
        { CONTEXT * MIB, 300, "..", ".S" },
        { 1, 2000, "..", ".." }, /* whatever holds it up, it is not the borrower */
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct card card = { 0 };
        add_guest(&card, 5000, 5000, 0)->wanted = cases[i].wanted_bytes;
        add_guest(&card, 1000, CAPACITY, CAPACITY - cases[i].free);
        extra_sample(&card);
        assert_victims(&card, cases[i].at_once, i);
        sample(&card, 2);
        assert_victims(&card, cases[i].later, i);
    }
}

TEST(a_call_that_never_ends_gets_fewer_and_fewer_samples)
{
    struct card card = { 0 };
    struct tess_guest *liar = add_guest(&card, 5000, 5000, 300);
    assert_false(tess_guard_is_calling(liar, card.now));
    want(liar, 1000);
    assert_true(tess_guard_is_calling(liar, card.now));
    int extra_samples = 0;
    for (int poll = 1; poll <= 4 * 3600; poll++) {
        card.now += 250 * TESS_MILLISECOND;
        bool regular = poll % 8 == 0, extra = !regular && tess_guard_is_calling(liar, card.now);
        if (regular || extra)
            judge_after(&card, 0, regular);
        extra_samples += extra;
    }
    assert_in_range(extra_samples, 8, 40);
    want(liar, 0);
    sample(&card, 1);
    want(liar, 1000);
    assert_true(tess_guard_is_calling(liar, card.now + TESS_SECOND));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_borrowers_furthest_over_are_stopped_and_no_more_than_it_takes),
        cmocka_unit_test(one_that_may_not_be_stopped_or_has_no_figure_is_passed_over),
        cmocka_unit_test(a_guest_that_is_only_shrinking_or_within_the_margin_is_no_borrower),
        cmocka_unit_test(nobody_is_stopped_while_the_free_memory_is_unknown),
        cmocka_unit_test(a_caller_with_no_figure_gets_only_what_is_sure_to_be_its_due),
        cmocka_unit_test(one_call_has_one_victim_however_its_memory_comes_back),
        cmocka_unit_test(a_stranger_that_has_just_come_only_delays_the_answer),
        cmocka_unit_test(freed_room_is_not_lent_again_before_the_caller_has_had_it),
        cmocka_unit_test(a_false_call_keeps_no_more_from_borrowers_than_it_asks_for),
        cmocka_unit_test(two_callers_are_not_promised_the_same_room),
        cmocka_unit_test(a_call_that_understates_its_need_is_answered_once_it_has_gone_on),
        cmocka_unit_test(a_call_that_never_ends_gets_fewer_and_fewer_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
