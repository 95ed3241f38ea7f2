#include "check.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "kube/mirror.h"

/* The handlers keep a diary: +uid for a new object, =uid for a known one, -uid for one that has gone. */
static void *note_update(void *diary, void *state, yyjson_val *object)
{
    const char *uid = tess_json_text(object, "metadata", "uid");
    tess_buffer_printf(diary, "%c%s", state ? '=' : '+', uid);
    return state ? state : tess_strdup(uid);
}

static void note_removal(void *diary, void *state)
{
    tess_buffer_printf(diary, "-%s", (char *)state);
    free(state);
}

static void show(struct tess_mirror *mirror, void (*change)(struct tess_mirror *, yyjson_val *),
                 const char *namespace, const char *name, int uid)
{
    tess_autofree char *text = tess_format(
        "{\"metadata\":{\"namespace\":\"%s\",\"name\":\"%s\",\"uid\":\"%d\"}}", namespace, name, uid);
    tess_autojson *doc = yyjson_read(text, strlen(text), 0);
    change(mirror, yyjson_doc_get_root(doc));
}

TEST(a_new_uid_under_an_old_name_is_a_new_object)
{
    tess_autobuffer diary = { 0 };
    struct tess_mirror mirror = { .handlers = { note_update, note_removal, &diary } };
    show(&mirror, tess_mirror_update, "a", "p", 1);
    show(&mirror, tess_mirror_update, "b", "p", 2);
    show(&mirror, tess_mirror_update, "a", "p", 1);
    show(&mirror, tess_mirror_update, "a", "p", 3);
    show(&mirror, tess_mirror_remove, "b", "p", 2);
    show(&mirror, tess_mirror_remove, "b", "p", 2);
    tess_mirror_clear(&mirror);
    assert_string_equal(diary.data, "+1+2=1-1+3-2-3");
}

TEST(only_a_list_that_ends_removes_what_it_did_not_show)
{
    tess_autobuffer diary = { 0 };
    struct tess_mirror mirror = { .handlers = { note_update, note_removal, &diary } };
    show(&mirror, tess_mirror_update, "", "stays", 1);
    tess_mirror_begin_list(&mirror);
    show(&mirror, tess_mirror_update, "", "only-in-the-abandoned-list", 2);
    tess_mirror_begin_list(&mirror);
    show(&mirror, tess_mirror_update, "", "stays", 1);
    tess_mirror_end_list(&mirror);
    assert_string_equal(diary.data, "+1+2=1-2");
    tess_mirror_clear(&mirror);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_uid_under_an_old_name_is_a_new_object),
        cmocka_unit_test(only_a_list_that_ends_removes_what_it_did_not_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
