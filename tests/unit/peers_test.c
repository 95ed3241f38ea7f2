#include "objects.h"

#include "core/peers/roster.h"

#define REQUIRED(kind, term) \
    "affinity: {" kind ": {requiredDuringSchedulingIgnoredDuringExecution: [" term "]}}"
#define PREFERRED(kind, terms) \
    "affinity: {" kind ": {preferredDuringSchedulingIgnoredDuringExecution: [" terms "]}}"
#define WEB_BY(key) "topologyKey: " key ", labelSelector: {matchLabels: {app: web}}"
#define NEAR_WEB(key) REQUIRED("podAffinity", "{" WEB_BY(key) "}")
#define AWAY_FROM_WEB(key) REQUIRED("podAntiAffinity", "{" WEB_BY(key) "}")
#define RATHER(kind, key) PREFERRED(kind, "{weight: 1, podAffinityTerm: {" WEB_BY(key) "}}")
#define SPREAD(fields) "topologySpreadConstraints: [{" WEB_BY("zone") ", " fields "}]"
#define ON(host) "nodeSelector: {host: " host "}"
#define PORT(fields) "initContainers: [{name: side, restartPolicy: Always, ports: [{" fields "}]}]"

static struct tess_request *app(const char *name, const char *spec)
{
    tess_autofree char *metadata = tess_format("labels: {app: %s}, annotations: {gpu-fraction: '0.1'}", name);
    tess_autofree char *whole = tess_format(ONE_CONTAINER ", %s", spec);
    return request_of(metadata, whole);
}

/* Nodes a1, a2 and b1 are in zones a and b; x is in none. */
static void add_zones(struct scene *scene)
{
    static const char *const names[] = { "a1", "a2", "b1", "x" };
    for (size_t i = 0; i < TESS_COUNT(names); i++) {
        struct tess_node_spec spec = spec_with_cards(CARDS(10000));
        if (names[i][1])
            tess_labels_set(&spec.traits.labels, "zone", (char[]){ names[i][0], 0 });
        add_node(scene, names[i], spec);
    }
}

TEST(each_rule_is_named_with_its_numbers)
{
    static const struct {
        const char *spec, *cause;
    } cases[] = {
        { NEAR_WEB("zone") ", " ON("b1"), "1 node: the pod's affinity needs a matching pod in the same zone "
                                          "(found 2 pods where app is web)." },
        { NEAR_WEB("zone") ", " ON("x"), "the pod's affinity needs the node label zone." },
        { AWAY_FROM_WEB("zone") ", " ON("a2"), "the pod's anti-affinity forbids a matching pod in the same "
                                               "zone (found 2 pods where app is web)." },
        { SPREAD("maxSkew: 2, nodeAffinityPolicy: Ignore") ", " ON("a2"),
          "allows 2 pods in one zone (maxSkew is 2, and the emptiest has 0 pods where app is web)." },
        { SPREAD("maxSkew: 1, minDomains: 2") ", " ON("a1"), "minDomains is 2 with only 1 to use" },
        { SPREAD("maxSkew: 1") ", " ON("x"), "the pod's topology spread needs the node label zone." },
        { PORT("hostPort: 53, protocol: UDP") ", " ON("a1"), "another pod has host port 53/UDP." },
    };
    SCENE(scene, 0);
    add_zones(&scene);
    CHECK_PLACED(scene, app("web", ON("a1")));
    CHECK_PLACED(scene,
                 app("web", ON("a1") ", hostNetwork: true, " PORT("containerPort: 53, protocol: UDP")));
    for (size_t i = 0; i < TESS_COUNT(cases); i++)
        CHECK_WAITS(scene, app("web", cases[i].spec), cases[i].cause);
}

TEST(a_waiting_pod_is_woken_by_the_pods_that_its_rule_is_about_and_by_no_others)
{
    SCENE(scene, 0);
    add_zones(&scene);
    tess_autorequest *waiting = app("cache", NEAR_WEB("zone") ", " ON("a2"));
    assert_false(tess_placer_choose(scene.placer, waiting, &scene.placement));
    struct tess_versions before = tess_cluster_versions(scene.cluster);
    CHECK_PLACED(scene, app("batch", AWAY_FROM_WEB("host") ", " ON("b1")));
    assert_int_equal(tess_cluster_versions(scene.cluster).relief, before.relief);
    tess_cluster_remove_pod(scene.cluster, scene.pod);
    tess_cluster_set_namespace(scene.cluster, "new", &(struct tess_labels){ 0 });
    assert_false(tess_placer_worth_retrying(scene.placer, waiting, before.any));
    CHECK_PLACED(scene, app("web", ON("a1")));
    assert_true(tess_placer_worth_retrying(scene.placer, waiting, before.any));
}

