#include "objects.h"

#define KEY(container, suffix) "nvidia.com/container." container ".gpu-" suffix ": "
#define SM_SHARING KEY("a", "compute.mode") "sm-sharing"
#define GPUS(name, count) "{name: " name ", resources: {limits: {nvidia.com/gpu: " count "}}}"

static struct tess_request *slice(const char *annotations)
{
    return request_annotated(annotations, ONE_CONTAINER);
}

static struct tess_request *sm_slice_in(const char *namespace)
{
    tess_autofree char *metadata =
        tess_format("namespace: %s, annotations: {gpu-memory: '100', " SM_SHARING "}", namespace);
    return request_of(metadata, ONE_CONTAINER);
}

TEST(requests_are_placed_to_the_last_mib_and_limits_may_overlap)
{
    SCENE(scene, 0);
    add_node(&scene, "n", spec_with_cards(CARDS(45459)));
    for (int i = 0; i < 3; i++)
        CHECK_PLACED(scene, slice("gpu-fraction: '0.33', gpu-fraction.limit: '0.9'"));
    CHECK_WAITS(
        scene, slice("gpu-memory: '457'"),
        "0/1 nodes can take this pod (457Mi of a GPU). 1 node: not enough free GPU memory (largest free "
        "slice is 456Mi).");
    CHECK_PLACED(scene, slice("gpu-memory: '456'"));
}

TEST(several_devices_are_distinct_cards_of_one_node)
{
    SCENE(scene, 0);
    add_node(&scene, "three", spec_with_cards(CARDS(81920, 81920, 81920)));
    add_node(&scene, "mixed", spec_with_cards(CARDS(81920, 24000, 81920, 81920, 81920)));
    for (int i = 0; i < 2; i++) {
        assert_string_equal(place(&scene, slice("gpu-memory: '40960', gpu-fraction-num-devices: '4'")),
                            "mixed");
        assert_int_equal(scene.placement.cards[0], 0x1d);
    }
    CHECK_WAITS(scene, slice("gpu-memory: '40960', gpu-fraction-num-devices: '4'"),
                "too few GPUs (at most 3)");
}

TEST(a_node_may_have_sixty_four_cards)
{
    SCENE(scene, 0);
    int32_t cards[TESS_MAX_CARDS + 1] = { 0 };
    for (size_t i = 0; i < TESS_MAX_CARDS; i++)
        cards[i] = 10000;
    add_node(&scene, "n", spec_with_cards(cards));
    CHECK_PLACED(scene, request_of("", "containers: [" GPUS("a", "64") "]"));
    assert_true(scene.placement.cards[0] == UINT64_MAX);
    tess_cluster_remove_pod(scene.cluster, scene.pod);
    CHECK_PLACED(scene, slice("gpu-fraction: '0.5', gpu-fraction-num-devices: '64'"));
    assert_true(scene.placement.cards[0] == UINT64_MAX);
}

TEST(a_card_keeps_to_one_compute_mode_until_it_is_empty)
{
    SCENE(scene, 0);
    add_node(&scene, "n", spec_with_cards(CARDS(10000)));
    CHECK_PLACED(scene, slice("gpu-memory: '100'"));
    CHECK_WAITS(scene, sm_slice_in("x"), "compute mode time-slicing, not sm-sharing");
    tess_cluster_remove_pod(scene.cluster, scene.pod);
    CHECK_PLACED(scene, sm_slice_in("x"));
    CHECK_WAITS(scene, slice("gpu-memory: '100'"), "compute mode sm-sharing, not time-slicing");
    CHECK_WAITS(scene, request_of("", "containers: [" GPUS("a", "1") "]"), "not enough idle GPUs");
}

TEST(sm_sharing_keeps_to_one_namespace_unless_widened_and_to_the_client_limit)
{
    SCENE(strict, 0);
    SCENE(widened, .mix_sm_namespaces = true);
    add_node(&strict, "n", spec_with_cards(CARDS(10000)));
    add_node(&widened, "n", spec_with_cards(CARDS(10000)));
    CHECK_PLACED(strict, sm_slice_in("x"));
    CHECK_WAITS(strict, sm_slice_in("z"), "another namespace");
    for (int i = 0; i < TESS_DEFAULT_MPS_CLIENTS; i++)
        CHECK_PLACED(widened, sm_slice_in(i % 2 ? "x" : "z"));
    CHECK_WAITS(widened, sm_slice_in("x"), "MPS clients");
}

