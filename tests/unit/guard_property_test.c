/* Simulated containers allocate, free, wait and lie on one card, under an agent that does as the guard says.
 */
#include "base/random.h"
#include "guarded_card.h"

#define TICK (250 * TESS_MILLISECOND)
#define WAIT (15 * TESS_SECOND)
#define HOLDS(condition)                                                        \
    CHECK(condition, "seed %ju at %jd ms: " #condition, (uintmax_t)world->seed, \
          (intmax_t)world->card.now / 1000)

enum {
    SEEDS = 400,
    TICKS = 800,
    TICKS_PER_SAMPLE = 8,
};

enum nature {
    HONEST,
    LIAR,   /* keeps to its limit file, but writes anything in its ledger */
    DODGER, /* has no library */
};

/* The truth about a guest, in bytes. */
struct program {
    enum nature nature;
    int64_t used, wanted, waiting_since;
    int ticks_to_die, samples_over;
};

struct world {
    uint64_t seed;
    struct tess_random random;
    struct card card;
    struct program programs[MOST_GUESTS];
    bool is_orderly; /* no dodger, stranger or missing figure, so every request can be honoured */
    int64_t strangers;
};

static struct {
    int call_backs, overruns, waits;
} seen;

static int64_t below(struct world *world, int64_t bound)
{
    return (int64_t)tess_random_below(&world->random, (uint64_t)bound);
}

static int64_t free_bytes(const struct world *world)
{
    int64_t free = CAPACITY * MIB - world->strangers;
    for (size_t i = 0; i < world->card.count; i++)
        free -= world->programs[i].used;
    return free;
}

static void populate(struct world *world)
{
    world->is_orderly = world->seed % 2;
    int64_t count = 2 + below(world, MOST_GUESTS - 1), left = CAPACITY;
    for (int64_t i = 0; i < count; i++) {
        int64_t request = i == count - 1 ? left : 100 + below(world, 3 * left / (2 * (count - i)));
        left -= request;
        struct tess_guest *guest =
            add_guest(&world->card, request, request + (below(world, 4) ? below(world, CAPACITY) : 0), 0);
        guest->has_driver_limit = world->seed / 2 % 2;
        guest->may_be_stopped = below(world, 8) > 0;
        world->programs[i].nature =
            below(world, 2) ? HONEST : (enum nature)below(world, 3 - world->is_orderly);
    }
}

static void go_on_waiting(struct world *world, const struct tess_guest *guest, struct program *program)
{
    bool may_try = program->used + program->wanted + guest->correction <= guest->request - guest->lent_out;
    if ((may_try || !guest->lent_out || program->nature != HONEST) && program->wanted <= free_bytes(world)) {
        program->used += program->wanted;
        program->wanted = 0;
    } else if (world->card.now - program->waiting_since > WAIT) {
        HOLDS(!world->is_orderly || program->nature != HONEST);
        program->wanted = 0;
    }
}

static void act(struct world *world, struct tess_guest *guest, struct program *program)
{
    int64_t size = (1 + below(world, 3000)) * MIB, total = program->used + size;
    if (guest->is_stopping) {
        if (program->ticks_to_die-- > 0)
            return;
        *program = (struct program){ .nature = program->nature };
        struct tess_guest before = *guest;
        *guest = tess_guest_init(before.request, before.limit);
        guest->has_driver_limit = before.has_driver_limit;
        guest->may_borrow = below(world, 4) > 0;
    } else if (program->wanted) {
        go_on_waiting(world, guest, program);
    } else if (below(world, 12) == 0) {
        program->used -= TESS_MIN(size, program->used);
    } else if (below(world, 4) == 0 && total <= guest->request && program->nature != DODGER) {
        program->wanted = size;
        program->waiting_since = world->card.now;
        go_on_waiting(world, guest, program);
        seen.waits += program->wanted > 0;
    } else if (below(world, 4) == 0 && (total <= guest->allowed || program->nature == DODGER) &&
               size <= free_bytes(world)) {
        program->used = total;
    }
}

static void read_ledger(struct world *world, struct tess_guest *guest, const struct program *program)
{
    guest->wanted = program->wanted;
    guest->held = program->nature == DODGER ? 0 : program->used + program->wanted;
    guest->holders = guest->held > 0;
    if (program->nature == LIAR) {
        guest->held = below(world, INT64_C(1) << below(world, 51));
        guest->wanted = below(world, 8) ? 0 : below(world, INT64_C(1) << below(world, 51));
        guest->holders = (int32_t)below(world, 1025);
    }
}

