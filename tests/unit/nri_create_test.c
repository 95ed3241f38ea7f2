#include "nri_runtime.h"

static const char DEVICES[] = "NVIDIA_VISIBLE_DEVICES";

static struct bytes create(void (*edit)(struct tess_edits *), struct bytes of_container)
{
    rig.edit = edit;
    return ask("CreateContainer", subject(of_container));
}

static struct bytes adjusted(struct bytes adjustment)
{
    return nested(2, nested(1, adjustment));
}

static void edit_everything(struct tess_edits *edits)
{
    tess_edits_annotate(edits, "stamp", "1");
    tess_edits_set_variable(edits, "A", "x");
    tess_edits_bind(edits, "/host", "/inside", false);
    tess_edits_add_device(edits, &(struct tess_device_node){ (char *)"/dev/a", 'c', 195, 255, 0666, 0, -1 });
    for (int stage = TESS_HOOK_STAGES; stage-- > 0;) {
        char path[] = { '/', (char)('1' + stage), '\0' };
        char *arguments[] = { (char *)"hook" }, *environment[] = { (char *)"E=1" };
        size_t has_more = stage == TESS_HOOK_CREATE_RUNTIME;
        tess_edits_add_hook(edits, &(struct tess_hook){ stage, path, arguments, has_more, environment,
                                                        has_more, has_more ? 30 : 0 });
    }
}

TEST(every_kind_of_edit_has_its_field)
{
    synchronize();
    struct bytes mount = JOIN(string(1, "/inside"), string(2, "bind"), string(3, "/host"), string(4, "bind"),
                              string(4, "ro"), string(4, "nosuid"), string(4, "nodev"));
    struct bytes hooks =
        JOIN(nested(1, string(1, "/1")),
             nested(2, JOIN(string(1, "/2"), string(2, "hook"), string(3, "E=1"), nested(4, number(1, 30)))),
             nested(3, string(1, "/3")), nested(4, string(1, "/4")), nested(5, string(1, "/5")),
             nested(6, string(1, "/6")));
    struct bytes device = JOIN(string(1, "/dev/a"), string(2, "c"), number(3, 195), number(4, 255),
                               nested(5, number(1, 0666)), nested(6, NOTHING));
    assert_bytes(create(edit_everything, NOTHING),
                 adjusted(JOIN(pair(2, "stamp", "1"), nested(3, mount), from_hex("22060a0141120178"),
                               nested(5, hooks), nested(6, nested(1, device)))));
}

static void edit_at_length(struct tess_edits *edits)
{
    tess_edits_annotate(edits, "long", repeated(from_text("x"), 500000).data);
}

TEST(a_long_answer_is_cut_into_frames)
{
    synchronize();
    assert_bytes(create(edit_at_length, NOTHING),
                 adjusted(pair(2, "long", repeated(from_text("x"), 500000).data)));
}

TEST(of_a_variable_given_twice_the_last_is_seen)
{
    synchronize();
    create(NULL, JOIN(string(8, "A=1"), string(8, "B=x=y"), string(8, "C"), string(8, "A=2"),
                      string(8, "NVIDIA_VISIBLE_DEVICES=void,=")));
    assert_heard("[c ml/train/main uid 0 gpu-fraction=0.5 A=2 B=x=y NVIDIA_VISIBLE_DEVICES=void]");
}

static void hide_devices(struct tess_edits *edits)
{
    tess_edits_set_variable(edits, DEVICES, "void");
}

TEST(devices_stay_hidden_however_often_they_are_asked_for)
{
    synchronize();
    struct bytes all = string(8, "NVIDIA_VISIBLE_DEVICES=all"),
                 none = string(8, "NVIDIA_VISIBLE_DEVICES=void");
    struct bytes replaced = JOIN(pair(4, "-NVIDIA_VISIBLE_DEVICES", ""), pair(4, DEVICES, "void"));
    assert_bytes(create(hide_devices, string(8, "NVIDIA_VISIBLE_DEVICES_2=all")),
                 adjusted(pair(4, DEVICES, "void")));
    assert_bytes(create(hide_devices, all), adjusted(replaced));
    assert_bytes(create(hide_devices, JOIN(all, none)), adjusted(replaced));
    assert_bytes(create(hide_devices, JOIN(none, all)),
                 adjusted(JOIN(replaced, pair(4, "NVIDIA_VISIBLE_DEVICES=void,", ""))));
}

TEST(an_edit_that_the_runtime_would_undo_fails_the_creation)
{
    synchronize();
    assert_bytes(
        create(edit_everything, JOIN(string(8, "A=image"), string(8, "A=pod"))),
        refusal(2, "A must be \"x\" here, and cannot be changed while both the image and the pod set it: "
                   "remove it from the pod"));
    assert_heard("[c ml/train/main uid 0 gpu-fraction=0.5 A=pod](removed c)");
}

TEST(a_refusal_carries_its_message_as_valid_text)
{
    synchronize();
    rig.refusal = "caf\xc3\xa9 \xf0\x9f\x98\x80 \xed\xa0\x80 \xc0\x80 cut \xe2\x82";
    assert_bytes(create(edit_everything, NOTHING), refusal(2, "caf\xc3\xa9 \xf0\x9f\x98\x80 ??? ?? cut ??"));
}

/* After a hang-up the runtime would start the container as it is. */
TEST(no_container_makes_the_plugin_hang_up)
{
    accept_plugin();
    configure();
    assert_bytes(create(NULL, NOTHING), refusal(2, "CreateContainer came before Synchronize"));
    ask("Synchronize", NOTHING);
    assert_bytes(ask("CreateContainer", from_hex("12ff")), refusal(2, "a message is not valid protobuf"));
    assert_bytes(ask("CreateContainer", nested(1, pod("p"))),
                 refusal(2, "the runtime left out the container or its pod"));
    assert_bytes(create(NULL, repeated(string(7, ""), 3 << 20)),
                 refusal(2, "a message needs more than 128 MiB to read"));
    assert_bytes(create(NULL, nested(7, repeated(from_text("12345678"), 1 << 20))), adjusted(NOTHING));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NRI_TEST(every_kind_of_edit_has_its_field),
        NRI_TEST(a_long_answer_is_cut_into_frames),
        NRI_TEST(of_a_variable_given_twice_the_last_is_seen),
        NRI_TEST(devices_stay_hidden_however_often_they_are_asked_for),
        NRI_TEST(an_edit_that_the_runtime_would_undo_fails_the_creation),
        NRI_TEST(a_refusal_carries_its_message_as_valid_text),
        NRI_TEST(no_container_makes_the_plugin_hang_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