TEST(an_init_container_reuses_what_later_containers_keep_and_a_sidecar_does_not)
{
    SCENE(scene, 0);
    const struct tess_node *node = add_node(&scene, "n", spec_with_cards(CARDS(10240)));
    const char *both = KEY("i", "memory.request") "8Gi, " KEY("a", "memory.request") "6Gi";
    CHECK_WAITS(scene,
                request_annotated(both, "initContainers: [{name: i, restartPolicy: Always}], " ONE_CONTAINER),
                "not all of them together");
    CHECK_PLACED(scene, request_annotated(both, "initContainers: [{name: i}], " ONE_CONTAINER));
    assert_int_equal(node->cards[0].free_mib, 2048);

    add_node(&scene, "whole", spec_with_cards(CARDS(100, 100, 100)));
    CHECK_PLACED(scene, request_of("", "initContainers: [" GPUS("i", "3") "], containers: [" GPUS(
                                           "a", "1") "," GPUS("b", "2") "]"));
    assert_int_equal(scene.placement.cards[0], 7);
    assert_int_equal(scene.placement.cards[1], 1);
    assert_int_equal(scene.placement.cards[2], 6);
}

TEST(containers_are_rearranged_when_the_first_choice_shuts_one_out)
{
    /* Largest first onto the first card gives 5+4 and 4+3, and leaves the last two with no room together. */
    SCENE(scene, .strategy = tess_strategy_find("first-fit"));
    add_node(&scene, "n", spec_with_cards(CARDS(10, 10)));
    static const int sizes[] = { 5, 4, 4, 3, 2, 2 };
    struct tess_request *request = tess_request_new("default");
    for (size_t i = 0; i < TESS_COUNT(sizes); i++)
        tess_request_add_ask(request, "c",
                             (struct tess_ask){ .size = { TESS_SIZE_MIB, sizes[i] }, .devices = 1 });
    CHECK_PLACED(scene, request);
}

TEST(whole_gpus_need_allocatable_too_and_come_from_one_model_where_they_can)
{
    SCENE(scene, 0);
    struct tess_node_spec spec = spec_with_cards(CARDS(100, 200, 200, 300));
    spec.allocatable.common[TESS_WHOLE_GPUS] = 3;
    add_node(&scene, "n", spec);
    CHECK_PLACED(scene, request_of("", "containers: [" GPUS("a", "2") "]"));
    assert_int_equal(scene.placement.cards[0], 6);
    CHECK_WAITS(scene, request_of("", "containers: [" GPUS("a", "2") "]"),
                "not enough nvidia.com/gpu (needs 2, at most 1 free)");
}

TEST(each_shortage_is_named_with_the_nearest_miss)
{
    static const struct {
        const char *resources, *cause;
    } cases[] = {
        { "cpu: 64500m", "not enough cpu (needs 64.5, at most 64 free)" },
        { "memory: 300Gi", "not enough memory (needs 300Gi, at most 256Gi free)" },
        { "ephemeral-storage: 1536Mi", "not enough ephemeral-storage (needs 1.5Gi, at most 0 free)" },
        { "example.com/nic: 1", "not enough example.com/nic" },
    };
    SCENE(scene, 0);
    CHECK_WAITS(scene, slice(""), "no nodes");
    add_node(&scene, "n", spec_with_cards(CARDS(10240)));
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        tess_autofree char *spec =
            tess_format("containers: [{name: a, resources: {requests: {%s}}}]", cases[i].resources);
        CHECK_WAITS(scene, request_of("", spec), cases[i].cause);
    }
    CHECK_WAITS(scene, slice("gpu-memory: '20000'"), "too small (the largest has 10Gi)");
    for (int i = 0; i < 110; i++)
        CHECK_PLACED(scene, slice(""));
    CHECK_WAITS(scene, slice(""), "too many pods");
}

#define TERMS(terms)                                                                                        \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" terms \
    "]}}}"
#define TERM(expression) "{matchExpressions: [{" expression "}]}"

