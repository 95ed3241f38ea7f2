#include "check.h"

#include "base/random.h"
#include "plan/forecast.h"
#include "plan/openb.h"

static void make_trace(uint64_t seed, struct tess_scenario *scenario)
{
    struct tess_random random = { seed };
    tess_autobuffer pods = { 0 };
    tess_buffer_add_text(&pods, TESS_OPENB_POD_HEADER ",creation_time,deletion_time\n");
    for (int i = 0; i < 200; i++) {
        int devices = (int)tess_random_below(&random, 3), created = (int)tess_random_below(&random, 100);
        int milli = devices ? 100 + 100 * (int)tess_random_below(&random, 10) : 0;
        tess_buffer_printf(&pods, "p%d,1000,1,%d,%d,%d,%d\n", i, devices, milli, created,
                           created + (int)tess_random_below(&random, 20));
    }
    struct tess_error err = { 0 };
    const char *nodes = TESS_OPENB_NODE_HEADER "\na,9000,99,8,A\nb,9000,99,2,B\nc,4000,99,8,B\n";
    CHECK(tess_openb_parse("nodes", nodes, TESS_WANT_NODES, scenario, &err) == 0 &&
              tess_openb_parse("pods", pods.data, TESS_WANT_PODS, scenario, &err) == 0,
          "%s", err.text);
}

TEST(a_replay_ends_rewound_to_its_peak)
{
    for (uint64_t seed = 1; seed <= 10; seed++) {
        tess_autoscenario scenario = { 0 };
        tess_autoforecast forecast = { 0 };
        make_trace(seed, &scenario);
        tess_forecast_run(&forecast, &scenario, (struct tess_forecast_options){ .replay = true });
        assert_int_equal(forecast.trial.need.gpus, forecast.ours.peak.gpus);
        assert_true(forecast.ours.mean_gpus <= forecast.baseline.mean_gpus);
        for (size_t i = 0; i < scenario.pod_count; i++) {
            const struct tess_plan_pod *pod = &scenario.pods[i];
            bool alive = pod->created <= forecast.peak_time && forecast.peak_time <= pod->deleted;
            bool surely = pod->created < forecast.peak_time && forecast.peak_time < pod->deleted;
            CHECK(forecast.trial.held[i] ? alive : !surely || !forecast.fates[i].node, "seed %d, %s",
                  (int)seed, pod->name);
        }
    }
}

TEST(leaving_out_the_baseline_changes_no_decision)
{
    tess_autoscenario scenario = { 0 };
    tess_autoforecast with = { 0 };
    tess_autoforecast without = { 0 };
    make_trace(1, &scenario);
    tess_forecast_run(&with, &scenario, (struct tess_forecast_options){ .replay = true });
    tess_forecast_run(&without, &scenario,
                      (struct tess_forecast_options){ .replay = true, .no_baseline = true });
    assert_true(with.placed > 0 && with.placed < scenario.pod_count);
    assert_int_equal(without.baseline.peak.gpus, 0);
    for (size_t i = 0; i < scenario.pod_count; i++) {
        const struct tess_fate *a = &with.fates[i], *b = &without.fates[i];
        CHECK(a->node && b->node ? a->node->index == b->node->index && a->cards == b->cards
                                 : a->node == b->node,
              "pod %zu", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_ends_rewound_to_its_peak),
        cmocka_unit_test(leaving_out_the_baseline_changes_no_decision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