static void check_call_backs(const struct world *world, int64_t free)
{
    int64_t room = free, due = 0, freed = 0;
    const struct tess_guest *last = NULL;
    for (size_t i = 0; i < world->card.count; i++) {
        const struct tess_guest *guest = &world->card.guests[i];
        const struct program *program = &world->programs[i];
        if (guest->wanted > 0) /* an honest call may be taken to be too low by up to 1 GiB */
            due += TESS_MAX(TESS_MIN(guest->request - program->used, guest->wanted + 1056 * MIB), 0);
        if (guest->is_stopping || guest->verdict == TESS_GUARD_OVERRUN)
            room += TESS_MAX(guest->used, 0);
        if (guest->verdict != TESS_GUARD_CALLED_BACK)
            continue;
        HOLDS(free >= 0 && guest->used > guest->request && guest->may_be_stopped && !guest->is_stopping);
        HOLDS(guest->caller->wanted > 0 && guest->caller->used < guest->caller->request);
        freed += guest->used;
        if (!last || guest->used - guest->request <= last->used - last->request)
            last = guest;
        seen.call_backs++;
    }
    HOLDS(!last || room + freed - last->used < due);
    for (size_t i = 0; last && i < world->card.count; i++) {
        const struct tess_guest *spared = &world->card.guests[i];
        if (spared->verdict == TESS_GUARD_FINE && spared->may_be_stopped && !spared->is_stopping)
            HOLDS(spared->used - spared->request <= TESS_MAX(last->used - last->request, MARGIN * MIB));
    }
}

/* Loans leave enough for an honest caller that could be served. */
static void check_loans(const struct world *world, int64_t free)
{
    int64_t on_offer = 0, wanted = 0;
    for (size_t i = 0; i < world->card.count; i++) {
        const struct tess_guest *guest = &world->card.guests[i];
        HOLDS(guest->request <= guest->allowed && guest->allowed <= guest->limit);
        HOLDS(guest->allowed == guest->request || (guest->may_borrow && guest->may_be_stopped));
        HOLDS(guest->lent_out >= 0 && guest->lent_out <= (guest->has_driver_limit ? guest->request : 0));
        HOLDS(guest->correction >= -CONTEXT * MIB && guest->correction <= CAPACITY * MIB);
        HOLDS(world->programs[i].nature != HONEST || guest->correction == 0);
        on_offer += TESS_MAX(guest->allowed - TESS_MAX(guest->used, guest->request), 0);
        if (world->programs[i].nature == HONEST && !guest->is_stopping)
            wanted += guest->wanted;
    }
    if (world->is_orderly && wanted)
        HOLDS(on_offer <= TESS_MAX(free - wanted, 0));
}

static void take_sample(struct world *world, bool regular)
{
    struct card *card = &world->card;
    bool has_gaps = !world->is_orderly && below(world, 10) == 0;
    for (size_t i = 0; i < card->count; i++) {
        struct tess_guest *guest = &card->guests[i];
        struct program *program = &world->programs[i];
        guest->used = has_gaps && below(world, 2) ? UNKNOWN : program->used;
        guest->processes = guest->used > 0;
        program->samples_over =
            guest->used > guest->limit + MARGIN * MIB ? program->samples_over + regular : 0;
    }
    int64_t free = has_gaps && below(world, 2) ? UNKNOWN : free_bytes(world);
    tess_guard_judge(&rules, &(struct tess_guarded_card){ CAPACITY * MIB, free, card->listed, card->count },
                     regular, card->now);
    check_call_backs(world, free);
    check_loans(world, free);
    for (size_t i = 0; i < card->count; i++) {
        struct tess_guest *guest = &card->guests[i];
        bool is_due =
            world->programs[i].samples_over >= STRIKES && guest->may_be_stopped && !guest->is_stopping;
        HOLDS((guest->verdict == TESS_GUARD_OVERRUN) == is_due);
        seen.overruns += is_due;
        if (is_due || guest->verdict == TESS_GUARD_CALLED_BACK) {
            guest->is_stopping = true;
            world->programs[i].ticks_to_die = (int)below(world, 8);
        }
    }
}

TEST(owners_are_served_and_only_the_guilty_are_stopped)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct world world = { .seed = seed, .random = { seed } };
        populate(&world);
        for (int tick = 1; tick <= TICKS; tick++) {
            world.card.now += TICK;
            if (!world.is_orderly && below(&world, 100) == 0)
                world.strangers = below(&world, 1 + (free_bytes(&world) + world.strangers) / MIB) * MIB;
            bool is_called = false;
            for (size_t i = 0; i < world.card.count; i++) {
                act(&world, &world.card.guests[i], &world.programs[i]);
                read_ledger(&world, &world.card.guests[i], &world.programs[i]);
                is_called |= tess_guard_is_calling(&world.card.guests[i], world.card.now);
            }
            if (is_called || tick % TICKS_PER_SAMPLE == 0)
                take_sample(&world, tick % TICKS_PER_SAMPLE == 0);
        }
    }
    CHECK(seen.call_backs > SEEDS && seen.waits > SEEDS && seen.overruns > SEEDS / 10,
          "too little happened: %d call-backs, %d waits, %d overruns", seen.call_backs, seen.waits,
          seen.overruns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(owners_are_served_and_only_the_guilty_are_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