TEST(selectors_affinity_and_taints_follow_kubernetes)
{
    static const struct {
        const char *taint_effect, *spec, *cause;
    } cases[] = {
        { NULL, "nodeSelector: {size: '10'}", NULL },
        { NULL, "nodeSelector: {size: '9'}", "node selector (size is 9)" },
        { NULL, TERMS(TERM("key: size, operator: Gt, values: ['9']")), NULL },
        { NULL, TERMS(TERM("key: size, operator: Lt, values: ['9']")), "size is under 9" },
        { NULL, TERMS(TERM("key: host, operator: Gt, values: ['-1']")), "node affinity" },
        { NULL, TERMS(TERM("key: absent, operator: NotIn, values: [x]")), NULL },
        { NULL, TERMS(TERM("key: absent, operator: Exists")), "absent is set" },
        { NULL, TERMS(TERM("key: size, operator: DoesNotExist") "," TERM("key: size, operator: Exists")),
          NULL },
        { NULL, TERMS("{}"), "node affinity" },
        { NULL, TERMS(""), "node affinity" },
        { NULL, TERMS("{matchFields: [{key: metadata.name, operator: In, values: [node]}]}"), NULL },
        { NULL, TERMS("{matchFields: [{key: metadata.name, operator: NotIn, values: [node]}]}"),
          "name is not node" },
        { "NoSchedule", "", "does not tolerate taint k=v:NoSchedule" },
        { "NoSchedule", "tolerations: [{key: k, value: v}]", NULL },
        { "NoSchedule", "tolerations: [{key: k}]", "taint" },
        { "NoSchedule", "tolerations: [{operator: Exists}]", NULL },
        { "NoExecute", "tolerations: [{key: k, operator: Exists, effect: NoSchedule}]", "taint" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        SCENE(scene, 0);
        struct tess_node_spec node = spec_with_cards(CARDS(100));
        tess_labels_set(&node.traits.labels, "size", "10");
        if (cases[i].taint_effect)
            tess_traits_add_taint(&node.traits, "k", "v", cases[i].taint_effect);
        add_node(&scene, "node", node);
        tess_autofree char *spec = tess_format(ONE_CONTAINER ", %s", cases[i].spec);
        CHECK(!*place(&scene, request_of("", spec)) == (cases[i].cause != NULL), "%s", spec);
        if (cases[i].cause)
            CHECK_CONTAINS(tess_buffer_text(&scene.why), cases[i].cause);
    }
}

TEST(a_running_pods_anti_affinity_bars_its_whole_domain_until_it_leaves)
{
    SCENE(scene, 0);
    static const char *const names[] = { "first", "second" };
    for (size_t i = 0; i < TESS_COUNT(names); i++) {
        struct tess_node_spec spec = spec_with_cards(CARDS(100));
        tess_labels_set(&spec.traits.labels, "zone", "z");
        add_node(&scene, names[i], spec);
    }
    struct tess_pod *loner =
        bound_pod_of("{spec: {" ONE_CONTAINER
                     ", affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                     "[{topologyKey: zone, labelSelector: {matchLabels: {app: noisy}}}]}}}}");
    tess_cluster_add_pod(scene.cluster, "first", loner);
    CHECK_WAITS(scene, request_of("labels: {app: noisy}", ONE_CONTAINER),
                "2 nodes: a running pod's anti-affinity");
    CHECK_PLACED(scene, request_of("labels: {app: quiet}", ONE_CONTAINER));
    CHECK_PLACED(scene, request_of("namespace: other, labels: {app: noisy}", ONE_CONTAINER));

    tess_autorequest *waiting =
        request_of("labels: {app: noisy}", ONE_CONTAINER ", nodeSelector: {host: second}");
    uint64_t since = tess_cluster_versions(scene.cluster).any;
    tess_cluster_remove_pod(scene.cluster, loner);
    assert_true(tess_placer_worth_retrying(scene.placer, waiting, since));
    assert_true(tess_placer_choose(scene.placer, waiting, &scene.placement));
}

