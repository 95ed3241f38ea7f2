#include "gpu/cdi.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "check.h"

#define HEAD "cdiVersion: 0.5.0\nkind: nvidia.com/gpu\n"
#define DEVICE(edits) HEAD "devices: [{name: GPU-a, containerEdits: {" edits "}}]\n"

static const char spec[] =
    "---\n" HEAD "devices:\n"
    "- name: GPU-a\n"
    "  containerEdits:\n"
    "    deviceNodes: [{path: /dev/nvidia0, major: 195, fileMode: 69206454, permissions: rwm}]\n"
    "    hooks:\n"
    "    - {hookName: createRuntime, path: /bin/hook, args: [hook, apply-cuda-memory-limits]}\n"
    "- name: GPU-b\n"
    "  containerEdits:\n"
    "    deviceNodes: [{path: /dev/nvidia1, major: 195, minor: 1, uid: 0, gid: 44}]\n"
    "    mounts: null\n"
    "containerEdits:\n"
    "  env: [NVIDIA_VISIBLE_DEVICES=void, A=b=c]\n"
    "  deviceNodes: [{path: /dev/nvidiactl, hostPath: /null}]\n"
    "  hooks:\n"
    "  - {hookName: createContainer, path: /bin/hook, args: [hook, update-ldcache], env: [D=0], timeout: 7}\n"
    "  mounts: [{hostPath: /driver/libcuda.so.9, containerPath: /lib/libcuda.so.9, options: [ro, rbind]}]\n"
    "  additionalGids: [44]\n";

/* With /dev as the host's root, /null is a device that every machine has. */
static int expand(const char *const *uuids, size_t count, struct tess_edits *edits, struct tess_error *err)
{
    struct tess_cdi *cdi = NULL;
    CHECK(tess_cdi_parse("spec", spec, "/dev", &cdi, err) == 0, "%s", err->text);
    int status = tess_cdi_add_edits(cdi, uuids, count, edits, err);
    tess_cdi_free(cdi);
    return status;
}

TEST(a_container_gets_its_own_cards_and_the_common_edits_once)
{
    tess_autoedits edits = { 0 };
    struct tess_error err = { 0 };
    assert_int_equal(expand((const char *[]){ "GPU-b", "GPU-a" }, 2, &edits, &err), 0);
    static const struct tess_device_node want[] = {
        { (char *)"/dev/nvidiactl", 'c', 1, 3, 0666, -1, -1 },
        { (char *)"/dev/nvidia1", 'c', 195, 1, -1, 0, 44 },
        { (char *)"/dev/nvidia0", 'c', 195, 0, 0666, -1, -1 },
    };
    CHECK(edits.device_count == TESS_COUNT(want), "%zu devices", edits.device_count);
    for (size_t i = 0; i < TESS_COUNT(want); i++) {
        const struct tess_device_node *got = &edits.devices[i];
        CHECK(strcmp(got->path, want[i].path) == 0 && got->type == want[i].type &&
                  got->major == want[i].major && got->minor == want[i].minor && got->mode == want[i].mode &&
                  got->uid == want[i].uid && got->gid == want[i].gid,
              "%s", want[i].path);
    }
    CHECK(edits.variable_count == 2 && edits.mount_count == 1, "the common edits are missing or doubled");
    assert_string_equal(edits.variables[1].value, "b=c");
    assert_string_equal(edits.mounts[0].source, "/driver/libcuda.so.9");
    assert_string_equal(edits.mounts[0].type, "bind");
    assert_string_equal(edits.mounts[0].options[1], "rbind");
}

TEST(hooks_are_kept_except_the_one_that_would_let_a_pod_choose_its_limit)
{
    tess_autoedits edits = { 0 };
    struct tess_error err = { 0 };
    assert_int_equal(expand((const char *[]){ "GPU-a" }, 1, &edits, &err), 0);
    CHECK(edits.hook_count == 1 && edits.device_count == 2, "%zu hooks", edits.hook_count);
    assert_int_equal(edits.hooks[0].stage, TESS_HOOK_CREATE_CONTAINER);
    assert_int_equal(edits.hooks[0].timeout_seconds, 7);
    assert_string_equal(edits.hooks[0].arguments[1], "update-ldcache");
    assert_string_equal(edits.hooks[0].environment[0], "D=0");
}

