#include "objects.h"

#include "base/random.h"
#include "core/storage/check.h"
#include "kube/storage_object.h"

#define WAITING "{metadata: {name: w}, provisioner: csi, volumeBindingMode: WaitForFirstConsumer"
#define STATIC "{metadata: {name: w}, volumeBindingMode: WaitForFirstConsumer}"
#define DONE "annotations: {pv.kubernetes.io/bind-completed: x}"
#define ON(host)                                                                                           \
    "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: " \
    "[" host "]}]}]}}"
#define ZONE "topology.kubernetes.io/zone"

struct world {
    struct scene scene;
    struct tess_storage *storage;
    struct tess_storage_object **objects;
    size_t count;
};

/* Nodes a and b are in the zones of those names, and c in none. */
static struct world new_world(void)
{
    struct world world = { .scene = scene_with((struct tess_placer_options){ 0 }) };
    world.storage = tess_cluster_storage(world.scene.cluster);
    for (char name[] = "a"; name[0] <= 'c'; name[0]++) {
        struct tess_node_spec spec = spec_with_cards(CARDS(1000));
        if (name[0] != 'c')
            tess_labels_set(&spec.traits.labels, ZONE, name);
        add_node(&world.scene, name, spec);
    }
    return world;
}

static void free_world(struct world *world)
{
    scene_free(&world->scene);
    for (size_t i = 0; i < world->count; i++)
        tess_storage_object_free(world->objects[i]);
    free(world->objects);
}
#define WORLD(name) tess_cleanup(free_world) struct world name = new_world()

/* Takes the text. Replaces any object of that name. */
static void set(struct world *world, enum tess_storage_kind kind, char *yaml)
{
    tess_autofree char *owned = yaml;
    tess_autodocuments documents = { 0 };
    struct tess_storage_object *object = NULL;
    struct tess_error err;
    CHECK(tess_storage_object_read(kind, parse_yaml(&documents, owned), "default", &object, &err) == 0, "%s",
          err.text);
    const struct tess_storage_object *old = tess_storage_get(world->storage, kind, object->key);
    if (old)
        tess_storage_remove(world->storage, old);
    tess_storage_add(world->storage, *TESS_APPEND(world->objects, world->count) = object);
}
#define SET(world, kind, ...) set((world), (kind), tess_format(__VA_ARGS__))

static void set_claim(struct world *world, const char *name, int size, const char *spec)
{
    SET(world, TESS_CLAIM,
        "{metadata: {name: %s, uid: u}, spec: {storageClassName: w, resources: {requests: {storage: %d}}, "
        "%s}}",
        name, size, spec);
}

static void set_volume(struct world *world, const char *name, int size, const char *spec)
{
    SET(world, TESS_VOLUME,
        "{metadata: {name: %s, labels: {tier: gold}}, status: {phase: Available},"
        " spec: {storageClassName: w, capacity: {storage: %d}, %s}}",
        name, size, spec);
}

/* Each letter is a claim. */
static struct tess_request *mounting(const char *claims)
{
    tess_autobuffer spec = { 0 };
    tess_buffer_add_text(&spec, ONE_CONTAINER ", volumes: [");
    for (; *claims; claims++)
        tess_buffer_printf(&spec, "{persistentVolumeClaim: {claimName: %c}}, ", *claims);
    tess_buffer_add_text(&spec, "]");
    return request_of("", spec.data);
}

struct names {
    char text[4];
};

static struct names admitted(struct world *world, const char *claims)
{
    tess_autorequest *request = mounting(claims);
    tess_autovolumes check = { 0 };
    tess_volume_check_start(&check, world->storage, request);
    struct names names = { "" };
    for (size_t i = 0, count = 0; i < 3; i++)
        if (tess_volume_check_admits(&check, tess_cluster_node(world->scene.cluster, i), NULL))
            names.text[count++] = (char)('a' + i);
    return names;
}

static const char *promised(const struct world *world, const char *claim)
{
    const char *name = tess_storage_find_claim(world->storage, "default", claim)->promised_volume;
    return name ? name : "";
}

