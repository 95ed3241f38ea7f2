/* Each test sets up the choice that one term of the value strategy exists for. */
#include "objects.h"

#include "base/random.h"
#include "core/demand.h"
#include "core/value/remainders.h"

static struct tess_request *pod(struct tess_size size, int devices, int64_t cores)
{
    struct tess_request *request = tess_request_new("default");
    request->resources.common[TESS_CPU] = cores * 1000;
    if (devices > 0)
        tess_request_add_ask(request, "a", (struct tess_ask){ .size = size, .devices = devices });
    return request;
}

static const struct tess_size whole = { TESS_SIZE_WHOLE, 0 };

static struct tess_size percent(int amount)
{
    return (struct tess_size){ TESS_SIZE_PORTION, amount * (TESS_WHOLE_PORTION / 100) };
}

static struct tess_request *only_on(const char *host, struct tess_request *request)
{
    tess_requirement_add_value(tess_selector_add(&request->rules.node_selector, "host", TESS_OP_IN), host);
    return request;
}

static void teach(struct scene *scene, int times, struct tess_request *request)
{
    for (int i = 0; i < times; i++)
        tess_placer_observe(scene->placer, request);
    tess_request_free(request);
}

TEST(a_remainder_is_worth_what_the_expected_slices_can_use)
{
    static struct tess_remainders remainders;
    static double slices[TESS_REMAINDER_SIZES];
    static const int open_cards[TESS_REMAINDER_SIZES];
    slices[470] = 1000;
    tess_remainders_reset(&remainders);
    for (int i = 0; i < 10; i++)
        tess_remainders_reprice(&remainders, slices, open_cards);
    assert_float_equal(remainders.worth[469], 0, 0);
    assert_float_equal(remainders.worth[530], remainders.worth[470], 0);
    assert_in_range((int)remainders.worth[470], 450, 500);
    assert_float_equal(remainders.worth[TESS_CARD_MILLI], TESS_CARD_MILLI, 0);
}

TEST(prices_stay_finite_for_any_forecast)
{
    static struct tess_remainders remainders;
    struct tess_random random = { 1 };
    tess_remainders_reset(&remainders);
    for (int round = 0; round < 60; round++) {
        double slices[TESS_REMAINDER_SIZES] = { 0 };
        int open_cards[TESS_REMAINDER_SIZES] = { 0 };
        for (int i = 0; i < round * round; i++) {
            slices[1 + tess_random_below(&random, round % 2 ? 999 : 30)] = round % 3 ? 1e9 : 1e-9;
            open_cards[tess_random_below(&random, TESS_CARD_MILLI)] += round % 5 * 1000;
        }
        tess_remainders_reprice(&remainders, slices, open_cards);
        for (int size = 0; size < TESS_REMAINDER_SIZES; size++)
            CHECK(remainders.worth[size] >= 0 && remainders.worth[size] <= TESS_CARD_MILLI, "round %d",
                  round);
    }
}

TEST(a_few_pods_on_an_idle_cluster_share_one_card)
{
    SCENE(scene, 0);
    add_node(&scene, "a", spec_with_cards(CARDS(1000, 1000)));
    add_node(&scene, "b", spec_with_cards(CARDS(1000, 1000)));
    static const int sizes[] = { 47, 13, 25, 10 };
    for (size_t i = 0; i < TESS_COUNT(sizes); i++) {
        assert_string_equal(place(&scene, pod(percent(sizes[i]), 1, 1)), "a");
        assert_int_equal(scene.placement.cards[0], 1);
    }
}

TEST(a_small_slice_leaves_alone_the_remainder_that_common_slices_need)
{
    SCENE(scene, 0);
    add_node(&scene, "tight", spec_with_cards(CARDS(1000)));
    add_node(&scene, "loose", spec_with_cards(CARDS(1000)));
    add_node(&scene, "spare", spec_with_cards(CARDS(1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000)));
    CHECK_PLACED(scene, only_on("tight", pod(percent(50), 1, 1)));
    CHECK_PLACED(scene, only_on("loose", pod(percent(30), 1, 1)));
    teach(&scene, 200, pod(percent(50), 1, 1));
    assert_string_equal(place(&scene, pod(percent(20), 1, 1)), "loose");
}