TEST(an_unknown_card_is_named_and_adds_nothing)
{
    tess_autoedits edits = { 0 };
    struct tess_error err = { 0 };
    assert_int_equal(expand((const char *[]){ "GPU-a", "GPU-z" }, 2, &edits, &err), -ENOENT);
    assert_non_null(strstr(err.text, "GPU-z"));
    assert_int_equal(expand(NULL, 0, &edits, &err), 0);
    assert_int_equal(edits.device_count + edits.mount_count, 0);
}

TEST(a_bad_spec_is_refused_with_the_place_and_the_cause)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        { "", "not a CDI spec" },
        { "{\"cdiVersion\":", "spec:1" },
        { DEVICE("env: [A=b]") "---\n" DEVICE("env: [A=b]"), "one document" },
        { HEAD "devices: []", "no devices" },
        { HEAD "devices: [{}]", "no name" },
        { HEAD "devices: [{name: a, containerEdits: {env: [A=b]}}, {name: a}]", "two devices are named a" },
        { DEVICE(""), "GPU-a has no containerEdits" },
        { DEVICE("env: A=b"), "env must be a list" },
        { DEVICE("env: [A=b, B]"), "device GPU-a: env[1]: must be NAME=VALUE" },
        { DEVICE("deviceNodes: [{path: dev/a, major: 1}]"), "path must be an absolute path" },
        { DEVICE("deviceNodes: [{path: /a, major: -1}]"), "major must be a whole number" },
        { DEVICE("deviceNodes: [{path: /a, major: 1, type: p}]"), "type must be" },
        { DEVICE("deviceNodes: [{path: /no/such/node}]"), "/no/such/node: No such file" },
        { DEVICE("deviceNodes: [{path: /}]"), "is not a device" },
        { DEVICE("mounts: [{containerPath: /a}]"), "hostPath must be" },
        { DEVICE("mounts: [{hostPath: /a, containerPath: /a, options: [1]}]"), "each item of options" },
        { DEVICE("hooks: [{hookName: later, path: /a}]"), "unknown hookName \"later\"" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct tess_cdi *cdi = NULL;
        struct tess_error err = { 0 };
        int status = tess_cdi_parse("spec", cases[i].text, "", &cdi, &err);
        CHECK(status < 0 && !cdi && strstr(err.text, cases[i].words), "case %zu gave \"%s\"", i, err.text);
    }
}

static void keep_output(void *context, const struct tess_buffer *text, const struct tess_error *failure)
{
    tess_buffer_add_text(context, failure ? failure->text : tess_buffer_text(text));
}

TEST(the_toolkit_is_asked_for_uuids_and_told_where_the_driver_and_its_devices_are)
{
#define COMMON "cdi generate --format=json --device-name-strategy=uuid"
    static const struct {
        struct tess_cdi_tool tool;
        const char *want;
    } cases[] = {
        { { "echo", "/", "" }, COMMON " --driver-root=/\n" },
        { { "echo", "/no/such/driver", "/" }, COMMON " --driver-root=/no/such/driver --dev-root=/\n" },
        { { "false", "/", "" }, "exited with status 1" },
    };
    struct event_base *loop = tess_loop_new();
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        tess_autobuffer output = { 0 };
        struct tess_child *child = NULL;
        struct tess_error err = { 0 };
        CHECK(tess_cdi_generate(loop, cases[i].tool, keep_output, &output, &child, &err) == 0, "%s",
              err.text);
        event_base_dispatch(loop);
        assert_string_equal(tess_buffer_text(&output), cases[i].want);
    }
    event_base_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_container_gets_its_own_cards_and_the_common_edits_once),
        cmocka_unit_test(hooks_are_kept_except_the_one_that_would_let_a_pod_choose_its_limit),
        cmocka_unit_test(an_unknown_card_is_named_and_adds_nothing),
        cmocka_unit_test(a_bad_spec_is_refused_with_the_place_and_the_cause),
        cmocka_unit_test(the_toolkit_is_asked_for_uuids_and_told_where_the_driver_and_its_devices_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