TEST(a_claim_that_cannot_be_used_holds_its_pod_and_says_why)
{
    static const struct {
        const char *claim, *cause;
    } cases[] = {
        { "metadata: {name: x, namespace: other}", "Volume claim x does not exist." },
        { "metadata: {name: x, deletionTimestamp: now}", "is being deleted" },
        { "metadata: {name: x}, spec: {volumeName: v}, status: {phase: Lost}", "has lost its volume v" },
        { "metadata: {name: x, " DONE "}, spec: {volumeName: v}", "volume v, which does not exist" },
        { "metadata: {name: x}, spec: {volumeName: v, storageClassName: w}", "not yet bound to volume v" },
        { "metadata: {name: x}", "has no storage class" },
        { "metadata: {name: x}, spec: {storageClassName: gone}", "class gone does not exist" },
        { "metadata: {name: x, annotations: {volume.beta.kubernetes.io/storage-class: now}}",
          "without waiting" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        WORLD(world);
        SET(&world, TESS_STORAGE_CLASS, WAITING "}");
        SET(&world, TESS_STORAGE_CLASS, "{metadata: {name: now}}");
        SET(&world, TESS_CLAIM, "{%s}", cases[i].claim);
        CHECK_WAITS(world.scene, mounting("x"), cases[i].cause);
    }
}

TEST(an_ephemeral_claim_must_be_the_pods_own)
{
    WORLD(world);
    const char *spec = ONE_CONTAINER ", volumes: [{name: tmp, ephemeral: {}}]";
    SET(&world, TESS_STORAGE_CLASS, WAITING "}");
    CHECK_WAITS(world.scene, request_of("name: p, uid: mine", spec), "claim p-tmp has not yet been created");
    SET(&world, TESS_CLAIM,
        "{metadata: {name: p-tmp, ownerReferences: [{uid: other}, {uid: mine, controller: true}]},"
        " spec: {storageClassName: w}}");
    CHECK_WAITS(world.scene, request_of("name: p, uid: other", spec), "was not created for this pod");
    CHECK_PLACED(world.scene, request_of("name: p, uid: mine", spec));
}

TEST(a_bound_volume_reaches_the_nodes_of_its_affinity_and_zone)
{
    static const struct {
        const char *labels, *spec, *nodes;
    } cases[] = {
        { "", "", "abc" },
        { "", ON("b, c"), "bc" },
        { "", "nodeAffinity: {required: {nodeSelectorTerms: [{}]}}", "" },
        { ZONE ": b", "", "bc" },
        { ZONE ": x__a", ON("a, b"), "a" },
        { "failure-domain.beta.kubernetes.io/zone: a", "", "ac" },
        { "topology.kubernetes.io/region: r", "", "c" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        WORLD(world);
        SET(&world, TESS_CLAIM, "{metadata: {name: x, " DONE "}, spec: {volumeName: v}}");
        SET(&world, TESS_VOLUME, "{metadata: {name: v, labels: {%s}}, spec: {%s}}", cases[i].labels,
            cases[i].spec);
        CHECK(strcmp(admitted(&world, "x").text, cases[i].nodes) == 0, "case %zu", i);
    }
}

TEST(a_free_volume_must_suit_the_claim)
{
    static const struct {
        int size;
        const char *claim, *volume, *nodes;
    } cases[] = {
        { 5, "", ON("b"), "b" },
        { 6, "", "", "" },
        { 5, "accessModes: [ReadOnlyMany]", "accessModes: [ReadWriteOnce, ReadOnlyMany]", "abc" },
        { 5, "accessModes: [ReadWriteOnce, ReadOnlyMany]", "accessModes: [ReadOnlyMany]", "" },
        { 5, "", "volumeMode: Block", "" },
        { 5, "volumeAttributesClassName: fast", "", "" },
        { 5, "selector: {matchLabels: {tier: gold}}", "", "abc" },
        { 5, "selector: {matchLabels: {tier: tin}}", "", "" },
        { 5, "", "claimRef: {namespace: default, name: y}", "" },
        { 5, "", "claimRef: {namespace: default, name: x, uid: former}", "" },
        { 5, "", "claimRef: {namespace: default, name: x}, " ON("c"), "c" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        WORLD(world);
        SET(&world, TESS_STORAGE_CLASS, STATIC);
        set_claim(&world, "x", cases[i].size, cases[i].claim);
        set_volume(&world, "v", 5, cases[i].volume);
        CHECK(strcmp(admitted(&world, "x").text, cases[i].nodes) == 0, "case %zu", i);
    }
}

TEST(a_volume_is_promised_to_one_claim_for_as_long_as_its_pods_stay)
{
    WORLD(world);
    SET(&world, TESS_STORAGE_CLASS, STATIC);
    set_claim(&world, "x", 3, "");
    set_claim(&world, "y", 1, "");
    set_claim(&world, "z", 1, "");
    set_volume(&world, "large", 3, ON("b"));
    assert_string_equal(admitted(&world, "xy").text, "");
    assert_string_equal(admitted(&world, "xx").text, "b");
    set_volume(&world, "small", 2, "");
    assert_string_equal(place(&world.scene, mounting("xy")), "b");
    struct tess_pod *first = world.scene.pod;
    assert_string_equal(promised(&world, "x"), "large");
    assert_string_equal(promised(&world, "y"), "small");
    assert_string_equal(place(&world.scene, mounting("y")), "a");
    CHECK_WAITS(world.scene, mounting("z"), "3 nodes: no free volume of class w suits claim z (1).");
    tess_cluster_remove_pod(world.scene.cluster, first);
    assert_string_equal(admitted(&world, "z").text, "b");
}

TEST(provisioning_heeds_topology_capacity_and_an_earlier_choice)
{
    WORLD(world);
    SET(&world, TESS_STORAGE_CLASS,
        WAITING ", allowedTopologies: [{matchLabelExpressions: [{key: host, values: [b, c]}]}]}");
    set_claim(&world, "x", 5, "");
    assert_string_equal(admitted(&world, "x").text, "bc");
    SET(&world, TESS_CSI_DRIVER, "{metadata: {name: csi}, spec: {storageCapacity: true}}");
    SET(&world, TESS_CSI_CAPACITY, "{metadata: {name: nowhere}, storageClassName: w, capacity: 9}");
    SET(&world, TESS_CSI_CAPACITY,
        "{metadata: {name: all}, storageClassName: w, nodeTopology: {}, capacity: 9, maximumVolumeSize: 4}");
    assert_string_equal(admitted(&world, "x").text, "");
    SET(&world, TESS_CSI_CAPACITY,
        "{metadata: {name: all}, storageClassName: w, nodeTopology: {}, capacity: 5}");
    assert_string_equal(place(&world.scene, mounting("x")), "b");
    assert_string_equal(admitted(&world, "x").text, "b");
    tess_cluster_remove_pod(world.scene.cluster, world.scene.pod);
    assert_string_equal(admitted(&world, "x").text, "bc");
}

TEST(a_disk_counts_once_against_its_drivers_limit_however_it_is_named)
{
    WORLD(world);
    SET(&world, TESS_CSI_NODE,
        "{metadata: {name: a}, spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 1}}]}}");
    static const char *const sources[] = { "csi: {driver: ebs.csi.aws.com, volumeHandle: one}",
                                           "awsElasticBlockStore: {volumeID: two}",
                                           "csi: {driver: other, volumeHandle: two}" };
    for (int i = 0; i < 3; i++) {
        SET(&world, TESS_CLAIM, "{metadata: {name: %c, " DONE "}, spec: {volumeName: v%d}}", 'x' + i, i);
        SET(&world, TESS_VOLUME, "{metadata: {name: v%d}, spec: {%s}}", i, sources[i]);
    }
    assert_string_equal(admitted(&world, "xy").text, "bc");
    assert_string_equal(admitted(&world, "y").text, "abc");
    tess_cluster_add_pod(world.scene.cluster, "a",
                         bound_pod_of("spec: {volumes: [{awsElasticBlockStore: {volumeID: one}}]}"));
    assert_string_equal(admitted(&world, "xz").text, "abc");
    assert_string_equal(admitted(&world, "y").text, "bc");
}

static void change_storage(struct world *world, struct tess_random *random)
{
    static const char *const places[] = { ON("a"), ON("b"), ON("a, c"),
                                          "claimRef: {namespace: default, name: j}" };
    int size = 1 + (int)tess_random_below(random, 4);
    char name[] = { (char)('i' + tess_random_below(random, 4)), 0 };
    switch (tess_random_below(random, 6)) {
    case 0:
        set_claim(world, name, size, size % 2 ? "accessModes: [ReadWriteOncePod]" : "");
        break;
    case 1:
        SET(world, TESS_CSI_NODE,
            "{metadata: {name: %c}, spec: {drivers: [{name: csi, allocatable: {count: %d}}]}}",
            'a' + size % 3, (int)tess_random_below(random, 3));
        break;
    case 2:
        SET(world, TESS_CSI_CAPACITY,
            "{metadata: {name: c}, storageClassName: w, nodeTopology: {}, capacity: %d}", size - 1);
        break;
    default:
        set_volume(world, name, size, places[tess_random_below(random, TESS_COUNT(places))]);
    }
}

TEST(a_waiting_pod_is_woken_by_every_change_that_lets_it_fit)
{
    size_t woken = 0;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        WORLD(world);
        struct tess_random random = { seed };
        SET(&world, TESS_STORAGE_CLASS, WAITING "}");
        SET(&world, TESS_CSI_DRIVER, "{metadata: {name: csi}, spec: {storageCapacity: true}}");
        tess_autorequest *request = mounting(seed % 2 ? "i" : "ij");
        struct tess_pod *others[4] = { 0 };
        for (int step = 0; step < 100; step++) {
            struct tess_placement placement;
            bool fitted = tess_placer_choose(world.scene.placer, request, &placement);
            uint64_t cluster_at = tess_cluster_versions(world.scene.cluster).any,
                     storage_at = world.storage->version;
            size_t other = tess_random_below(&random, 8);
            if (other >= TESS_COUNT(others)) {
                change_storage(&world, &random);
            } else if (others[other]) {
                tess_cluster_remove_pod(world.scene.cluster, others[other]);
                others[other] = NULL;
            } else if (*place(&world.scene, mounting((char[]){ (char)('i' + other), 0 }))) {
                others[other] = world.scene.pod;
            }
            if (fitted || !tess_placer_choose(world.scene.placer, request, &placement))
                continue;
            woken++;
            CHECK(tess_volumes_changed(world.storage, request, storage_at) ||
                      tess_placer_worth_retrying(world.scene.placer, request, cluster_at),
                  "seed %d, step %d", (int)seed, step);
        }
    }
    assert_true(woken > 40);
}

TEST(other_claims_and_classes_wake_nobody)
{
    WORLD(world);
    SET(&world, TESS_STORAGE_CLASS, STATIC);
    set_claim(&world, "x", 1, "");
    tess_autorequest *request = mounting("x");
    uint64_t since = world.storage->version;
    set_claim(&world, "y", 1, "");
    set_volume(&world, "taken", 1, "claimRef: {namespace: default, name: y}");
    SET(&world, TESS_VOLUME,
        "{metadata: {name: v}, spec: {storageClassName: other}, status: {phase: Available}}");
    assert_false(tess_volumes_changed(world.storage, request, since));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_claim_that_cannot_be_used_holds_its_pod_and_says_why),
        cmocka_unit_test(an_ephemeral_claim_must_be_the_pods_own),
        cmocka_unit_test(a_bound_volume_reaches_the_nodes_of_its_affinity_and_zone),
        cmocka_unit_test(a_free_volume_must_suit_the_claim),
        cmocka_unit_test(a_volume_is_promised_to_one_claim_for_as_long_as_its_pods_stay),
        cmocka_unit_test(provisioning_heeds_topology_capacity_and_an_earlier_choice),
        cmocka_unit_test(a_disk_counts_once_against_its_drivers_limit_however_it_is_named),
        cmocka_unit_test(a_waiting_pod_is_woken_by_every_change_that_lets_it_fit),
        cmocka_unit_test(other_claims_and_classes_wake_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