TEST(replicas_share_a_profile_and_selectors_out_of_use_are_forgotten)
{
    SCENE(scene, 0);
    add_zones(&scene);
    CHECK_PLACED(scene, app("web", ""));
    const struct tess_pod *first = scene.pod;
    CHECK_PLACED(scene, app("web", ""));
    assert_ptr_equal(scene.pod->profile, first->profile);
    for (int i = 0; i < 3000; i++) {
        tess_autofree char *spec = tess_format(
            REQUIRED("podAntiAffinity", "{topologyKey: host, labelSelector: {matchLabels: {job: j%d}}}"), i);
        CHECK_PLACED(scene, app("batch", spec));
        tess_cluster_remove_pod(scene.cluster, scene.pod);
    }
    const struct tess_roster *roster = tess_cluster_roster(scene.cluster);
    assert_in_range(roster->censuses.count + roster->stances.count, 1, 2000);
}

TEST(preferences_outrank_packing_and_keep_no_pod_waiting)
{
    static const struct {
        const char *spec, *nodes;
    } cases[] = {
        { "", "a1 a1 a1 a1 a1 " },
        { RATHER("podAntiAffinity", "host"), "a1 a2 b1 x a1 " },
        { RATHER("podAntiAffinity", "zone"), "a1 b1 x x x " },
        { SPREAD("maxSkew: 1, whenUnsatisfiable: ScheduleAnyway"), "a1 b1 a1 b1 a1 " },
        { PREFERRED("nodeAffinity",
                    "{weight: 2, preference: {matchExpressions: [{key: zone, operator: Exists}]}},"
                    "{weight: 1, preference: {matchFields: [{key: metadata.name, operator: In, "
                    "values: [b1]}]}}, {weight: 9, preference: {}}"),
          "b1 b1 b1 b1 b1 " },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        SCENE(scene, .strategy = tess_strategy_find("first-fit"));
        add_zones(&scene);
        tess_autobuffer nodes = { 0 };
        for (int replica = 0; replica < 5; replica++)
            tess_buffer_printf(&nodes, "%s ", place(&scene, app("web", cases[i].spec)));
        assert_string_equal(nodes.data, cases[i].nodes);
    }
}

TEST(a_soft_taint_outweighs_one_other_preference_and_yields_when_nothing_else_fits)
{
    SCENE(scene, .strategy = tess_strategy_find("first-fit"));
    struct tess_node_spec spec = spec_with_cards(CARDS(10000));
    tess_traits_add_taint(&spec.traits, "busy", "", "PreferNoSchedule");
    add_node(&scene, "tainted", spec);
    add_node(&scene, "plain", spec_with_cards(CARDS(10000)));
    assert_string_equal(place(&scene, app("web", "tolerations: [{key: busy}]")), "tainted");
    for (int i = 0; i < 10; i++)
        assert_string_equal(place(&scene, app("db", RATHER("podAffinity", "host"))), "plain");
    assert_string_equal(place(&scene, app("db", "")), "tainted");
}

TEST(what_the_api_server_would_refuse_is_refused_with_the_field)
{
    static const struct {
        const char *spec, *cause;
    } cases[] = {
        { REQUIRED("podAffinity", "{}"), "podAffinity: topologyKey is missing" },
        { REQUIRED("podAntiAffinity", "{topologyKey: zone, labelSelector: {app: web}}"), "matchLabels" },
        { "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {}}}", "must be a list" },
        { PREFERRED("podAffinity", "{podAffinityTerm: {" WEB_BY("zone") "}}"), "weight must be" },
        { PREFERRED("nodeAffinity", "{weight: 101}"), "from 1 to 100" },
        { SPREAD("maxSkew: 0"), "maxSkew" },
        { SPREAD("maxSkew: 1, whenUnsatisfiable: Never"), "DoNotSchedule or ScheduleAnyway" },
        { SPREAD("maxSkew: 1, nodeTaintsPolicy: Honour"), "Honor or Ignore" },
        { PORT("hostPort: 70000"), "container side: hostPort" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        tess_autodocuments documents = { 0 };
        tess_autofree char *yaml = tess_format("{spec: {" ONE_CONTAINER ", %s}}", cases[i].spec);
        tess_autorequest *request = NULL;
        struct tess_error err;
        CHECK(tess_pod_request_read(parse_yaml(&documents, yaml), "default", &request, &err) < 0, "%s", yaml);
        CHECK_CONTAINS(err.text, cases[i].cause);
    }
}

TEST(a_pod_with_more_terms_than_are_checked_is_held)
{
    tess_autobuffer terms = { 0 };
    for (int i = 0; i < 257; i++)
        tess_buffer_add_text(&terms, "{topologyKey: zone},");
    tess_autofree char *spec = tess_format(REQUIRED("podAntiAffinity", "%s"), terms.data);
    SCENE(scene, 0);
    CHECK_WAITS(scene, app("web", spec), "more than 256 terms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_is_named_with_its_numbers),
        cmocka_unit_test(a_waiting_pod_is_woken_by_the_pods_that_its_rule_is_about_and_by_no_others),
        cmocka_unit_test(replicas_share_a_profile_and_selectors_out_of_use_are_forgotten),
        cmocka_unit_test(preferences_outrank_packing_and_keep_no_pod_waiting),
        cmocka_unit_test(a_soft_taint_outweighs_one_other_preference_and_yields_when_nothing_else_fits),
        cmocka_unit_test(what_the_api_server_would_refuse_is_refused_with_the_field),
        cmocka_unit_test(a_pod_with_more_terms_than_are_checked_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
