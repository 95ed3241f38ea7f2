#include "objects.h"

#include "base/random.h"

#define WHOLE(count) "containers: [{name: a, resources: {limits: {nvidia.com/gpu: " count "}}}]"

/* One character for each card: cards with the same letter are joined, and those with the same digit are on
 * one NUMA node. */
static struct tess_node_spec machine(const char *links, const char *numa)
{
    struct tess_node_spec spec = spec_with_cards(CARDS(1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000));
    for (size_t a = 0; a < spec.gpu_count; a++) {
        for (size_t b = 0; b < spec.gpu_count; b++) {
            spec.gpus[a].nvlink_peers |= a != b && links[a] != '-' && links[a] == links[b] ? TESS_BIT(b) : 0;
            spec.gpus[a].numa_peers |= a != b && numa[a] == numa[b] ? TESS_BIT(b) : 0;
        }
    }
    return spec;
}

TEST(whole_cards_are_joined_then_near_and_leave_the_rest_together)
{
    static const struct {
        const char *links, *numa, *pods[3];
        tess_card_set last;
    } cases[] = {
        { "abcdabcd", "00001111", { WHOLE("2") }, 0x11 },
        { "--------", "01010101", { WHOLE("4") }, 0x55 },
        { "aaaaaaaa", "01100000", { WHOLE("2") }, 0x06 },
        { "aabbccd-", "00000000", { WHOLE("1") }, 0x40 },
        { "abcdabcd", "00000000", { WHOLE("1"), WHOLE("1") }, 0x10 },
        { "aaaabbbb", "00001111", { WHOLE("1"), WHOLE("4") }, 0xf0 },
        { "aaaabbbb", "00001111", { WHOLE("2"), WHOLE("4"), WHOLE("2") }, 0x0c },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        SCENE(scene, 0);
        add_node(&scene, "n", machine(cases[i].links, cases[i].numa));
        for (size_t p = 0; p < TESS_COUNT(cases[i].pods) && cases[i].pods[p]; p++)
            CHECK_PLACED(scene, request_of("", cases[i].pods[p]));
        CHECK(scene.placement.cards[0] == cases[i].last, "case %zu got cards %#x", i,
              (unsigned)scene.placement.cards[0]);
    }
}

TEST(slices_on_several_cards_are_joined_too)
{
    SCENE(scene, 0);
    add_node(&scene, "n", machine("abcdabcd", "00001111"));
    for (int i = 0; i < 2; i++) {
        CHECK_PLACED(scene,
                     request_annotated("gpu-memory: '600', gpu-fraction-num-devices: '2'", ONE_CONTAINER));
        assert_int_equal(scene.placement.cards[0], 0x11 << i);
    }
}

static int64_t room_left(const struct tess_node *node)
{
    int64_t squares = 0; /* so that it tells apart how the room is spread */
    for (int32_t i = 0; i < node->card_count; i++)
        squares += (int64_t)node->cards[i].free_mib * node->cards[i].free_mib;
    return squares;
}

TEST(links_never_change_what_fits_or_what_room_is_left)
{
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct tess_random random = { seed };
        char links[9] = "", numa[9] = "";
        for (size_t i = 0; i < 8; i++) {
            links[i] = "-abc"[tess_random_below(&random, 4)];
            numa[i] = "01"[tess_random_below(&random, 2)];
        }
        SCENE(linked, .strategy = tess_strategy_find("best-fit"));
        SCENE(plain, .strategy = tess_strategy_find("best-fit"));
        const struct tess_node *a = add_node(&linked, "n", machine(links, numa));
        const struct tess_node *b = add_node(&plain, "n", machine("--------", "01234567"));
        for (int pod = 0; pod < 12; pod++) {
            tess_autofree char *asks = tess_format("gpu-memory: '%d', gpu-fraction-num-devices: '%d'",
                                                   100 * (1 + (int)tess_random_below(&random, 7)),
                                                   1 + (int)tess_random_below(&random, 4));
            bool fits = *place(&linked, request_annotated(asks, ONE_CONTAINER)) != '\0';
            CHECK(fits == (*place(&plain, request_annotated(asks, ONE_CONTAINER)) != '\0') &&
                      room_left(a) == room_left(b),
                  "seed %d, pod %d", (int)seed, pod);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_cards_are_joined_then_near_and_leave_the_rest_together),
        cmocka_unit_test(slices_on_several_cards_are_joined_too),
        cmocka_unit_test(links_never_change_what_fits_or_what_room_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
