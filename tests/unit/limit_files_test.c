#include "gpu/limit_files.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "check.h"

#define UUID "GPU-5d1f0a52-93c7-4e08-b6a1-7c2e84f90d13"

static const struct tess_limits bursting = {
    .context_bytes = 7,
    .wait_ms = 500,
    .has_agent = true,
    .gpu_count = 2,
    .gpus = { { UUID, 10, 20, 30, -4, 6 }, { .uuid = TESS_EVERY_GPU } },
};
static const char bursting_text[] =
    "tessera-limit 1\nledger /a b\ncontext-bytes 7\nwait-ms 500\nagent yes\n"
    "managed charge\ngpu " UUID " request=10 allowed=20 limit=30 correction=-4 lent-out=6\n"
    "gpu * limit=0\nend\n";

static void assert_holds(int fd, const char *text)
{
    struct tess_error err = { 0 };
    tess_autobuffer found = { 0 };
    assert_int_equal(tess_fd_read(fd, TESS_LIMIT_FILE_MAX, &found, &err), 0);
    assert_string_equal(tess_buffer_text(&found), text);
}

static void assert_file_holds(const char *path, const char *text)
{
    FILE *file = fopen(path, "r");
    CHECK(file, "%s is missing", path);
    assert_holds(fileno(file), text);
    fclose(file);
}

TEST(a_reader_of_the_old_file_is_not_disturbed_by_a_new_one)
{
    struct tess_error err = { 0 };
    assert_int_equal(tess_limit_file_write("limit", "/a b", &bursting, &err), 0);
    FILE *old = fopen("limit", "r");
    CHECK(old, "no file was made");
    assert_int_equal(tess_limit_file_write("limit", "/l", &(struct tess_limits){ 0 }, &err), 0);
    assert_holds(fileno(old), bursting_text);
    fclose(old);
    assert_file_holds("limit", "tessera-limit 1\nledger /l\ncontext-bytes 0\nwait-ms 0\nagent no\n"
                               "managed charge\nend\n");
}

TEST(what_the_format_cannot_hold_is_refused_and_leaves_the_old_file)
{
    static const struct {
        const char *ledger;
        struct tess_gpu_limit gpu;
    } cases[] = {
        { "relative", { UUID, 1, 1, 1, 0, 0 } },   { "/l\ngpu * limit=none", { UUID, 1, 1, 1, 0, 0 } },
        { "/l ", { UUID, 1, 1, 1, 0, 0 } },        { "/l", { UUID " limit=none", 1, 1, 1, 0, 0 } },
        { "/l", { "GPU-5d1f", 1, 1, 1, 0, 0 } },   { "/l", { UUID, 2, 1, 3, 0, 0 } },
        { "/l", { UUID, 1, 3, 2, 0, 0 } },         { "/l", { UUID, -1, -1, -1, 0, 0 } },
        { "/l", { UUID, 1, 2, 2, 0, 2 } },         { "/l", { UUID, 1, 1, 1, 0, -1 } },
        { "/l", { UUID, 1, 1, 1, INT64_MIN, 0 } },
    };
    struct tess_error err = { 0 };
    assert_int_equal(tess_limit_file_write("limit", "/a b", &bursting, &err), 0);
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        struct tess_limits limits = { .gpu_count = 1, .gpus = { cases[i].gpu } };
        CHECK(tess_limit_file_write("limit", cases[i].ledger, &limits, &err) == -EINVAL, "case %zu", i);
        assert_file_holds("limit", bursting_text);
    }
}

TEST(a_ledger_in_use_is_never_overwritten)
{
    struct tess_error err = { 0 };
    assert_int_equal(tess_ledger_file_create("ledger", 0, 0600, &err), -EINVAL);
    assert_int_equal(tess_ledger_file_create("ledger", 2, 0600, &err), 0);
    assert_int_equal(tess_ledger_file_create("ledger", 1, 0600, &err), -EEXIST);
    assert_int_equal(unlink("ledger"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_of_the_old_file_is_not_disturbed_by_a_new_one),
        cmocka_unit_test(what_the_format_cannot_hold_is_refused_and_leaves_the_old_file),
        cmocka_unit_test(a_ledger_in_use_is_never_overwritten),
    };
    char folder[] = "/tmp/limit_files_test.XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink("limit");
    return failures || rmdir(folder) < 0; /* no draft was left */
}