TEST(cpu_goes_where_it_strands_no_gpu)
{
    SCENE(scene, 0);
    add_node(&scene, "many", spec_with_cards(CARDS(1000, 1000, 1000, 1000)));
    add_node(&scene, "few", spec_with_cards(CARDS(1000)));
    teach(&scene, 100, pod(whole, 1, 16));
    assert_string_equal(place(&scene, pod(whole, 0, 40)), "few");
    add_node(&scene, "none", spec_with_cards(CARDS(0)));
    assert_string_equal(place(&scene, pod(whole, 0, 1)), "none");
}

TEST(a_model_that_others_depend_on_is_spared)
{
    SCENE(scene, 0);
    add_node(&scene, "wanted", spec_with_cards(CARDS(2000)));
    add_node(&scene, "other", spec_with_cards(CARDS(1000)));
    teach(&scene, 50, only_on("wanted", pod(whole, 1, 1)));
    assert_string_equal(place(&scene, pod(whole, 1, 1)), "other");
}

TEST(a_portion_takes_the_small_card_where_others_ask_by_size)
{
    SCENE(scene, 0);
    add_node(&scene, "large", spec_with_cards(CARDS(80000)));
    add_node(&scene, "small", spec_with_cards(CARDS(24000)));
    teach(&scene, 50, pod((struct tess_size){ TESS_SIZE_MIB, 8000 }, 1, 1));
    assert_string_equal(place(&scene, pod(percent(50), 1, 1)), "small");
}

TEST(a_large_node_is_kept_whole_before_any_large_pod_is_seen)
{
    SCENE(scene, 0);
    add_node(&scene, "large", spec_with_cards(CARDS(1000, 1000, 1000, 1000)));
    add_node(&scene, "one", spec_with_cards(CARDS(1000)));
    add_node(&scene, "two", spec_with_cards(CARDS(1000)));
    CHECK_PLACED(scene, pod(whole, 1, 1));
    CHECK_PLACED(scene, pod(whole, 1, 1));
    assert_string_equal(place(&scene, pod(whole, 4, 1)), "large");
}

TEST(the_demand_mix_follows_a_new_workload_and_stays_bounded)
{
    struct tess_demand demand = { 0 };
    tess_autorequest *request = pod(whole, 1, 1);
    for (int64_t i = 0; i < 20000; i++) {
        request->resources.common[TESS_CPU] = i < 10000 ? 1000 + i : 7;
        request->resources.common[TESS_MEMORY] = i < 10000 ? INT64_C(1) << i % 50 : 7;
        tess_demand_record(&demand, request, TESS_ANY_MODEL, 2048);
        assert_in_range(demand.kind_count, 1, 1024);
    }
    assert_int_equal(demand.kinds[0]->shape.cpu, 7);
    assert_true(demand.kinds[0]->weight > 0.99 * demand.weight);
    tess_demand_free(&demand);
}

TEST(one_pod_that_needs_a_large_card_is_enough_to_keep_smaller_ones_off_them)
{
    SCENE(scene, 0);
    add_node(&scene, "large", spec_with_cards(CARDS(80000, 80000, 80000, 80000)));
    add_node(&scene, "small", spec_with_cards(CARDS(24000, 24000, 24000, 24000)));
    CHECK_PLACED(scene, pod((struct tess_size){ TESS_SIZE_MIB, 70000 }, 1, 1));
    assert_string_equal(place(&scene, pod((struct tess_size){ TESS_SIZE_MIB, 20000 }, 1, 1)), "small");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_remainder_is_worth_what_the_expected_slices_can_use),
        cmocka_unit_test(prices_stay_finite_for_any_forecast),
        cmocka_unit_test(a_few_pods_on_an_idle_cluster_share_one_card),
        cmocka_unit_test(a_small_slice_leaves_alone_the_remainder_that_common_slices_need),
        cmocka_unit_test(cpu_goes_where_it_strands_no_gpu),
        cmocka_unit_test(a_model_that_others_depend_on_is_spared),
        cmocka_unit_test(a_portion_takes_the_small_card_where_others_ask_by_size),
        cmocka_unit_test(a_large_node_is_kept_whole_before_any_large_pod_is_seen),
        cmocka_unit_test(the_demand_mix_follows_a_new_workload_and_stays_bounded),
        cmocka_unit_test(one_pod_that_needs_a_large_card_is_enough_to_keep_smaller_ones_off_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