TEST(slices_follow_their_card_when_the_node_changes_or_comes_back)
{
    SCENE(scene, 0);
    add_node(&scene, "n", spec_with_cards(CARDS(10000)));
    CHECK_PLACED(scene, slice("gpu-memory: '6000'"));
    tess_cluster_remove_node(scene.cluster, "n");
    CHECK_WAITS(scene, slice(""), "no nodes");

    struct tess_node_spec spec = spec_with_cards(CARDS(0));
    tess_node_spec_add_gpu(&spec, "GPU-new", "card", 10000)->unhealthy = true;
    tess_node_spec_add_gpu(&spec, "GPU-0", "card", 10000);
    const struct tess_node *node = add_node(&scene, "n", spec);
    assert_int_equal(node->cards[1].free_mib, 4000);
    CHECK_WAITS(scene, slice("gpu-memory: '6000'"), "largest free slice is 4000Mi");
}

TEST(the_baselines_choose_as_they_are_defined)
{
    /* After the three pods below, the nodes have 1+1, 0.7+1, 0.4+1 and 1 cards free; the last the least CPU.
     */
    static const struct {
        const char *strategy, *node;
        tess_card_set card;
    } cases[] = {
        { "first-fit", "a", 1 }, { "spread", "a", 1 },    { "kai", "c", 1 },
        { "best-fit", "d", 1 },  { "whole-gpu", "d", 1 },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        SCENE(scene, .strategy = tess_strategy_find(cases[i].strategy));
        add_node(&scene, "a", spec_with_cards(CARDS(1000, 1000)));
        add_node(&scene, "b", spec_with_cards(CARDS(1000, 1000)));
        add_node(&scene, "c", spec_with_cards(CARDS(1000, 1000)));
        add_node(&scene, "d", spec_with_cards(CARDS(1000)));
        CHECK_PLACED(scene,
                     request_annotated("gpu-fraction: '0.3'", ONE_CONTAINER ", nodeSelector: {host: b}"));
        CHECK_PLACED(scene,
                     request_annotated("gpu-fraction: '0.6'", ONE_CONTAINER ", nodeSelector: {host: c}"));
        CHECK_PLACED(
            scene,
            request_of("",
                       "nodeSelector: {host: d}, containers: [{name: a, resources: {requests: {cpu: 32}}}]"));
        const char *node = place(&scene, slice("gpu-fraction: '0.2'"));
        CHECK(strcmp(node, cases[i].node) == 0 && scene.placement.cards[0] == cases[i].card, "%s chose %s",
              cases[i].strategy, node);
    }
}

TEST(a_node_takes_no_slice_while_another_schedulers_pod_may_be_on_a_shared_card)
{
    SCENE(scene, 0);
    add_node(&scene, "n", spec_with_cards(CARDS(10000)));
    CHECK_PLACED(scene, slice("gpu-memory: '100'"));
    struct tess_pod *intruder = bound_pod_of("{spec: {containers: [" GPUS("a", "1") "]}}");
    tess_cluster_add_pod(scene.cluster, "n", intruder);
    CHECK_WAITS(scene, slice("gpu-memory: '100'"), "a pod that has no grant");
    tess_cluster_remove_pod(scene.cluster, intruder);
    CHECK_PLACED(scene, slice("gpu-memory: '100'"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_are_placed_to_the_last_mib_and_limits_may_overlap),
        cmocka_unit_test(several_devices_are_distinct_cards_of_one_node),
        cmocka_unit_test(a_node_may_have_sixty_four_cards),
        cmocka_unit_test(a_card_keeps_to_one_compute_mode_until_it_is_empty),
        cmocka_unit_test(sm_sharing_keeps_to_one_namespace_unless_widened_and_to_the_client_limit),
        cmocka_unit_test(an_init_container_reuses_what_later_containers_keep_and_a_sidecar_does_not),
        cmocka_unit_test(containers_are_rearranged_when_the_first_choice_shuts_one_out),
        cmocka_unit_test(whole_gpus_need_allocatable_too_and_come_from_one_model_where_they_can),
        cmocka_unit_test(each_shortage_is_named_with_the_nearest_miss),
        cmocka_unit_test(selectors_affinity_and_taints_follow_kubernetes),
        cmocka_unit_test(a_running_pods_anti_affinity_bars_its_whole_domain_until_it_leaves),
        cmocka_unit_test(slices_follow_their_card_when_the_node_changes_or_comes_back),
        cmocka_unit_test(the_baselines_choose_as_they_are_defined),
        cmocka_unit_test(a_node_takes_no_slice_while_another_schedulers_pod_may_be_on_a_shared_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
