#include "objects.h"

#define INVENTORY(gpus) "annotations: {tessera.dev/gpus: '[" gpus "]'}"
#define GPU(uuid, more) "{\"uuid\":\"" uuid "\",\"product\":\"L40S\",\"memoryMiB\":45459" more "}"
#define READY(status) \
    "conditions: [{type: gpu-fractioning.nvidia.com/Ready, status: '" status "', reason: Why}]"
#define LABELS \
    "labels: {nvidia.com/gpu.count: '2', nvidia.com/gpu.memory: '15360', nvidia.com/gpu.product: T4}"
#define AUTO_SPEC tess_cleanup(tess_node_spec_free) struct tess_node_spec

static int read_node(const char *metadata, const char *status, enum tess_node_view view,
                     struct tess_node_spec *spec, struct tess_error *err)
{
    tess_autodocuments documents = { 0 };
    tess_autofree char *yaml = tess_format("{metadata: {%s}, status: {%s}}", metadata, status);
    return tess_node_spec_read(parse_yaml(&documents, yaml), view, spec, err);
}

TEST(cards_come_from_the_inventory_and_in_a_forecast_from_labels_too)
{
    static const struct {
        const char *metadata, *status;
        enum tess_node_view view;
        int32_t mib;
        size_t cards;
        const char *no_fractions;
    } cases[] = {
        { INVENTORY(GPU("GPU-0", ",\"later\":1")), READY("True"), TESS_NODE_LIVE, 45459, 1, NULL },
        { INVENTORY(GPU("GPU-0", "")), READY("False"), TESS_NODE_LIVE, 45459, 1, "Ready is False: Why" },
        { INVENTORY(GPU("GPU-0", "")), "", TESS_NODE_LIVE, 45459, 1, "Ready is missing" },
        { INVENTORY(GPU("GPU-0", "")) ", " LABELS, "", TESS_NODE_FORECAST, 45459, 1, NULL },
        { LABELS, "allocatable: {nvidia.com/gpu: 2}, " READY("True"), TESS_NODE_LIVE, 0, 2,
          "no GPU inventory" },
        { LABELS, "allocatable: {nvidia.com/gpu: 8}", TESS_NODE_FORECAST, 15360, 2, NULL },
        { "labels: {nvidia.com/gpu.replicas: '4'}", "capacity: {nvidia.com/gpu: 8}", TESS_NODE_FORECAST, 0, 2,
          NULL },
        { "labels: {nvidia.com/gpu.count: '1', nvidia.com/gpu.memory: '17179869184'}", "", TESS_NODE_FORECAST,
          16384, 1, NULL },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        AUTO_SPEC spec = { 0 };
        struct tess_error err;
        CHECK(read_node(cases[i].metadata, cases[i].status, cases[i].view, &spec, &err) == 0, "%s", err.text);
        CHECK(spec.gpu_count == cases[i].cards && spec.gpus[0].memory_mib == cases[i].mib, "row %zu", i);
        CHECK(!spec.no_fractions == !cases[i].no_fractions, "row %zu", i);
        if (spec.no_fractions)
            CHECK_CONTAINS(spec.no_fractions, cases[i].no_fractions);
    }
}

TEST(health_and_mps_limits_are_read_for_each_card)
{
    AUTO_SPEC spec = { 0 };
    struct tess_error err;
    const char *metadata = "labels: {nvidia.com/gpu.compute.major: '6'}, " INVENTORY(
        GPU("GPU-0", ",\"healthy\":false") "," GPU("GPU-1", ",\"maxMpsClients\":60"));
    CHECK(read_node(metadata, "", TESS_NODE_LIVE, &spec, &err) == 0 && spec.gpu_count == 2, "%s", err.text);
    assert_true(spec.gpus[0].unhealthy && !spec.gpus[1].unhealthy);
    assert_int_equal(spec.gpus[0].mps_clients, 16);
    assert_int_equal(spec.gpus[1].mps_clients, 60);
}

TEST(a_bad_inventory_names_its_fault_and_offers_no_cards)
{
    static const struct {
        const char *metadata, *cause;
    } cases[] = {
        { INVENTORY("{"), "JSON array" },
        { INVENTORY("7"), "GPU 0: uuid" },
        { INVENTORY(GPU("GPU-0,GPU-1", "")), "GPU 0: uuid" },
        { INVENTORY(GPU("GPU-0", "") "," GPU("GPU-0", "")), "GPU 1: uuid GPU-0 is listed twice" },
        { INVENTORY("{\"uuid\":\"GPU-0\",\"memoryMiB\":-1}"), "memoryMiB" },
        { INVENTORY("{\"uuid\":\"GPU-0\",\"memoryMiB\":47667216384}"), "memoryMiB" },
        { INVENTORY(GPU("GPU-0", ",\"healthy\":\"no\"")), "healthy" },
        { INVENTORY(GPU("GPU-0", ",\"numaNode\":-1")), "numaNode" },
        { INVENTORY(GPU("GPU-0", ",\"nvlink\":[1]")), "nvlink must list GPUs by their places, from 0 to 0" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        AUTO_SPEC spec = { 0 };
        struct tess_error err;
        int status = read_node(cases[i].metadata, "allocatable: {cpu: 4, nvidia.com/gpu: 1}", TESS_NODE_LIVE,
                               &spec, &err);
        CHECK(status < 0 && spec.gpu_count == 0 && spec.allocatable.common[TESS_CPU] == 4000, "row %zu", i);
        CHECK_CONTAINS(err.text, cases[i].cause);
    }
}

TEST(a_forecast_leaves_out_the_cards_that_the_device_plugin_does)
{
    static const struct {
        const char *status;
        int in_service;
    } cases[] = {
        { "allocatable: {nvidia.com/gpu: 0}", 2 },
        { "allocatable: {nvidia.com/gpu: 1}", 1 },
        { "allocatable: {nvidia.com/gpu: 0, nvidia.com/mig-1g.10gb: 14}", 0 },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        AUTO_SPEC spec = { 0 };
        struct tess_error err;
        CHECK(read_node(LABELS, cases[i].status, TESS_NODE_FORECAST, &spec, &err) == 0 && spec.gpu_count == 2,
              "row %zu", i);
        assert_int_equal(!spec.gpus[0].unhealthy + !spec.gpus[1].unhealthy, cases[i].in_service);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cards_come_from_the_inventory_and_in_a_forecast_from_labels_too),
        cmocka_unit_test(health_and_mps_limits_are_read_for_each_card),
        cmocka_unit_test(a_bad_inventory_names_its_fault_and_offers_no_cards),
        cmocka_unit_test(a_forecast_leaves_out_the_cards_that_the_device_plugin_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
